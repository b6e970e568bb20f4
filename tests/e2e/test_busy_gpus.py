"""GPUs that other programs use, as the stand-in NVML reports them."""

import json
from collections.abc import Callable
from pathlib import Path

from support.daemon import Daemon
from support.programs import wait_until
from support.scenes import cuda, records, shell, wait_for_rest, winner
from support.stand_in_driver import StandIn, needs_stand_in, uuid_of

pytestmark = needs_stand_in


def test_the_free_one_of_two_gpus_is_used(make_daemon: Callable[..., Daemon]) -> None:
    with StandIn(devices=[{"utilisation": 98}, {"utilisation": 0}], nvml_start_ms=400) as driver:
        daemon = make_daemon(env=driver.env)
        daemon.call("tune", **cuda(range(1, 5)))
        assert {each["device"] for each in driver.events("launch")} == {1}
        wait_for_rest(daemon)
        request = shell(range(4), gpu=True)  # whose first run comes before the first reading could
        daemon.call("tune", **request)
        assert {each["device"] for each in records(daemon, request).values()} == {uuid_of(1)}


def test_a_job_waits_for_an_idle_gpu_and_says_why(
    make_daemon: Callable[..., Daemon], tmp_path: Path
) -> None:
    request = shell(range(2), gpu=True)
    (tmp_path / "job.json").write_text(json.dumps(request["job"]))
    (tmp_path / "run.sh").write_text(request["files"]["run.sh"])
    with StandIn(utilisation=98) as driver:
        daemon = make_daemon(env=driver.env)
        client = daemon.cli.start("tune", tmp_path / "job.json", "--wait", 600, "--json")
        assert client.stderr
        told = next(line for line in client.stderr if "waiting" in line)
        assert "for an idle GPU: another program keeps it 98% busy" in told
        status = daemon.call("status")
        assert status["jobs"][0]["tried"] == 0
        assert status["jobs"][0]["waiting"]["device"] == uuid_of(0)
        assert status["devices"][0]["used_by_others"]
        driver.update(utilisation=0)
        answer = json.loads(client.communicate()[0])
        assert winner(answer) == 0 and not answer["warnings"]
        assert daemon.call("tune", **request)["cached"]


def test_another_daemon_s_runs_are_not_waited_for(make_daemon: Callable[..., Daemon]) -> None:
    with StandIn(utilisation=98) as driver:
        first = make_daemon(env=driver.env)
        locks = {"ISOTUNE_LOCK_DIR": first.environment["ISOTUNE_LOCK_DIR"]}
        second = make_daemon(env={**driver.env, **locks})
        first.call("tune", **shell(range(9999), "sleep 0.02", gpu=True), detach=True)
        wait_until(lambda: first.call("status")["candidates"], "the first daemon's runs")
        answer = second.call("tune", **shell([0], gpu=True, timeouts={"wait_seconds": 20}))
        assert not answer["warnings"]


def test_a_gpu_without_the_figure_is_not_waited_for(make_daemon: Callable[..., Daemon]) -> None:
    with StandIn() as driver:
        daemon = make_daemon(env=driver.env)
        daemon.call("tune", **shell([0], gpu=True, timeouts={"wait_seconds": 3600}))
        assert "other programs' load cannot be seen: NVML gives error 3" in daemon.log
