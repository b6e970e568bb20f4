"""Calls that isotune.autotune leaves to Triton."""

import dataclasses
import os
import threading

import pytest
import torch
import triton
import triton.language as tl
from triton_samples import configs, quick_bench, workspace_kernel

import isotune


@pytest.mark.parametrize("cause", ["a hook fails", "writes to an argument", "overlap"])
def test_what_would_go_otherwise_in_a_worker_falls_back(device, cause):
    caller = os.getpid()
    whole = torch.randn(192, device=device)
    out, work, x = whole[:64], whole[64:128], whole[128:]
    hook = (lambda *_, **__: 1 / (os.getpid() == caller)) if "hook" in cause else None
    grid = (lambda _: (len(work.zero_()[:1]),)) if "writes" in cause else (1,)
    x = torch.from_dlpack(x) if cause == "overlap" else x
    with pytest.warns(isotune.TuningWarning, match=cause):
        workspace_kernel("otherwise", pre_hook=hook, do_bench=quick_bench)[grid](out, work, x)


def test_what_cannot_be_copied_falls_back_with_one_warning(device, monkeypatch):
    lock = threading.Lock()

    @isotune.autotune(
        configs(BLOCK=[16, 32]), key=["n"], pre_hook=lambda *_, **__: lock, do_bench=quick_bench
    )
    @triton.jit
    def locked(out, n, BLOCK: tl.constexpr):
        tl.store(out, n)

    out = torch.zeros(1, device=device)
    with pytest.warns(isotune.TuningWarning) as caught:
        for n in (5, 6, 6):
            locked[(1,)](out, n)
    (message,) = (str(each.message) for each in caught)
    assert "locked: left to its own tuner" in message and "'_thread.lock'" in message
    assert out.item() == 6 and len(locked.cache) == 2
    monkeypatch.setenv("ISOTUNE_STRICT", "1")
    with pytest.raises(isotune.Error, match="strict: the kernel cannot be copied"):
        locked[(1,)](out, 7)


def test_a_local_class_with_methods_falls_back(device):
    @dataclasses.dataclass
    class Hooks:
        def before(self, *_, **__):
            pass

    kernel = workspace_kernel("methods", pre_hook=Hooks().before, do_bench=quick_bench)
    with pytest.warns(isotune.TuningWarning, match="Hooks is not in an importable module"):
        kernel[(1,)](*torch.randn(3, 64, device=device))


def test_an_old_triton_falls_back(device, monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.1.0")
    kernel = workspace_kernel("old", do_bench=quick_bench)
    with pytest.warns(isotune.TuningWarning, match="Triton 3.1.0 is too old"):
        kernel[(1,)](*torch.randn(3, 64, device=device))


@pytest.mark.gpu
def test_a_table_of_pointers_falls_back():
    @isotune.autotune(configs(BLOCK=[16, 32]), key=[])
    @triton.jit
    def indirect(table, BLOCK: tl.constexpr):
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)

    out = torch.zeros(1, device="cuda")
    with pytest.warns(isotune.TuningWarning, match="table holds addresses"):
        indirect[(1,)](torch.tensor([out.data_ptr()], device="cuda"))
    assert out.item() == 1


@pytest.mark.gpu
def test_graph_capture_uses_the_store_or_falls_back():
    declared = {"scratch": ["work"], "tolerance": {"atol": 1}}
    out, work, x = (torch.randn(64, device="cuda") for _ in range(3))
    stored = workspace_kernel("stored", **declared)
    stored[(1,)](out, work, x)
    stored.cache.clear()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        stored[(1,)](out, work, x)
    out.zero_()
    graph.replay()
    assert out.all()
    fresh = workspace_kernel("fresh", do_bench=lambda *_, **__: [1.0], **declared)
    fresh.warmup(out, work, x, grid=(1,))
    with (
        pytest.warns(isotune.TuningWarning, match="graph"),
        torch.cuda.graph(torch.cuda.CUDAGraph()),
    ):
        fresh[(1,)](out, work, x)
