"""The CUDA driver through ctypes, and GPU memory that passes between processes as a descriptor."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import struct
import weakref
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

LIBRARY = "libcuda.so.1"
_PINNED = _DEVICE = _FILE_DESCRIPTOR = _READ = 1
_READ_WRITE = 3
_NOT_SUPPORTED = 801
# By the attribute that tells of each.
_FEATURES = {102: "virtual memory management", 103: "sharing of memory by file descriptors"}

_PARAMETERS: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuCtxResetPersistingL2Cache": [],
    "cuCtxRecordEvent": [c_void_p, c_void_p],
    "cuCtxWaitEvent": [c_void_p, c_void_p],
    "cuStreamWaitEvent": [c_void_p, c_void_p, c_uint],
    "cuStreamDestroy_v2": [c_void_p],
    "cuDeviceGetDevResource": [c_int, c_void_p, c_int],
    "cuDevSmResourceSplitByCount": [*[c_void_p] * 4, c_uint, c_uint],
    "cuDevResourceGenerateDesc": [POINTER(c_void_p), c_void_p, c_uint],
    "cuGreenCtxCreate": [POINTER(c_void_p), c_void_p, c_int, c_uint],
    "cuGreenCtxStreamCreate": [POINTER(c_void_p), c_void_p, c_uint, c_int],
    "cuGreenCtxDestroy": [c_void_p],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuFuncSetAttribute": [c_void_p, c_int, c_int],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemsetD32Async": [c_uint64, c_uint, c_size_t, c_void_p],
    "cuLaunchHostFunc": [c_void_p, c_void_p, c_void_p],
    "cuEventCreate": [POINTER(c_void_p), c_uint],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuEventQuery": [c_void_p],
    "cuEventElapsedTime": [POINTER(c_float), c_void_p, c_void_p],
    "cuMemGetAllocationGranularity": [POINTER(c_size_t), c_char_p, c_int],
    "cuMemCreate": [POINTER(c_uint64), c_size_t, c_char_p, c_uint64],
    "cuMemRelease": [c_uint64],
    "cuMemExportToShareableHandle": [POINTER(c_int), c_uint64, c_int, c_uint64],
    "cuMemImportFromShareableHandle": [POINTER(c_uint64), c_void_p, c_int],
    "cuMemAddressReserve": [POINTER(c_uint64), c_size_t, c_size_t, c_uint64, c_uint64],
    "cuMemAddressFree": [c_uint64, c_size_t],
    "cuMemMap": [c_uint64, c_size_t, c_size_t, c_uint64, c_uint64],
    "cuMemUnmap": [c_uint64, c_size_t],
    "cuMemSetAccess": [c_uint64, c_size_t, c_char_p, c_size_t],
}


class DriverError(Exception):
    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


@functools.cache
def _function(name: str) -> Any:
    function = ctypes.CDLL(LIBRARY)[name]
    function.argtypes = _PARAMETERS[name]
    return function


def attempt(name: str, *arguments: Any) -> int:
    """The call's result code."""
    return int(_function(name)(*arguments))


def call(name: str, *arguments: Any) -> None:
    if code := attempt(name, *arguments):
        raise DriverError(f"{name}: {error_name(code)}", code)


def error_name(code: int) -> str:
    name = c_char_p()
    attempt("cuGetErrorName", code, byref(name))
    return name.value.decode() if name.value else f"CUDA error {code}"


class Mapping:
    """Bytes for `torch.as_tensor`, which keeps this alive. Nothing may be using them as it goes."""

    def __init__(self, handle: c_uint64, size: int, device: int, access: int) -> None:
        address = c_uint64()
        with contextlib.ExitStack() as undo:
            call("cuMemAddressReserve", byref(address), size, 0, 0, 0)
            undo.callback(attempt, "cuMemAddressFree", address, size)
            call("cuMemMap", address, size, 0, handle, 0)
            undo.callback(attempt, "cuMemUnmap", address, size)
            call("cuMemSetAccess", address, size, struct.pack("iii", _DEVICE, device, access), 1)
            weakref.finalize(self, undo.pop_all().close).atexit = False
        self.__cuda_array_interface__ = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (address.value, False),
            "version": 2,
        }


def share_memory(device: int, size: int) -> tuple[Mapping, int]:
    """At least `size` new bytes, and a descriptor that keeps them for as long as it is open."""
    for attribute, feature in _FEATURES.items():
        has = c_int(1)
        attempt("cuDeviceGetAttribute", byref(has), attribute, device)
        if not has.value:
            raise DriverError(f"the driver offers no {feature} on this GPU", _NOT_SUPPORTED)
    properties = struct.pack("iiii16x", _PINNED, _FILE_DESCRIPTOR, _DEVICE, device)
    granule, handle, fd = c_size_t(), c_uint64(), c_int()
    call("cuMemGetAllocationGranularity", byref(granule), properties, 0)
    size += -size % granule.value
    call("cuMemCreate", byref(handle), size, properties, 0)
    try:
        mapping = Mapping(handle, size, device, _READ_WRITE)
        call("cuMemExportToShareableHandle", byref(fd), handle, _FILE_DESCRIPTOR, 0)
    finally:
        attempt("cuMemRelease", handle)
    os.set_inheritable(fd.value, False)
    return mapping, fd.value


def open_memory(fd: int, size: int) -> Mapping:
    """Read-only, in a process that sees no other GPU."""
    handle = c_uint64()
    call("cuMemImportFromShareableHandle", byref(handle), fd, _FILE_DESCRIPTOR)
    try:
        return Mapping(handle, size, 0, _READ)
    finally:
        attempt("cuMemRelease", handle)
