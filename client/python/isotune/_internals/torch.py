"""Torch's private names."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from . import FixAnswers, Versions

VERSIONS = Versions("torch", (2, 6), ("2.11.0",))
_NOWHERE = 1 << 40


def describe_gpu(answer: FixAnswers, device: Mapping[str, Any]) -> None:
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


def count_writes(values: Iterable[object]) -> int:
    """Grows when torch writes to one of the tensors among them."""
    tensors = (value for value in values if isinstance(value, torch.Tensor))
    return sum(tensor._version for tensor in tensors if not tensor.is_inference())


def owns_its_memory(tensor: Any) -> bool:
    """Whether it is an ordinary tensor whose memory torch allocated and nothing else refers to."""
    if tensor.layout != torch.strided or not (tensor.is_cpu or tensor.is_cuda):
        return False
    if tensor.is_nested or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
        return False
    if tensor.grad_fn or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return False
    if torch._is_functional_tensor(tensor) or torch._C._len_torch_dispatch_stack():
        return False  # Something is tracing.
    if torch.jit.is_tracing():
        return False
    storage = tensor.untyped_storage()
    # The storage's other user is the object just made for it.
    if tensor._use_count() > 1 or torch._C._storage_Use_Count(storage._cdata) > 2:
        return False
    is_pinned = tensor.is_cpu and torch.cuda.is_initialized() and tensor.is_pinned()
    return bool(storage.nbytes() and storage.resizable() and not is_pinned)


def is_refusal_to_grow(error: BaseException) -> bool:
    """Only its text tells that a tensor could not be resized, for its storage is a slice."""
    return "storage that is not resizable" in str(error)


def may_compile() -> bool:
    return "torch._dynamo" in sys.modules


def has_compiled() -> bool:
    """Whether torch.compile has made a graph in this process."""
    utilities = sys.modules.get("torch._dynamo.utils")
    return bool(utilities and utilities.counters["stats"]["unique_graphs"])


def count_one_gpu() -> None:
    torch.cuda._cached_device_count = 1


def allow_tensors_without_data() -> None:
    """For a process that sees no GPU and never will."""
    # Operations on meta tensors import these when first used, which takes seconds.
    importlib.import_module("torch._dynamo")
    importlib.import_module("torch.fx.experimental.symbolic_shapes")
    torch._C._ensureCUDADeviceGuardSet()


@contextlib.contextmanager
def tensors_without_data() -> Iterator[None]:
    """What is asked for on the GPU is made on the meta device, and says that it is on the GPU.

    Fake tensors would say so by themselves, but cannot go through a backward pass without a GPU.
    This leaves torch changed for good.
    """
    _claim_the_gpu()
    with _OnMeta():
        yield


@functools.cache
def _claim_the_gpu() -> None:
    torch.Tensor.is_cuda = property(_claiming(torch.Tensor.is_cuda.__get__, True))
    torch.Tensor.device = property(_claiming(torch.Tensor.device.__get__, torch.device("cuda", 0)))
    torch.Tensor.get_device = _claiming(torch.Tensor.get_device, 0)
    # Otherwise torch.tensor() copies to the device where no mode can see it.
    torch._C._set_only_lift_cpu_tensors(True)


def _claiming(truth: Callable[[Any], object], claim: object) -> Callable[[Any], object]:
    def answer(tensor: Any) -> object:
        # Torch relies on the truth. Code that its compilers generate is not part of it.
        asker = sys._getframe(1).f_globals.get("__name__", "")
        is_torch = asker.startswith("torch.") and ".compile_tasks." not in asker
        is_ours = not isinstance(tensor, fake_tensor.FakeTensor) and tensor.is_meta
        return claim if is_ours and not is_torch else truth(tensor)

    return answer


class _OnMeta(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(
        self, operation: Any, kinds: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options = options or {}
        # A compiler that is tracing has fake tensors of its own.
        if not torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):
            arguments, options = tree_map(_to_meta, (arguments, options))
        return operation(*arguments, **options)


def _to_meta(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("meta")
    if type(value) is torch.Tensor and value.is_cuda and not value.is_meta:
        whole = torch.empty(_NOWHERE, dtype=value.dtype, device="meta")
        return whole.as_strided(value.shape, value.stride(), value.storage_offset())
    return value


def phantom(dtype: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
    """A plain tensor on the GPU, aligned as a real one would be, whose memory does not exist."""
    device = torch.device("cuda", 0)
    storage = torch._C._construct_storage_from_data_pointer(_NOWHERE, device, _NOWHERE)
    layout = {"dtype": dtype, "size": shape, "stride": strides, "storage_offset": offset}
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(layout, storage)
