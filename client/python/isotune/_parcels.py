"""Bytes for other processes to read: a sealed memfd and, for what is on a GPU, memory there.

The memfd holds the host's spans, then a description of the contents, then a footer. Readers map
the GPU's memory read-only, so no fault of theirs can reach the writer or each other.
"""

from __future__ import annotations

import contextlib
import fcntl
import mmap
import os
import struct
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _driver

# At least the alignment that a kernel can be specialised on.
ALIGNMENT = 256
_FOOTER = struct.Struct("QQ")  # where the description starts, and the bytes on the GPU
_SEALS = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL
_PIECE_BYTES = 1 << 26
# A reader needs a context, a copy to work on, and room for its outputs.
_COPIES_NEEDED, _CONTEXT_BYTES = 3, 2 << 30


class Span(NamedTuple):
    on_gpu: bool
    offset: int
    size: int


class Writer:
    def __init__(self, on_gpu: Sequence[Any]) -> None:
        """Makes room on the GPU for those tensors, if it has plenty. They must be added first."""
        self._file = open(os.memfd_create("isotune", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING), "wb")
        self._gpu: Any = None
        self._gpu_fd = -1
        self._gpu_used = 0
        if size := sum(_aligned(tensor.nbytes) for tensor in on_gpu):
            torch, device = sys.modules["torch"], on_gpu[0].device
            needed = _COPIES_NEEDED * size + _CONTEXT_BYTES
            if torch.cuda.mem_get_info(device)[0] < needed:
                torch.cuda.empty_cache()
            if torch.cuda.mem_get_info(device)[0] >= needed:
                with contextlib.suppress(_driver.DriverError):
                    memory, self._gpu_fd = _driver.share_memory(device.index, size)
                    self._gpu = torch.as_tensor(memory, device=device)

    def add_bytes(self, content: bytes) -> Span:
        offset = self._file.seek(_aligned(self._file.tell()))
        return Span(False, offset, self._file.write(content))

    def add_tensor(self, content: Any) -> Span:
        """Takes a flat tensor of bytes."""
        start, size = self._gpu_used, len(content)
        if content.is_cuda and self._gpu is not None and start + size <= len(self._gpu):
            self._gpu[start : start + size].copy_(content)
            self._gpu_used += _aligned(size)
            return Span(True, start, size)
        offset = self._file.seek(_aligned(self._file.tell()))
        for piece in content.split(_PIECE_BYTES) if size else ():
            staged = bytearray(len(piece))
            sys.modules["torch"].frombuffer(staged, dtype=piece.dtype).copy_(piece)
            self._file.write(staged)
        return Span(False, offset, size)

    def seal(self, description: bytes) -> list[int]:
        """The caller owns the descriptors."""
        gpu_bytes = 0 if self._gpu is None else len(self._gpu)
        start = self.add_bytes(description).offset
        self._file.write(_FOOTER.pack(start, gpu_bytes))
        self._file.flush()
        fcntl.fcntl(self._file, fcntl.F_ADD_SEALS, _SEALS)
        if gpu_bytes:
            sys.modules["torch"].cuda.current_stream(self._gpu.device).synchronize()
        return [os.dup(fd) for fd in (self._file.fileno(), self._gpu_fd) if fd >= 0]

    def close(self) -> None:
        self._file.close()
        self._gpu = None
        if self._gpu_fd >= 0:
            os.close(self._gpu_fd)


class Reader:
    def __init__(self, fds: Sequence[int]) -> None:
        """Borrows the descriptors. The GPU is not touched until a tensor there is asked for."""
        self._fds = fds
        self._host = mmap.mmap(fds[0], 0, access=mmap.ACCESS_COPY)
        start, self._gpu_bytes = _FOOTER.unpack(self._host[-_FOOTER.size :])
        self.description = self._host[start : -_FOOTER.size]
        self._gpu: Any = None

    def host_bytes(self, span: Span) -> memoryview:
        return memoryview(self._host)[span.offset : span.offset + span.size]

    def tensor(self, span: Span) -> Any:
        """A flat tensor of bytes, not copied."""
        torch = sys.modules["torch"]
        if not span.size:
            return torch.empty(0, dtype=torch.uint8, device="cpu")
        if not span.on_gpu:
            return torch.frombuffer(self.host_bytes(span), dtype=torch.uint8)
        if self._gpu is None:
            memory = _driver.open_memory(self._fds[1], self._gpu_bytes)
            self._gpu = torch.as_tensor(memory, device="cuda")
        return self._gpu[span.offset : span.offset + span.size]


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
