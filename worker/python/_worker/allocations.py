"""What the user's code allocates while it is checked gets poison and guards.

The libraries' allocators belong to the process, so this module's state does too.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from isotune._arrays import storage_bytes
from isotune._importing import when_imported
from isotune._internals.numpy import Allocator

from . import guards, poison

# Each guard takes microseconds, and a loop may allocate without end.
_MOST_WHILE_MAKING, _MOST_IN_A_CALL = 4096, 256
# A call's temporaries are kept until their guards are checked, up to this size.
_KEPT_BYTES = 1 << 30
_UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty"}
_UNINITIALISED |= {"new_empty_strided"}
# In a call, only these make tensors that the user's own kernels are likely to write.
_BUFFERS = {*_UNINITIALISED, "clone", "contiguous", "zeros", "ones", "full"}
_BUFFERS |= {
    form.format(name) for name in ("zeros", "ones", "full") for form in ("{}_like", "new_{}")
}


class _Allocations:
    def __init__(self) -> None:
        self.guards_tensors = True
        self._tensors = guards.Tensors()
        self._heap: guards.Heap | None = None
        self._allocator: Allocator | None = None
        self._arrays_left = self._tensors_left = self._byte = 0
        self._kept: list[Any] = []

    @contextlib.contextmanager
    def importing(self, byte: int, on_host: bool) -> Iterator[None]:
        self._byte, is_importing = byte, on_host

        def after(start: Callable[[], object]) -> Callable[[object], object]:
            return lambda _: is_importing and start()

        with contextlib.ExitStack() as undo:
            undo.callback(self._stop_numpy)
            self._arrays_left = _MOST_WHILE_MAKING
            # Not before, since a library's own import would take a third longer.
            when_imported("numpy", after(self._start_numpy))
            when_imported("torch", after(lambda: undo.enter_context(poison.host_allocations(byte))))
            try:
                yield
            finally:
                is_importing = False

    @contextlib.contextmanager
    def making(self, byte: int, on_host: bool) -> Iterator[None]:
        """Torch's deterministic mode makes equal seeds give equal inputs. It selects other
        algorithms, so it is for building the inputs and not for the candidate itself.
        """
        torch = sys.modules.get("torch")
        with self._watching(byte, on_host, _MOST_WHILE_MAKING) as undo:
            if _has_modes(torch):
                undo.enter_context(_mode(functools.partial(self._on_tensor, byte, False)))
            if torch and not torch.get_deterministic_debug_mode():
                torch.set_deterministic_debug_mode("warn")
                undo.callback(torch.set_deterministic_debug_mode, "default")
            yield

    @contextlib.contextmanager
    def calling(self, byte: int, on_host: bool, is_first: bool = False) -> Iterator[None]:
        """The first call is not checked, but may overrun a buffer as well as any."""
        with self._watching(byte, on_host and not is_first, _MOST_IN_A_CALL) as undo:
            if _has_modes(sys.modules.get("torch")):
                from isotune._internals.torch import has_compiled, may_compile

                # Under a mode, torch.compile would compile again, and other code than is timed.
                if not (may_compile() if is_first else has_compiled()):
                    undo.enter_context(_mode(functools.partial(self._on_tensor, byte, True)))
            yield

    def have_caused(self, error: BaseException) -> bool:
        """Whether a tensor could not grow because it has guards."""
        if not self.guards_tensors or not _has_modes(sys.modules.get("torch")):
            return False
        from isotune._internals.torch import is_refusal_to_grow

        return is_refusal_to_grow(error)

    def check_guards(self, named: Callable[[], Iterable[tuple[str, Any]]]) -> None:
        """Raises OutOfBounds. The GPU must be idle."""
        guards.check([*self._tensors.damage(), *(self._heap.damage() if self._heap else ())], named)
        self._kept.clear()

    @contextlib.contextmanager
    def _watching(self, byte: int, on_host: bool, most: int) -> Iterator[contextlib.ExitStack]:
        self._stop_numpy()
        self._kept.clear()
        with contextlib.ExitStack() as undo:
            if on_host:
                undo.enter_context(poison.host_allocations(byte))
            self._arrays_left = self._tensors_left = most
            self._byte = byte
            undo.callback(self._stop_numpy)
            self._start_numpy()
            if cupy := sys.modules.get("cupy"):
                allocate = functools.partial(_poisoned, cupy.cuda.get_allocator(), byte)
                undo.enter_context(cupy.cuda.using_allocator(allocate))
            yield undo

    def _start_numpy(self) -> None:
        if self._arrays_left and "numpy" in sys.modules:
            if not self._allocator:
                self._heap = heap = guards.Heap()
                self._allocator = Allocator(self._on_array, heap.resize, heap.free, heap.log)
            if not self._allocator.start():
                poison.numpy_cache(self._byte)

    def _stop_numpy(self) -> None:
        self._arrays_left = 0
        if self._allocator:
            self._allocator.stop()

    def _on_array(self, size: int, is_zeroed: bool) -> int | None:
        assert self._heap
        self._arrays_left -= 1
        if self._arrays_left == 0:
            self._stop_numpy()
            poison.numpy_cache(self._byte)
        return self._heap.allocate(size, 0 if is_zeroed else self._byte)

    def _on_tensor(self, byte: int, is_call: bool, maker: str, tensor: Any) -> None:
        from isotune._internals.torch import owns_its_memory

        torch = sys.modules["torch"]
        if (is_call and maker not in _BUFFERS) or not owns_its_memory(tensor):
            return
        # A graph would replay whatever is done here.
        if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
            return
        if self.guards_tensors and self._tensors_left:
            self._tensors_left -= 1
            storage = self._tensors.guard(tensor, keeps_contents=maker not in _UNINITIALISED)
            if is_call and storage is not None:
                if sum(kept.nbytes() for kept in (*self._kept, storage)) <= _KEPT_BYTES:
                    self._kept.append(storage)
        if maker in _UNINITIALISED:
            storage_bytes(tensor).fill_(byte)


def _has_modes(torch: Any) -> bool:
    return bool(torch and torch.__version__ >= (2, 6))  # the oldest that the drop-ins support


def _mode(on_tensor: Callable[[str, Any], None]) -> Any:
    """Shows `on_tensor` each plain tensor that a function of torch gives, and its name."""
    torch = sys.modules["torch"]

    class Watching(torch.overrides.TorchFunctionMode):  # type: ignore[misc, name-defined]
        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            made = call(*args, **(kwargs or {}))
            if torch.compiler.is_compiling() or type(made) is not torch.Tensor:
                return made
            if not any(made is given for given in (*args, *(kwargs or {}).values())):
                on_tensor(getattr(call, "__name__", ""), made)
            return made

    return Watching()


def _poisoned(allocate: Callable[[int], Any], byte: int, size: int) -> Any:
    """CuPy's memory."""
    memory = allocate(size)
    if size:
        memory.memset_async(byte, size)
    return memory


allocations = _Allocations()
