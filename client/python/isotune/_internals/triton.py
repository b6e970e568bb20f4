"""Triton's private names."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import importlib
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import triton
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction

from . import FixAnswers, Versions

VERSIONS = Versions("Triton", (3, 5), ("3.6.0",))

own_run = Autotuner.run


def replace_tuner(run: Callable[..., Any], autotune: Callable[..., Any]) -> None:
    """In the class, since libraries derive tuners of their own from it."""
    Autotuner.run = run
    triton.autotune = triton.runtime.autotune = triton.runtime.autotuner.autotune = autotune


def is_kernel(value: object) -> bool:
    """A function that Triton compiles or interprets, with no wrapper around it."""
    kinds = {kind.__name__ for kind in type(value).__mro__ if kind.__module__.startswith("triton.")}
    return bool(kinds & {"JITCallable", "InterpretedFunction"})


def unwrap(function: Any) -> tuple[Any, list[tuple[str, Any]]]:
    """What is under a function's `triton.heuristics`, and their names and rules in order."""
    heuristics = []
    while type(function) is Heuristics:
        heuristics += function.values.items()
        function = function.fn
    return function, heuristics


def reduce_kernel(kernel: Any) -> tuple[Any, ...]:
    """As `__reduce__`. What a kernel has compiled stays behind."""
    options = dict(getattr(kernel, "kwargs", {}))
    if isinstance(kernel, JITFunction):
        names = ("version", "do_not_specialize", "do_not_specialize_on_alignment", "debug")
        options = {name: getattr(kernel, name) for name in (*names, "noinline")}
        options["repr"] = kernel._repr
    state = {"pre_run_hooks": getattr(kernel, "pre_run_hooks", [])}
    return _rebuild, (type(kernel), kernel.fn, options, getattr(kernel, "src", None)), state


def _rebuild(kind: Any, function: Any, options: dict[str, Any], source: str | None) -> Any:
    kernel = kind(function, **options)
    if source:  # Its file may have changed since, and some libraries edit the text.
        kernel._unsafe_update_src(source)
    return kernel


def cache_key(value: Any) -> str | None:
    """Triton's own digest of a function that it compiles, with all that the function uses."""
    return str(value.cache_key) if is_kernel(value) and hasattr(value, "src") else None


def constant_names(kernel: Any) -> set[str]:
    annotations = kernel.fn.__annotations__
    return {name for name in annotations if "constexpr" in str(annotations[name])}


def cache_folder() -> str:
    return str(triton.knobs.cache.dir)


def prints_tuning() -> bool:
    return bool(triton.knobs.autotuning.print)


def map_argument(value: Any, change: Callable[[Any], Any]) -> Any:
    """Applies `change` to what a launch argument holds: itself, its items, a descriptor's base."""
    if isinstance(value, (list, tuple)):
        items = [map_argument(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if type(value).__name__ in ("TensorDescriptor", "TensorWrapper"):
        value = copy.copy(value)
        value.base = change(value.base)
        return value
    return change(value)


def describe_gpu(answer: FixAnswers, device: Mapping[str, Any]) -> None:
    """Answers what code asks Triton about the GPU. The rest it asks of torch."""
    limits = {
        "max_shared_mem": device["max_shared_bytes"],
        "max_num_regs": device["registers_per_block"],
        "multiprocessor_count": device["sm_count"],
        "warpSize": device["warp_size"],
    }
    # Triton 3.3 loads its back ends by their paths, so an import would give another copy.
    driver = importlib.import_module("triton.backends").backends["nvidia"].driver
    utilities = driver.__init__.__globals__["CudaUtils"]
    build = utilities.__init__

    def build_and_answer(self: object) -> None:
        build(self)
        answer(self, get_device_properties=limits)

    utilities.__init__ = build_and_answer


def pay_fixed_costs(capability: int) -> None:
    """Does, side by side, what the first compile and launch would. None of it needs the GPU."""
    compiler = importlib.import_module("triton.backends.nvidia.compiler")
    steps: list[Callable[[], object]] = [
        lambda: triton.runtime.driver.active,  # builds a C module with gcc
        lambda: importlib.import_module("triton.runtime.cache").triton_key(),  # hashes Triton
        lambda: importlib.import_module("triton.compiler.compiler").triton_key(),  # before 3.5
        lambda: compiler.get_ptxas_version(capability),
        lambda: importlib.import_module("triton.compiler.code_generator"),
    ]

    def attempt(step: Callable[[], object]) -> None:
        with contextlib.suppress(Exception):
            step()

    threads = [threading.Thread(target=attempt, args=(step,)) for step in steps]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def watch_compiles(set_phase: Callable[[str], None], on_compiled: Callable[[], None]) -> None:
    """`on_compiled` hears of each kernel that was not in the cache."""
    if not hasattr(JITFunction, "_do_compile"):
        _watch_without_hooks(set_phase, on_compiled)
        return
    triton.knobs.runtime.kernel_load_end_hook.add(lambda *_: set_phase("launch"))
    triton.knobs.compilation.listener = lambda cache_hit, **_: None if cache_hit else on_compiled()
    # Triton's own hook for this fails on constants that JSON cannot hold.
    compile_kernel = JITFunction._do_compile

    def announce_and_compile(*arguments: object, **options: object) -> object:
        set_phase("compile")
        return compile_kernel(*arguments, **options)

    JITFunction._do_compile = announce_and_compile
    # Asks the driver for clock rates, which takes milliseconds, and keeps the answer.
    importlib.import_module("triton.compiler.compiler").max_shared_mem(0)


def _watch_without_hooks(set_phase: Callable[[str], None], on_compiled: Callable[[], None]) -> None:
    """For Triton 3.3 and 3.4. A source is made for each compile, and lowered only on a miss."""
    compiler = importlib.import_module("triton.compiler.compiler")
    source, kernel = compiler.ASTSource, compiler.CompiledKernel
    make, lower, load = source.__init__, source.make_ir, kernel._init_handles

    def announce_and_make(*arguments: object, **options: object) -> None:
        set_phase("compile")
        make(*arguments, **options)

    def note_and_lower(*arguments: object, **options: object) -> object:
        on_compiled()
        return lower(*arguments, **options)

    def load_and_announce(self: Any) -> None:
        if self.module is None:
            load(self)
            set_phase("launch")

    source.__init__, source.make_ir = announce_and_make, note_and_lower
    kernel._init_handles = load_and_announce


@contextlib.contextmanager
def compiling_launches() -> Iterator[list[str]]:
    """Each launch only compiles. The list gets a digest of all that each would have done."""
    launch, digests = JITFunction.run, []

    def compile_only(function: Any, *arguments: Any, grid: Any, **options: Any) -> Any:
        given = {**dict(zip(function.arg_names, arguments)), **options, "warmup": True}
        kernel = launch(function, grid=grid, **given)
        # The launcher is a C module that gcc builds, into the same cache.
        triton.runtime.driver.active.launcher_cls(kernel.src, kernel.metadata)
        passed = tuple(given.get(each.name) for each in function.params if not each.is_constexpr)
        layouts = map_argument(passed, _layout)
        facts = (grid, layouts, kernel.packed_metadata, kernel.metadata.global_scratch_size)
        flags = [value for name, value in kernel.metadata._asdict().items() if "launch" in name]
        digests.append(hashlib.sha256(kernel.kernel + repr((facts, flags)).encode()).hexdigest())
        return kernel

    JITFunction.run = compile_only
    try:
        yield digests
    finally:
        JITFunction.run = launch


def _layout(value: Any) -> Any:
    is_tensor = hasattr(value, "data_ptr")
    return (value.dtype, value.shape, value.stride(), value.data_ptr()) if is_tensor else value
