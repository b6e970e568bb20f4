"""The GPU side of python jobs without a GPU, on a pretend driver."""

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
