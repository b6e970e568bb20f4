"""The GPU side of python jobs without a GPU, on a pretend driver."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.programs import ROOT
from support.python_link import serving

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
EVALUATES = """
    import ctypes
    driver = ctypes.CDLL("libcuda.so.1")
    class OnGpu:
        __cuda_array_interface__ = {}
    def make(config):
        return lambda x=OnGpu(): eval(config["body"])
"""


def build_driver(folder: Path, *options: str) -> Path:
    source = ROOT / "tests" / "support" / "python_driver.c"
    options += ("-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
    subprocess.run(["cc", *options, "-o", folder / "libcuda.so.1", source], check=True)
    return folder


@pytest.fixture(scope="module")
def driver(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_driver(tmp_path_factory.mktemp("driver"))


def test_faults_are_filed_by_the_drivers_code(tmp_path: Path, driver: Path) -> None:
    with serving(tmp_path, LAUNCHES, driver=driver) as server:
        for raises in (False, True):
            result = server.run(fault=716, raises=raises)
            assert result["outcome"] == "misaligned_address"
            assert result["detail"] == "CUDA_ERROR_MISALIGNED_ADDRESS"
        assert server.run(fault=700)["outcome"] == "illegal_address"
        assert server.run(fault=710)["outcome"] == "device_assert"
        assert server.run(fault=714)["outcome"] == "launch_failure"
        assert server.run(fault=719)["outcome"] == "launch_failure"
        assert server.run(fault=214)["kind"] == "machine"
        assert server.run(raises=True)["outcome"] == "crash"


def test_neither_the_flush_nor_python_is_timed(tmp_path: Path, driver: Path) -> None:
    with serving(tmp_path, LAUNCHES, driver=driver) as server:
        assert server.prepare()["warnings"] == []
        assert set(server.run("careful")["samples_ms"]) == {0.25}
        assert "waits for the GPU" in server.prepare(waits=True)["warnings"][0]
        assert "the host's clock" in server.prepare(on_gpu=False)["warnings"][0]


def test_an_import_that_uses_the_gpu_moves_into_each_child(tmp_path: Path, driver: Path) -> None:
    with serving(tmp_path, LAUNCHES + "    assert driver.cuInit(0) == 0", driver=driver) as server:
        (warning,) = server.prepare()["warnings"]
        assert warning.startswith("importing job.py uses the GPU")
        assert set(server.run()["samples_ms"]) == {0.25}


def test_an_import_that_fails_after_using_the_gpu_is_named(tmp_path: Path, driver: Path) -> None:
    with serving(tmp_path, LAUNCHES + "    driver.cuInit(0) / 0", driver=driver) as server:
        answer = server.prepare()
    assert answer["kind"] == "job"
    assert answer["message"].startswith("job.py:16: the import failed: ZeroDivisionError")


def test_no_stream_and_no_cache_hint_escapes_the_timer(tmp_path: Path, driver: Path) -> None:
    with serving(tmp_path, EVALUATES, driver=driver) as server:
        for launch in ("pretend_side_launch", "pretend_persisting_launch"):
            assert set(server.run(body=f"driver.{launch}(250)")["samples_ms"]) == {0.25}


def test_a_checked_call_finds_poison_in_shared_memory(tmp_path: Path, driver: Path) -> None:
    with serving(tmp_path, EVALUATES, driver=driver) as server:
        server.prepare(body="7")
        detail = server.run(body="driver.pretend_shared_exchange(7)")["detail"]
        assert detail.startswith("result is -1, expected 7")


def test_a_disturbed_round_is_suspect(tmp_path: Path, driver: Path) -> None:
    def suspect(mode: str, cycles: int, gaps: int) -> str:
        return server.run(mode, body=f"driver.pretend_disturbance({cycles}, {gaps})").get("suspect")

    with serving(tmp_path, EVALUATES, driver=driver) as server:
        assert suspect("careful", 4_000_000, 1) is suspect("quick", 5_000_000, 2) is None
        assert suspect("careful", 5_000_000, 2) == "another program used the GPU"
        assert suspect("careful", 3_000_000, 0).startswith("the GPU's clock dropped below 75%")


def test_what_an_old_driver_cannot_do_is_said(tmp_path: Path) -> None:
    with serving(tmp_path, LAUNCHES, driver=build_driver(tmp_path, "-DOLD_DRIVER")) as server:
        no_kernels, one_stream = server.prepare()["warnings"]
        assert "cannot compile PTX" in no_kernels and "cannot time every stream" in one_stream
        assert set(server.run("careful")["samples_ms"]) == {0.25}


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs the CUDA toolkit")
def test_the_workers_kernels_assemble(tmp_path: Path) -> None:
    source = (ROOT / "worker" / "python" / "_worker" / "gpu_kernels.py").read_text()
    (tmp_path / "own.ptx").write_text(source.split('PTX = b"""')[1].split('"""')[0])
    subprocess.run(["ptxas", "-arch=sm_90", "own.ptx", "-o", "own.cubin"], cwd=tmp_path, check=True)
    assert b"poison_shared" in (tmp_path / "own.cubin").read_bytes()
