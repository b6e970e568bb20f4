"""Tests against the real torch, Triton and Helion. Without a GPU, Triton's interpreter runs."""

import os
import subprocess
import sys
import textwrap
import warnings

import pytest
import torch

from support.daemon import cold_daemon
from support.programs import BUILD

PACKAGE = BUILD / "share" / "isotune" / "python"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

sys.path.insert(0, str(PACKAGE))
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "no_gpu: needs a machine without one")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Each worker has a daemon of its own, and those would spoil one another's times on a GPU."""
    return min(len(os.sched_getaffinity(0)), 8) if DEVICE == "cpu" else 0


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu" if DEVICE == "cpu" else "no_gpu"):
        pytest.skip(f"not for the device {DEVICE}")


@pytest.fixture(scope="session", autouse=True)
def service():
    """The daemon of this process and of the programs that it runs."""
    with cold_daemon() as daemon, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ISOTUNE_SOCKET", str(daemon.socket))
        patch.setenv("TRITON_CACHE_DIR", str(daemon.folder.parent / "triton"))
        patch.setenv("PYTHONPATH", os.pathsep.join([str(PACKAGE), os.getenv("PYTHONPATH", "")]))
        yield daemon


@pytest.fixture
def device():
    return DEVICE


@pytest.fixture(autouse=True)
def no_unexpected_warning():
    import isotune

    with warnings.catch_warnings():
        warnings.simplefilter("error", isotune.TuningWarning)
        # The one depends on the machine's load, and the other on a test's choice of constants.
        warnings.filterwarnings("ignore", ".*(timings are suspect|second set of inputs was left)")
        yield


@pytest.fixture
def tried(service):
    """tried(NAME) gives the candidates of the newest job of that name."""
    return lambda name: service.call("results", name=name)["candidates"]


@pytest.fixture
def python(tmp_path):
    """python(*WORDS, files={...}) runs an interpreter in a folder with those files."""

    def run(*words, files=None, status=0, **variables):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text).replace("@DEVICE@", DEVICE))
        done = subprocess.run(
            [sys.executable, *words],
            cwd=tmp_path,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    return run
