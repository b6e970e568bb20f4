"""The few calls of the CUDA driver that need no framework."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from .job import Job
from .link import JobError, MachineError

_LIBRARY = "libcuda.so.1"
_NOT_INITIALIZED = 3
_NOT_READY = 600

_PARAMETERS: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemsetD32Async": [c_uint64, c_uint, c_size_t, c_void_p],
    "cuLaunchHostFunc": [c_void_p, c_void_p, c_void_p],
    "cuEventCreate": [POINTER(c_void_p), c_uint],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuEventQuery": [c_void_p],
    "cuEventElapsedTime": [POINTER(c_float), c_void_p, c_void_p],
}


class DriverError(Exception):
    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def is_initialised() -> bool:
    """Whether cuInit has succeeded in this process. Asking does not call it."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        return True
    try:
        driver = ctypes.CDLL(_LIBRARY, os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(byref(c_int())) == 0)


def initialised_too_early(job: Job) -> str:
    return (
        f"{job.source}: importing it initialised CUDA, which then cannot be used in the process "
        f"forked for each candidate. Move whatever touches the GPU into {job.function}(): tensors "
        "on the device, torch.cuda.current_device(), torch.cuda.get_device_capability(), "
        "triton.runtime.driver.active.get_active_torch_device() and the like"
    )


class Context:
    """The primary context of the one visible device, which is also what frameworks use."""

    def __init__(self, job: Job) -> None:
        try:
            driver = ctypes.CDLL(_LIBRARY)
        except OSError as error:
            raise MachineError(f"cannot load the CUDA driver: {error}") from error
        self._driver = driver
        self._usleep = ctypes.cast(ctypes.CDLL(None).usleep, c_void_p)
        device, context = c_int(), c_void_p()
        try:
            self._call("cuInit", 0)
            self._call("cuDeviceGet", byref(device), 0)
            self._call("cuDevicePrimaryCtxRetain", byref(context), device)
            self._call("cuCtxSetCurrent", context)
        except DriverError as error:
            if error.code == _NOT_INITIALIZED:
                raise JobError(initialised_too_early(job)) from error
            raise MachineError(f"cannot make a CUDA context: {error}") from error

    def error_name(self, code: int) -> str:
        name = c_char_p()
        self._try("cuGetErrorName", code, byref(name))
        return name.value.decode() if name.value else f"CUDA error {code}"

    def pending_error(self) -> int:
        """The fault that has ruined the context, or 0."""
        return self._try("cuCtxSynchronize")

    def synchronize(self) -> None:
        self._call("cuCtxSynchronize")

    def memory(self) -> tuple[int, int]:
        """The device's free and total bytes."""
        free, total = c_size_t(), c_size_t()
        self._call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), size)
        return address.value

    def fill(self, address: int, size: int, word: int) -> None:
        self._call("cuMemsetD32Async", address, word, size // 4, _stream())

    def pause(self, seconds: float) -> None:
        """Holds back later work. Unlike a gate that the host opens, this cannot deadlock."""
        self._call("cuLaunchHostFunc", _stream(), self._usleep, int(seconds * 1e6))

    def new_event(self) -> c_void_p:
        event = c_void_p()
        self._call("cuEventCreate", byref(event), 0)
        return event

    def record(self, event: c_void_p) -> None:
        self._call("cuEventRecord", event, _stream())

    def has_passed(self, event: c_void_p) -> bool:
        return self._try("cuEventQuery", event) != _NOT_READY

    def elapsed_ms(self, start: c_void_p, stop: c_void_p) -> float:
        elapsed = c_float()
        self._call("cuEventElapsedTime", byref(elapsed), start, stop)
        return elapsed.value

    def _try(self, name: str, *arguments: Any) -> int:
        function = getattr(self._driver, name)
        function.argtypes = _PARAMETERS[name]
        return int(function(*arguments))

    def _call(self, name: str, *arguments: Any) -> None:
        if code := self._try(name, *arguments):
            raise DriverError(f"{name}: {self.error_name(code)}", code)


def _stream() -> int:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return int(torch.cuda.current_stream().cuda_stream)
    return 0
