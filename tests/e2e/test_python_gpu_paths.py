"""The GPU side of python jobs without a GPU: a pretend driver, and Triton's real compiler."""

import importlib.util
import subprocess
from pathlib import Path

import pytest

from support.programs import ROOT
from support.python_link import serving, workplace

LAUNCHES = """
    import ctypes
    driver = ctypes.CDLL("libcuda.so.1")
    class OnGpu:
        __cuda_array_interface__ = {}
    def make(config):
        x = OnGpu() if config.get("on_gpu", True) else None
        def run(x=x):
            driver.pretend_launch(250, config.get("fault", 0))
            if config.get("waits"):
                driver.cuCtxSynchronize()
            if config.get("raises"):
                raise RuntimeError("out of memory")
            return 1
        return run
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("driver")
    source = ROOT / "tests" / "support" / "python_driver.c"
    options = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    subprocess.run(["cc", *options, "-o", folder / "libcuda.so.1", source], check=True)
    return folder


def test_faults_are_filed_by_the_drivers_code(tmp_path: Path, driver: Path) -> None:
    with serving(tmp_path, LAUNCHES, driver=driver) as server:
        for raises in (False, True):
            result = server.run(fault=716, raises=raises)
            assert result["outcome"] == "misaligned_address"
            assert result["detail"] == "CUDA_ERROR_MISALIGNED_ADDRESS"
        assert server.run(fault=700)["outcome"] == "illegal_address"
        assert server.run(fault=710)["outcome"] == "device_assert"
        assert server.run(fault=719)["outcome"] == "launch_failure"
        assert server.run(fault=214)["kind"] == "machine"
        assert server.run(raises=True)["outcome"] == "crash"


def test_neither_the_flush_nor_python_is_timed(tmp_path: Path, driver: Path) -> None:
    with serving(tmp_path, LAUNCHES, driver=driver) as server:
        assert server.prepare()["warnings"] == []
        assert set(server.run("careful")["samples_ms"]) == {0.25}
        assert "waits for the GPU" in server.prepare(waits=True)["warnings"][0]
        assert "the host's clock" in server.prepare(on_gpu=False)["warnings"][0]


def test_an_import_that_initialises_cuda_is_named(tmp_path: Path, driver: Path) -> None:
    with workplace(tmp_path, LAUNCHES + "    driver.cuInit(0)", driver).start("serve") as worker:
        answer = worker.answer()
    assert answer["kind"] == "job"
    assert answer["message"].startswith("job.py: importing it initialised CUDA")


@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "triton"))), reason="needs torch and Triton"
)
def test_triton_compiles_with_no_gpu(tmp_path: Path) -> None:
    source = """
        import torch, triton, triton.language as tl
        @triton.jit
        def copy(out, x, BLOCK: tl.constexpr):
            tl.static_assert(BLOCK <= 512, "too wide")
            tl.store(out + tl.arange(0, BLOCK), tl.load(x + tl.arange(0, BLOCK)))
        def make(config):
            x = torch.randn(1024).cuda().softmax(0)[config["offset"] :]
            assert x.is_cuda and x.device.type == "cuda"
            out = torch.empty(1024, device=x.device)
            return lambda: copy[(1,)](out, x, config["BLOCK"] or int(x[0]))
    """
    if not (stubs := list(Path("/usr/local/cuda/lib64/stubs").glob("libcuda.so"))):
        pytest.skip("needs the CUDA toolkit's stub library")
    (tmp_path / "libcuda.so.1").symlink_to(stubs[0])
    cache = tmp_path / "state" / "job" / "scratch" / "triton"
    with serving(tmp_path, source, driver=tmp_path) as server:

        def compiled(**config: int) -> dict:
            return server.fork("compile").ask({"type": "compile", "config": config})

        for offset in (0, 1):
            assert compiled(BLOCK=512, offset=offset) == {"type": "result", "outcome": "ok"}
        wide_loads = sorted("ld.global.v4" in ptx.read_text() for ptx in cache.glob("*/*.ptx"))
        assert wide_loads == [False, True], "a slice must specialise as a real one would"
        assert list(cache.glob("*/__triton_launcher*.so"))
        refused = compiled(BLOCK=1024, offset=0)
        assert refused["outcome"] == "compile_error"
        assert refused["detail"] == "CompileTimeAssertionFailure: too wide"
        assert compiled(BLOCK=0, offset=0)["outcome"] == "ok"
