"""The state folder, or the store in it, is taken away under a running daemon."""

import contextlib
import shutil
import signal
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.programs import wait_until
from support.scenes import failure, outcomes, shell, winner

FIRST, SECOND, OTHER = (shell([n, n + 1], name=f"job{n}") for n in (1, 3, 5))


def state_check(daemon: Daemon) -> dict[str, str]:
    checks = daemon.cli.json("doctor", status=None)["checks"]
    return next(check for check in checks if check["name"] == "state")


def remove(state: Path, what: str) -> None:
    if what == "folder":
        shutil.rmtree(state)
    elif what == "moved":
        state.rename(state.with_name("moved"))
    else:
        for path in state.glob(what):
            path.unlink()


def while_stopped(daemon: Daemon) -> contextlib.AbstractContextManager[object]:
    """So that it finds a change whole."""
    assert daemon.process
    stack = contextlib.ExitStack()
    daemon.process.send_signal(signal.SIGSTOP)
    stack.callback(daemon.process.send_signal, signal.SIGCONT)
    return stack


@pytest.mark.parametrize("what", ["folder", "moved", "results.db", "results.db-wal", "*.db*"])
def test_nothing_that_was_answered_is_lost(daemon, what):
    daemon.call("tune", **FIRST)
    with while_stopped(daemon):
        remove(daemon.state, what)
    daemon.call("tune", **SECOND)
    daemon.restart(signal.SIGKILL)
    assert [winner(daemon.call("best", **job)) for job in (FIRST, SECOND)] == [1, 3]
    assert not list(daemon.state.glob("results.db.*"))


def test_an_idle_daemon_notices_and_keeps_its_folder_locked(daemon, make_daemon):
    daemon.call("tune", **FIRST)
    before = daemon.call("status")["store"]["bytes"]
    with while_stopped(daemon):
        shutil.rmtree(daemon.state)
    wait_until(lambda: "was deleted under the daemon" in daemon.log, "a warning")
    assert daemon.call("status")["store"]["bytes"] < before
    assert state_check(daemon)["status"] == "warning"
    second = make_daemon(start=False)
    second.state = daemon.state
    with pytest.raises(AssertionError, match="already using the state folder"):
        second.start()


@pytest.mark.parametrize("what", [".", "results.db"])
def test_a_store_that_took_its_place_is_kept_too(daemon, make_daemon, what):
    other = make_daemon()
    other.call("tune", **OTHER)
    other.stop()
    daemon.call("tune", **FIRST)
    with while_stopped(daemon):
        if what == ".":
            shutil.rmtree(daemon.state)
        (other.state / what).rename(daemon.state / what)
    assert "replaced" in daemon.call("status")["store"]["notice"]
    daemon.restart(signal.SIGKILL)
    assert winner(daemon.call("best", **FIRST)) == 1
    (found,) = daemon.state.glob("results.db.found-*")
    other.state.mkdir(exist_ok=True)
    found.rename(other.state / "results.db")
    assert outcomes(other.start(), OTHER) == {5: "ok", 6: "ok"}


def test_it_leaves_its_results_and_stops_if_another_daemon_was_quicker(daemon, make_daemon):
    daemon.call("tune", **FIRST)
    second = make_daemon(start=False)
    second.state = daemon.state
    with while_stopped(daemon):
        shutil.rmtree(daemon.state)
        second.start().call("tune", **OTHER)
    assert daemon.process.wait(30) == 0
    second.restart(signal.SIGKILL)
    assert winner(second.call("best", **OTHER)) == 5
    second.stop()
    (saved,) = daemon.state.glob("results.db.saved-*")
    saved.rename(daemon.state / "results.db")
    assert winner(daemon.start().call("best", **FIRST)) == 1


def test_if_it_cannot_write_the_store_back_it_says_so_and_still_exports(daemon, tmp_path):
    daemon.call("tune", **FIRST)
    with while_stopped(daemon):
        shutil.rmtree(daemon.state)
        daemon.state.touch()
    assert str(daemon.state) in failure(daemon, SECOND, 1).message
    assert state_check(daemon)["status"] == "problem"
    assert '"job1"' in daemon.cli.run("export").stdout
    daemon.state.unlink()
    daemon.restart()
    assert winner(daemon.call("best", **FIRST)) == 1


def test_with_a_rescue_folder_the_next_start_has_the_results(make_daemon, tmp_path):
    (rescue := tmp_path / "rescue").mkdir()
    daemon = make_daemon(env={"ISOTUNE_RESCUE_DIR": str(rescue)})
    daemon.call("tune", **FIRST)
    with while_stopped(daemon):
        shutil.rmtree(daemon.state)
        daemon.state.touch()
    assert daemon.process.wait(30) == 0
    daemon.state.unlink()
    assert winner(daemon.start().call("best", **FIRST)) == 1
    assert not list(rescue.iterdir())
