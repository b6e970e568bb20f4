"""Pausing, reloading, the log and the metrics."""

import re
import signal
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from support.daemon import Daemon
from support.scenes import failure, records, settings, shell, winner
from support.stand_in_driver import StandIn, needs_stand_in, uuid_of


def metrics(daemon: Daemon) -> dict[str, float]:
    lines = daemon.cli.run("status", "--format", "prometheus").stdout.splitlines()
    samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
    return {series: float(value) for series, _, value in samples}


def test_a_paused_daemon_stays_holds_jobs_and_says_so(make_daemon: Callable[..., Daemon]) -> None:
    daemon = make_daemon("--idle-seconds", 0.5)
    assert daemon.cli.run("pause").stdout == "paused the daemon\n"
    time.sleep(2.2)
    with daemon.connect() as rpc:
        call = rpc.send("tune", **shell(range(3), "[ $ID != 1 ] || kill -SEGV $$"), watch=True)
        notice = rpc.receive()["params"]
        assert (notice["phase"], notice["waiting"]["for"]) == ("queued", "resume")
        assert "an operator has paused" in daemon.cli.run("status").stdout
        waiting = metrics(daemon)
        assert waiting["isotune_paused"] == 1 and waiting["isotune_longest_queued_seconds"] > 0
        daemon.cli.run("resume")
        answer = rpc.result(call)
        after = {re.sub(r'name=.*"host",?|{}', "", k): v for k, v in metrics(daemon).items()}
    assert winner(answer) == 0
    assert after["isotune_device_jobs_total{}"] == 1
    assert after["isotune_device_slot_seconds_total{}"] > 0
    assert (
        after["isotune_device_queue_seconds_total{}"] >= waiting["isotune_longest_queued_seconds"]
    )
    assert after['isotune_device_candidates_total{outcome="ok"}'] == 2
    assert after['isotune_device_candidates_total{outcome="crash"}'] == 1
    end = rf"k {answer['job']}: uid \d+, [\d.]+ s in all, [\d.]+ s queued, [\d.]+ s in a slot: done"
    assert re.search(end, daemon.log)
    assert re.search(r"uid \d+ paused the daemon", daemon.log)


@needs_stand_in
def test_a_paused_gpu_is_left_alone(make_daemon: Callable[..., Daemon]) -> None:
    with StandIn(devices=[{}, {}]) as driver:
        daemon = make_daemon(env=driver.env)
        assert daemon.cli.run("pause", 0).stdout == f"paused {uuid_of(0)}\n"
        for name in ("2", "GPU-", "0,1"):
            assert "names no single GPU of the 2" in daemon.cli.run("pause", name, status=2).stderr
        request = shell(range(6), gpu=True)
        daemon.call("tune", **request)
        assert {each["device"] for each in records(daemon, request).values()} == {uuid_of(1)}
        assert f"still paused: {uuid_of(0)}" in daemon.cli.run("resume").stdout
        assert daemon.cli.json("resume", uuid_of(0))["paused_gpus"] == []


def test_settings_are_reloaded_whole_or_not_at_all(
    make_daemon: Callable[..., Daemon], tmp_path: Path
) -> None:
    flag, path = settings(tmp_path)
    daemon = make_daemon(flag, path)
    daemon.call("tune", **shell([1], build=["sleep", "600"]), detach=True)
    path.write_text("max_run_seconds = 5\nstore_size = 1G\n")
    assert daemon.cli.json("reload")["changed"] == ["max_run_seconds", "store_size"]
    assert "max_run_seconds" in str(failure(daemon, shell([2]), -32602))

    path.write_text("store_size = 2G\nactive_jobs = none\n")
    assert f"{path}: line 2: active_jobs" in daemon.cli.run("reload", status=2).stderr
    assert daemon.call("status")["store"]["max_bytes"] == 1 << 30

    path.write_text("")
    daemon.cli.run("reload")
    assert daemon.call("status")["store"]["max_bytes"] == 4 << 30
    assert len(daemon.call("status")["jobs"]) == 1


def test_a_daemon_stops_when_its_terminal_hangs_up(make_daemon: Callable[..., Daemon]) -> None:
    daemon = make_daemon(start=False)
    daemon.start(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    assert daemon.kill(signal.SIGHUP) == 0 and not daemon.socket.exists()


def test_a_backup_of_a_running_daemon_s_store_answers(make_daemon: Callable[..., Daemon]) -> None:
    first, second = make_daemon(), make_daemon(start=False)
    first.call("tune", **shell(range(2)))
    second.state.mkdir(exist_ok=True)
    with (
        closing(sqlite3.connect(first.state / "results.db")) as source,
        closing(sqlite3.connect(second.state / "results.db")) as copy,
    ):
        source.backup(copy)
    assert second.start().call("tune", **shell(range(2)))["cached"]
