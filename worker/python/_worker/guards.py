"""Memory with a canary on each side, for the tensors and arrays of the user's code.

| canary | the array's bytes | canary |
"""

from __future__ import annotations

import ctypes
import dataclasses
import itertools
import mmap
import os
import struct
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from isotune._arrays import bounds, storage_bytes

from .failures import OutOfBounds

# Whole pages, so that an array is aligned as it would be without them.
_TORCH_SIDE, _NUMPY_SIDE = 16 << 10, 4 << 10
_MOST_TENSORS = 256
_HUGE_PAGES_FROM = 4 << 20  # as in NumPy's own allocator
# Ordinary numbers in every type, so that arithmetic in place changes them. Neighbours differ, so
# that a copy from one canary to another shows.
_canaries = itertools.cycle(range(0x31, 0x3C))


@dataclasses.dataclass
class _Guard:
    address: int
    size: int
    side: int
    canary: int

    def damage(self, before: bytes, after: bytes) -> int | None:
        """The address of the damaged byte that is nearest to the array."""
        canary = bytes([self.canary])
        if rest := after.lstrip(canary):
            return self.address + self.size + self.side - len(rest)
        if rest := before.rstrip(canary):
            return self.address - self.side + len(rest) - 1
        return None

    def damage_on_host(self) -> int | None:
        starts = (self.address - self.side, self.address + self.size)
        return self.damage(*(ctypes.string_at(start, self.side) for start in starts))


class Tensors:
    """Moves fresh tensors into guarded memory."""

    def __init__(self) -> None:
        self._guards: list[tuple[_Guard, Callable[[], Any]]] = []

    def guard(self, tensor: Any, keeps_contents: bool) -> Any:
        """The storage around it, whose canaries are checked for as long as that lives."""
        torch = sys.modules["torch"]
        self._guards = [each for each in self._guards if each[1]() is not None]
        if len(self._guards) >= _MOST_TENSORS:
            return None
        size, side, canary = tensor.untyped_storage().nbytes(), _TORCH_SIDE, next(_canaries)
        try:
            whole = torch.empty(size + 2 * side, dtype=torch.uint8, device=tensor.device)
        except torch.cuda.OutOfMemoryError:
            return None
        whole[:side].fill_(canary)
        whole[-side:].fill_(canary)
        if keeps_contents:
            whole[side:-side].copy_(storage_bytes(tensor))
        storage = whole.untyped_storage()
        # With a storage of its own, the tensor has the offset and the size that it had.
        layout = (tensor.storage_offset(), tensor.shape, tensor.stride())
        with torch.no_grad():
            tensor.set_(storage[side : side + size], *layout)
        guard = _Guard(whole.data_ptr() + side, size, side, canary)
        self._guards.append((guard, weakref.ref(storage)))
        return storage

    def damage(self) -> Iterator[tuple[_Guard, int | None]]:
        on_gpu, sides, side = [], [], _TORCH_SIDE
        for guard, storage in [(guard, alive()) for guard, alive in self._guards]:
            if storage is not None and storage.device.type == "cpu":
                yield guard, guard.damage_on_host()
            elif storage is not None:
                torch = sys.modules["torch"]
                whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
                on_gpu.append(guard)
                sides += [whole[:side], whole[-side:]]
        copied = sys.modules["torch"].cat(sides).cpu() if sides else None
        for index, guard in enumerate(on_gpu):
            assert copied is not None
            both = ctypes.string_at(copied.data_ptr() + 2 * side * index, 2 * side)
            yield guard, guard.damage(both[:side], both[side:])


class Heap:
    """The functions of an allocator for NumPy.

    NumPy frees arrays while an exception is on its way, when no Python code may run. So its `free`
    is a function of the C library, which only adds the address to the file `log`.
    """

    def __init__(self) -> None:
        self._libc = libc = ctypes.CDLL(None)
        libc.malloc.restype = libc.calloc.restype = ctypes.c_void_p
        libc.malloc.argtypes, libc.calloc.argtypes = [ctypes.c_size_t], [ctypes.c_size_t] * 2
        libc.free.argtypes = [ctypes.c_void_p]
        libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
        self.free, self.log = libc.eventfd_write, os.memfd_create("freed")
        self._log_read = 0
        self._guards: dict[int, _Guard] = {}
        self._damaged: list[tuple[_Guard, int | None]] = []
        os.register_at_fork(after_in_child=self._take_own_log)

    def allocate(self, size: int, byte: int) -> int | None:
        """Filled with that byte."""
        self._reclaim()
        side = _NUMPY_SIDE
        total = size + 2 * side
        start: int | None = self._libc.malloc(total) if byte else self._libc.calloc(total, 1)
        if not start:
            return None
        if size >= _HUGE_PAGES_FROM:
            self._libc.madvise(start + -start % mmap.PAGESIZE, size, mmap.MADV_HUGEPAGE)
        guard = self._guards[start + side] = _Guard(start + side, size, side, next(_canaries))
        if byte:
            ctypes.memset(guard.address, byte, size)
        ctypes.memset(start, guard.canary, side)
        ctypes.memset(guard.address + size, guard.canary, side)
        return guard.address

    def resize(self, address: int | None, size: int) -> int | None:
        moved = self.allocate(size, 0)
        if moved and address:
            ctypes.memmove(moved, address, min(size, self._guards[address].size))
            self._release(address)
        return moved

    def damage(self) -> list[tuple[_Guard, int | None]]:
        self._reclaim()
        alive = [(guard, guard.damage_on_host()) for guard in list(self._guards.values())]
        return alive + self._damaged

    def _reclaim(self) -> None:
        while freed := os.pread(self.log, 1 << 12, start := self._log_read):
            if start == self._log_read:  # Otherwise another thread has taken these.
                self._log_read += len(freed)
                for (address,) in struct.iter_unpack("Q", freed):
                    self._release(address)

    def _release(self, address: int) -> None:
        guard = self._guards.pop(address, None)
        if guard and (place := guard.damage_on_host()):
            self._damaged.append((guard, place))  # It is kept, so that no array gets its address.
        elif guard:
            self._libc.free(address - guard.side)

    def _take_own_log(self) -> None:
        """What a child frees lives on in its parent."""
        own = os.memfd_create("freed")
        os.dup2(own, self.log, inheritable=False)
        os.close(own)
        self._log_read = 0


def check(
    damage: Iterable[tuple[_Guard, int | None]], named: Callable[[], Iterable[tuple[str, Any]]]
) -> None:
    """Raises OutOfBounds, naming the array if it is among those that `named` gives."""
    for guard, place in damage:
        if place is None:
            continue
        side = "before the start of" if place < guard.address else "past the end of"
        inside = [
            (min(abs(place - end) for end in span), index, name, span[0], value.itemsize)
            for index, (name, value) in enumerate(named())
            if (span := bounds(value)) and 0 <= span[0] - guard.address < guard.size
        ]
        if not inside:
            raise OutOfBounds(f"write {side} a temporary array of {guard.size} bytes")
        _, _, name, start, step = min(inside)
        raise OutOfBounds(f"write {side} {name}, at {name}[{(place - start) // step}]")
