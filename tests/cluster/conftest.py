"""Fixtures for `make test-cluster`."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.cli import Cli
from support.programs import ISOTUNE, private_environment

from .servers import Cluster


@pytest.fixture(scope="session")
def cluster():
    if "ISOTUNE_TEST_CLUSTER" not in os.environ:
        pytest.skip("scripts/test-cluster makes the private network that these servers need")
    folder = Path(tempfile.mkdtemp(prefix="iso-", dir="/tmp"))
    path = f"{ISOTUNE.parent}:{os.environ['PATH']}"
    servers = Cluster(folder, private_environment(folder) | {"PATH": path})
    try:
        servers.start_sshd()
        servers.start_slurm()
        yield servers
    finally:
        servers.close()
        for log in folder.glob("*.log"):
            print(f"== {log.name}\n{log.read_text(errors='replace')[-3000:]}")
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def login(cluster, tmp_path):
    """isotune on the login node, which must never need a daemon."""
    runner = Cli(cluster.environment, tmp_path)
    yield runner
    runner.close()
    assert not list(cluster.local.iterdir())
