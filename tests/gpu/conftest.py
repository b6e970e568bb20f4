"""Tests on a real GPU. Most share one daemon, so a job that two of them need is tuned once."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from gpu.card import query
from gpu.tuning import SMALL
from support.daemon import Daemon, cold_daemon


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "long: takes minutes; leave out with -m 'not long'")
    config.addinivalue_line("markers", "quick: one of the few that `make test-gpu-quick` runs")
    config.addinivalue_line("markers", "hopper: needs compute capability 9.0")


def pytest_runtest_setup(item: pytest.Item) -> None:
    capabilities = set(query("compute_cap"))
    if not capabilities:
        pytest.skip("no GPU: nvidia-smi is missing or lists none")
    if item.get_closest_marker("hopper") and capabilities != {"9.0"}:
        pytest.skip("needs a Hopper GPU")


@pytest.fixture(scope="session")
def shared_daemon() -> Iterator[Daemon]:
    with cold_daemon() as daemon:
        yield daemon


@pytest.fixture
def service(shared_daemon: Daemon) -> Iterator[Daemon]:
    """The shared daemon. What it logs during a test is shown if that test fails."""
    if shared_daemon.process is None or shared_daemon.process.poll() is not None:
        shared_daemon.start()
    logged = len(shared_daemon.log)
    yield shared_daemon
    shared_daemon.cli.close()
    print(shared_daemon.log[logged:][-4000:])


@pytest.fixture
def stranger(tmp_path: Path) -> Iterator[subprocess.Popen[str]]:
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    program = tmp_path / "stranger"
    subprocess.run(["nvcc", "-arch=native", "-o", program, SMALL / "stranger.cu"], check=True)
    with subprocess.Popen([program], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout and process.stdout.readline() == "busy\n"
            yield process
        finally:
            process.kill()
