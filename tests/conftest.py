"""Fixtures for tests of the real programs, which are taken from $ISOTUNE_BUILD (or build/)."""

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pytest

from support.cli import Cli
from support.daemon import Daemon
from support.programs import assert_no_sanitizer_report, private_environment
from support.stand_in_driver import StandIn


@pytest.fixture
def short_path() -> Iterator[Path]:
    """A temporary folder whose path leaves room for a socket's name."""
    folder = Path(tempfile.mkdtemp(prefix="iso-", dir="/tmp"))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def driver() -> Iterator[StandIn]:
    """A stand-in driver with an empty script."""
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def make_daemon(short_path: Path, tmp_path: Path) -> Iterator[Callable[..., Daemon]]:
    """make_daemon(*arguments, env={}, start=True) gives a daemon with a state of its own."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def make(
            *arguments: object, env: Mapping[str, str] | None = None, start: bool = True
        ) -> Daemon:
            daemon = Daemon(short_path / f"d{next(numbers)}", tmp_path, *arguments, env=env)
            stack.callback(daemon.close)
            return daemon.start() if start else daemon

        yield make


@pytest.fixture
def daemon(make_daemon: Callable[..., Daemon]) -> Daemon:
    """A running daemon. `daemon.cli` runs isotune against it, in tmp_path."""
    return make_daemon()


@pytest.fixture
def cli(short_path: Path, tmp_path: Path) -> Iterator[Cli]:
    """isotune in tmp_path with no socket named. A daemon that it starts is stopped afterwards."""
    state = short_path / "state"
    runner = Cli({**private_environment(short_path), "ISOTUNE_STATE": str(state)}, tmp_path)
    yield runner
    runner.close()
    log = state / "daemon.log"
    if log.exists():
        runner.run("stop", status=None)
        assert_no_sanitizer_report(log.read_text(errors="replace"))
