"""A worker's CUDA context, and the few things that it does there without a framework."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from isotune._driver import LIBRARY, DriverError, attempt, call

from .link import MachineError

_NOT_READY = 600
_DISABLE_TIMING = 2


def is_initialised() -> bool:
    """Whether cuInit has succeeded in this process. Asking does not call it."""
    try:
        driver = ctypes.CDLL(LIBRARY, os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(byref(c_int())) == 0)


class Context:
    """The primary context of the one visible device, which is also what frameworks use."""

    def __init__(self) -> None:
        self._usleep = ctypes.cast(ctypes.CDLL(None).usleep, c_void_p)
        device, self._handle = c_int(), c_void_p()
        try:
            call("cuInit", 0)
            call("cuDeviceGet", byref(device), 0)
            call("cuDevicePrimaryCtxRetain", byref(self._handle), device)
            call("cuCtxSetCurrent", self._handle)
        except OSError as error:
            raise MachineError(f"cannot load the CUDA driver: {error}") from error
        except DriverError as error:
            raise MachineError(f"cannot make a CUDA context: {error}") from error

    def pending_error(self) -> int:
        """The fault that has ruined the context, or 0."""
        return attempt("cuCtxSynchronize")

    def synchronize(self) -> None:
        call("cuCtxSynchronize")

    def memory(self) -> tuple[int, int]:
        """The device's free and total bytes."""
        free, total = c_size_t(), c_size_t()
        call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value

    def allocate(self, size: int) -> int:
        address = c_uint64()
        call("cuMemAlloc_v2", byref(address), size)
        return address.value

    def fill(self, address: int, size: int, word: int) -> None:
        call("cuMemsetD32Async", address, word, size // 4, _stream())

    def pause(self, seconds: float) -> None:
        """Holds back later work. Unlike a gate that the host opens, this cannot deadlock."""
        call("cuLaunchHostFunc", _stream(), self._usleep, int(seconds * 1e6))

    def launch(
        self, kernel: c_void_p, blocks: int, threads: int, shared_bytes: int, *arguments: Any
    ) -> None:
        """The arguments are ctypes values."""
        addresses = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        shape = (blocks, 1, 1, threads, 1, 1)
        call("cuLaunchKernel", kernel, *shape, shared_bytes, _stream(), addresses, None)

    def demote_persisting_lines(self) -> None:
        """Lines that were loaded with `evict_last` would outlast a flush."""
        self.synchronize()  # The reset acts at once, not in a stream's order.
        with contextlib.suppress(AttributeError):
            attempt("cuCtxResetPersistingL2Cache")  # A GPU that refuses has no such lines.

    def new_event(self, timed: bool = True) -> c_void_p:
        event = c_void_p()
        call("cuEventCreate", byref(event), 0 if timed else _DISABLE_TIMING)
        return event

    def can_span_streams(self, event: c_void_p) -> bool:
        """Whether the driver has the next two."""
        try:
            self.join_all_streams(event)
            self.hold_all_streams(event)
        except (AttributeError, DriverError):
            return False
        return True

    def hold_all_streams(self, event: c_void_p) -> None:
        """No later work, on any stream, starts before the event."""
        call("cuCtxWaitEvent", self._handle, event)

    def join_all_streams(self, event: c_void_p) -> None:
        """The current stream waits for all work so far. A timed event would make that cost 5 us."""
        call("cuCtxRecordEvent", self._handle, event)
        call("cuStreamWaitEvent", _stream(), event, 0)

    def record(self, event: c_void_p) -> None:
        call("cuEventRecord", event, _stream())

    def has_passed(self, event: c_void_p) -> bool:
        return attempt("cuEventQuery", event) != _NOT_READY

    def elapsed_ms(self, start: c_void_p, stop: c_void_p) -> float:
        elapsed = c_float()
        call("cuEventElapsedTime", byref(elapsed), start, stop)
        return elapsed.value


def _stream() -> int:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return int(torch.cuda.current_stream().cuda_stream)
    return 0
