"""The worker's own two kernels. They are PTX, since an interpreter need not have a compiler."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from ctypes import byref, c_uint, c_uint64, c_void_p
from typing import Any, NamedTuple

from isotune._driver import call

from . import cuda

# `poison_shared` spins after its stores, so that no SM is free again before each has had a block.
# `watch` is that of worker/cuda/support.cu: a jump in the wall clock means that the GPU was given
# to another context meanwhile. Its count of steps ends the loop even if that clock stands still.
PTX = b"""
.version 6.0
.target sm_50
.address_size 64

.extern .shared .align 4 .b8 pool[];

.visible .entry poison_shared(.param .u32 bytes_in, .param .u32 word_in)
{
    .reg .pred %done;
    .reg .u32 %place, %end, %step, %word, %thread;
    .reg .u64 %start, %spent;
    mov.u64 %start, %clock64;
    ld.param.u32 %end, [bytes_in];
    ld.param.u32 %word, [word_in];
    mov.u32 %place, pool;
    add.u32 %end, %end, %place;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %place, %thread, 4, %place;
    mov.u32 %step, %ntid.x;
    shl.b32 %step, %step, 2;
STORE:
    setp.ge.u32 %done, %place, %end;
    @%done bra SPIN;
    st.volatile.shared.u32 [%place], %word;
    add.u32 %place, %place, %step;
    bra STORE;
SPIN:
    mov.u64 %spent, %clock64;
    sub.u64 %spent, %spent, %start;
    setp.lt.u64 %done, %spent, 10000;
    @%done bra SPIN;
    ret;
}

.visible .entry watch(.param .u64 found_in, .param .u64 duration_in, .param .u64 gap_in)
{
    .reg .pred %is_gap, %more;
    .reg .u64 %found, %duration, %gap, %running, %cycles, %gaps, %steps;
    .reg .u64 %then_ns, %then_cycles, %now_ns, %now_cycles, %passed_ns, %passed_cycles;
    ld.param.u64 %found, [found_in];
    cvta.to.global.u64 %found, %found;
    ld.param.u64 %duration, [duration_in];
    ld.param.u64 %gap, [gap_in];
    mov.u64 %running, 0;
    mov.u64 %cycles, 0;
    mov.u64 %gaps, 0;
    mov.u64 %steps, 0;
    mov.u64 %then_ns, %globaltimer;
    mov.u64 %then_cycles, %clock64;
STEP:
    mov.u64 %now_cycles, %clock64;
    mov.u64 %now_ns, %globaltimer;
    sub.u64 %passed_ns, %now_ns, %then_ns;
    sub.u64 %passed_cycles, %now_cycles, %then_cycles;
    setp.ge.u64 %is_gap, %passed_ns, %gap;
    @%is_gap add.u64 %gaps, %gaps, 1;
    @!%is_gap add.u64 %running, %running, %passed_ns;
    @!%is_gap add.u64 %cycles, %cycles, %passed_cycles;
    mov.u64 %then_ns, %now_ns;
    mov.u64 %then_cycles, %now_cycles;
    add.u64 %steps, %steps, 1;
    setp.lt.u64 %more, %steps, %duration;
    setp.lt.and.u64 %more, %running, %duration, %more;
    setp.lt.and.u64 %more, %gaps, 4, %more;
    @%more bra STEP;
    st.global.u64 [%found], %running;
    st.global.u64 [%found+8], %cycles;
    st.global.u64 [%found+16], %gaps;
    ret;
}
"""
_MAX_DYNAMIC_SHARED_BYTES = 8
_POISON_THREADS = 256
_WATCH_NS = 5_000_000  # longer than two time slices of a shared GPU
_GAP_NS = 100_000


class Watched(NamedTuple):
    running_ns: int
    cycles: int  # in that time
    gaps: int


class Kernels:
    def __init__(self, context: cuda.Context, device: Mapping[str, Any]) -> None:
        """Raises DriverError if the driver cannot compile PTX."""
        self._context = context
        self._blocks, self._shared_bytes = device["sm_count"], device["max_shared_bytes"]
        module, self._poison, self._watch = c_void_p(), c_void_p(), c_void_p()
        call("cuModuleLoadData", byref(module), PTX)
        call("cuModuleGetFunction", byref(self._poison), module, b"poison_shared")
        call("cuModuleGetFunction", byref(self._watch), module, b"watch")
        call("cuFuncSetAttribute", self._poison, _MAX_DYNAMIC_SHARED_BYTES, self._shared_bytes)
        self._found = context.allocate(ctypes.sizeof(c_uint64) * len(Watched._fields))

    def poison_shared_memory(self, byte: int) -> None:
        """Each block takes all the shared memory of an SM, so each SM gets one."""
        size, word = self._shared_bytes, c_uint(byte * 0x01010101)
        self._context.launch(self._poison, self._blocks, _POISON_THREADS, size, c_uint(size), word)

    def watch(self) -> Watched:
        arguments = map(c_uint64, (self._found, _WATCH_NS, _GAP_NS))
        self._context.launch(self._watch, 1, 1, 0, *arguments)
        self._context.synchronize()
        found = (c_uint64 * len(Watched._fields))()
        call("cuMemcpyDtoH_v2", found, self._found, ctypes.sizeof(found))
        return Watched(*found)
