"""Torch's private names."""

from __future__ import annotations

import contextlib
import importlib
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from . import Answer, Versions

VERSIONS = Versions("torch", (2, 6), ("2.11.0",))
_NOWHERE = 1 << 40


def describe_gpu(answer: Answer, device: Mapping[str, Any]) -> None:
    """Answers what code asks torch about the GPU."""
    major, minor = divmod(device["compute_capability"], 10)
    properties = types.SimpleNamespace(
        name=device["name"],
        gcnArchName=device["name"],
        major=major,
        minor=minor,
        is_integrated=0,
        multi_processor_count=device["sm_count"],
        total_memory=device["memory_bytes"],
        L2_cache_size=device["l2_bytes"],
        warp_size=device["warp_size"],
        max_threads_per_block=device["max_threads_per_block"],
        max_threads_per_multi_processor=device["max_threads_per_sm"],
        regs_per_multiprocessor=device["registers_per_block"],
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=device["max_shared_bytes"],
        shared_memory_per_multiprocessor=device["shared_bytes_per_sm"],
    )
    answer(torch.cuda, is_available=True, device_count=1, _get_device_properties=properties)
    answer(torch.cuda, _lazy_init=None, _exchange_device=0, _maybe_exchange_device=0)
    answer(torch._C, _cuda_getDevice=0, _cuda_setDevice=None, _cuda_synchronize=None)
    answer(torch._C, _cuda_getCurrentRawStream=0)
    answer(fake_tensor, init_gpu_context=None)


def count_one_gpu() -> None:
    torch.cuda._cached_device_count = 1


def allow_fake_gpu_tensors() -> None:
    """For a process that sees no GPU and never will."""
    # Operations on tensors without data import these when first used, which takes seconds.
    importlib.import_module("torch._dynamo")
    importlib.import_module("torch.fx.experimental.symbolic_shapes")
    torch._C._ensureCUDADeviceGuardSet()


@contextlib.contextmanager
def fake_gpu_tensors() -> Iterator[None]:
    """What is asked for on the GPU has a shape, strides and a device, but no data."""
    fakes = fake_tensor.FakeTensorMode(allow_non_fake_inputs=True)

    class Diverter(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(
            self, operation: Any, kinds: Any, arguments: Any = (), options: Any = None
        ) -> Any:
            options = options or {}
            places = (getattr(part, "device", part) for part in tree_leaves((arguments, options)))
            for_gpu = any(getattr(place, "type", None) == "cuda" for place in places)
            # A compiler that is tracing has fakes of its own.
            is_traced = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
            with fakes if for_gpu and not is_traced else contextlib.nullcontext():
                return operation(*arguments, **options)

    # Otherwise torch.tensor() copies to the device where no mode can see it.
    torch._C._set_only_lift_cpu_tensors(True)
    with Diverter():
        yield


def phantom(dtype: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
    """A plain tensor on the GPU, aligned as a real one would be, whose memory does not exist."""
    device = torch.device("cuda", 0)
    storage = torch._C._construct_storage_from_data_pointer(_NOWHERE, device, _NOWHERE)
    layout = {"dtype": dtype, "size": shape, "stride": strides, "storage_offset": offset}
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(layout, storage)


def with_address(value: Any) -> Any:
    """A phantom for a fake tensor, which has no address to specialise a kernel on."""
    if not isinstance(value, fake_tensor.FakeTensor):
        return value
    return phantom(value.dtype, value.shape, value.stride(), value.storage_offset())
