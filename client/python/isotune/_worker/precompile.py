"""The compile child: fill Triton's cache without a GPU, so that the run child only loads from it.

The user's function runs on meta tensors, which have shapes, strides and offsets but no data, and
each launch becomes a compile. Whatever cannot run that way is left for the run child.
"""

from __future__ import annotations

import contextlib
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

from . import triton_setup
from .failures import compile_failure
from .link import Link, Message
from .program import Program, user_traceback

_BEHIND_RUN_CHILDREN = 10


def precompile(program: Program, link: Link) -> None:
    received = link.receive()
    if received is None:
        return
    result: Message = {"outcome": "ok"}
    if program.job.gpu and triton_setup.in_use():
        os.nice(_BEHIND_RUN_CHILDREN)
        try:
            _describe_device(program.job.device)
            _compile_in_place_of_launching()
            with _meta_tensors():
                program.make(received[0])()
        except BaseException as error:
            log = user_traceback(program.job, error)
            result = compile_failure(program.job, error) or {"outcome": "ok", "log": log}
    link.send({"type": "result", **result})


def _describe_device(device: dict[str, Any]) -> None:
    """Answers what code asks about the GPU on its way to a launch."""
    torch = sys.modules["torch"]
    capability = divmod(device["compute_capability"], 10)
    properties = types.SimpleNamespace(
        name=device["name"],
        major=capability[0],
        minor=capability[1],
        multi_processor_count=device["sm_count"],
        total_memory=device["memory_bytes"],
        L2_cache_size=device["l2_bytes"],
        warp_size=device["warp_size"],
        max_threads_per_block=device["max_threads_per_block"],
        max_threads_per_multi_processor=device["max_threads_per_sm"],
        regs_per_multiprocessor=device["registers_per_block"],
        shared_memory_per_block_optin=device["max_shared_bytes"],
        shared_memory_per_multiprocessor=device["shared_bytes_per_sm"],
    )
    _answer(
        torch.cuda,
        _lazy_init=None,
        is_available=True,
        device_count=1,
        set_device=None,
        _exchange_device=0,
        _maybe_exchange_device=0,
        synchronize=None,
        _get_device_properties=properties,
    )
    _answer(torch._C, _cuda_getDevice=0)
    _answer(sys.modules["torch._subclasses.fake_tensor"], init_gpu_context=None)
    driver = sys.modules["triton"].runtime.driver.active
    _answer(driver, get_current_device=0, get_current_stream=0, get_device_capability=capability)
    limits = {
        "max_shared_mem": device["max_shared_bytes"],
        "max_num_regs": device["registers_per_block"],
        "multiprocessor_count": device["sm_count"],
        "warpSize": device["warp_size"],
    }
    _answer(driver.utils, get_device_properties=limits)


def _answer(owner: object, **answers: object) -> None:
    for name, answer in answers.items():
        setattr(owner, name, lambda *_, _answer=answer, **__: _answer)


def _compile_in_place_of_launching() -> None:
    triton = sys.modules["triton"]
    launch = triton.JITFunction.run

    def compile_only(function: Any, *arguments: Any, **options: Any) -> Any:
        kernel = launch(function, *arguments, **{**options, "warmup": True})
        # The launcher is a C module that gcc builds, into the same cache.
        triton.runtime.driver.active.launcher_cls(kernel.src, kernel.metadata)
        return kernel

    triton.JITFunction.run = compile_only


@contextlib.contextmanager
def _meta_tensors() -> Iterator[None]:
    """What is asked for on the GPU is made on the meta device, and says that it is on the GPU."""
    torch = sys.modules["torch"]
    _keep_dynamo_out(torch)
    gpu, meta = torch.device("cuda", 0), torch.device("meta")
    claims = {
        torch.Tensor.is_cuda.__get__: True,
        torch.Tensor.device.__get__: gpu,
        torch.Tensor.get_device: 0,
    }

    def moved(value: Any) -> Any:
        named = isinstance(value, (str, torch.device))
        return meta if named and str(value).partition(":")[0] == "cuda" else value

    class OnMeta(torch.overrides.TorchFunctionMode):  # type: ignore[misc, name-defined]
        def __torch_function__(
            self, function: Any, kinds: Any, arguments: Any = (), options: Any = None
        ) -> Any:
            options = dict(options or {})
            # Torch's own code relies on the truth.
            from_torch = sys._getframe(1).f_globals.get("__name__", "").startswith("torch.")
            if function in claims and not from_torch and _is_stand_in(arguments[0]):
                return claims[function]
            if torch._C._len_torch_dispatch_stack():
                return function(*arguments, **options)  # A compiler is tracing, with its own fakes.
            if function is torch.Tensor.cuda:
                return arguments[0].to(meta)
            if function is torch.Tensor.to:
                arguments = tuple(map(moved, arguments))
            if "device" in options and function is not torch.device:
                options["device"] = moved(options["device"])
            options.pop("generator", None)
            return function(*arguments, **options)

    with OnMeta():
        yield


def _is_stand_in(tensor: Any) -> bool:
    return bool(tensor.is_meta) and not hasattr(tensor, "fake_device")


def _keep_dynamo_out(torch: Any) -> None:
    """Meta operations spend seconds importing Dynamo, only to tell it not to trace them."""
    if "torch._dynamo" not in sys.modules:
        stand_in: Any = types.ModuleType("torch._dynamo")
        stand_in.disable = lambda function, *_, **__: function
        torch._dynamo = sys.modules["torch._dynamo"] = stand_in
