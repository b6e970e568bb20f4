"""Recognises the frameworks' arrays without importing a framework."""

from __future__ import annotations

import sys
from typing import Any


def _is_instance(value: object, package: str, name: str) -> bool:
    module = sys.modules.get(package)
    return module is not None and isinstance(value, getattr(module, name))


def is_tensor(value: object) -> bool:
    return _is_instance(value, "torch", "Tensor")


def is_numpy(value: object) -> bool:
    return _is_instance(value, "numpy", "ndarray")


def is_cupy(value: object) -> bool:
    return _is_instance(value, "cupy", "ndarray")


def is_on_gpu(value: Any) -> bool:
    if is_tensor(value):
        return bool(value.is_cuda)
    return hasattr(type(value), "__cuda_array_interface__")


def type_name(array: Any) -> str:
    """The same for torch and NumPy: "float16", "int32"."""
    return str(array.dtype).rpartition(".")[2]


def tensor_bytes(tensor: Any) -> Any:
    """The elements in row-major order, as a flat tensor of bytes."""
    flat = tensor.detach().resolve_conj().resolve_neg().contiguous().view(-1)
    return flat.as_strided(flat.shape, (1,)).view(sys.modules["torch"].uint8)


def storage_bytes(tensor: Any) -> Any:
    """All the memory under a tensor, as a flat tensor of bytes."""
    torch = sys.modules["torch"]
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def bounds(array: Any) -> tuple[int, int] | None:
    """The addresses of the first and the last element, if it is an array that has any."""
    if is_tensor(array) and array.layout == sys.modules["torch"].strided and not array.is_nested:
        start, strides = array.data_ptr(), [step * array.itemsize for step in array.stride()]
    elif is_numpy(array) or is_cupy(array):
        start, strides = array.ctypes.data if is_numpy(array) else array.data.ptr, array.strides
    else:
        return None
    if 0 in array.shape:
        return None
    reaches = [(extent - 1) * step for extent, step in zip(array.shape, strides)]
    lowest = start + sum(reach for reach in reaches if reach < 0)
    return lowest, lowest + sum(map(abs, reaches))
