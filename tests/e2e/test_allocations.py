"""A client under Slurm or in a container tunes with a daemon of its own, and keeps its results."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from e2e.test_versions import JOB, KERNEL
from support.cli import Cli
from support.daemon import Daemon
from support.jobs import write_job
from support.programs import BUILD, ISOTUNE
from support.rpc import Rpc
from support.stand_in_driver import StandIn, needs_stand_in

PYTHON_STATUS = "import isotune, json; print(json.dumps(isotune.Client().status()))"


def task(job: int, step: int = 0) -> dict[str, str]:
    return {"SLURM_JOB_ID": str(job), "SLURM_STEP_ID": str(step)}


@pytest.fixture
def status(cli: Cli) -> Iterator[Callable[..., Any]]:
    """status(variables) starts that allocation's daemon if need be, and stops it afterwards."""
    cli.environment["PYTHONPATH"] = str(BUILD / "share/isotune/python")
    used = []

    def ask(variables: dict[str, str]) -> Any:
        used.append(variables)
        cli.run("list", env=variables)
        return cli.json("status", env=variables)

    yield ask
    for variables in used:
        cli.run("stop", env=variables, status=None)


def test_each_allocation_has_a_daemon_and_a_state(cli: Cli, status: Callable[..., Any]) -> None:
    allocations = [task(1), task(2), task(2, step=1), {"APPTAINER_CONTAINER": "/a.sif"}, {}]
    found = [status(each) for each in allocations]
    first = cli.environment["ISOTUNE_STATE"]
    assert [each["state"] for each in found] == [
        first,
        *(f"{first}/concurrent/{number}" for number in range(2, 6)),
    ]
    for variables, daemon in zip(allocations, found, strict=True):
        assert status(variables)["pid"] == daemon["pid"]
        env = cli.environment | variables
        said = subprocess.check_output([sys.executable, "-c", PYTHON_STATUS], env=env)
        assert json.loads(said)["pid"] == daemon["pid"]


def test_allocations_that_overlap_find_one_anothers_results_and_stop_no_daemon(
    cli: Cli, status: Callable[..., Any], tmp_path: Path
) -> None:
    job, first = write_job(tmp_path), status(task(1))
    assert not cli.json("tune", job, env=task(1))["cached"]
    # All but one of these connect while the copy may still be under way.
    builds = [cli.start("tune", job, "--json", env=task(2)) for _ in range(4)]
    said = [each.communicate() for each in builds]
    assert status(task(2))["state"] == f"{first['state']}/concurrent/2"
    assert all(json.loads(out)["cached"] for out, _ in said)
    assert "with a copy of 1 job" in "".join(err for _, err in said)

    job.write_text(json.dumps(json.loads(job.read_text()) | {"name": "later"}))
    later = cli.json("tune", job, env=task(2))
    assert cli.json("best", job, env=task(1))["best"] == later["best"]
    cli.run("stop", env=task(2))
    assert cli.json("tune", job, env=task(1))["cached"]
    assert not Path(first["state"], "concurrent/2/results.db").exists()
    assert status(task(1))["pid"] == first["pid"]


def test_a_job_of_many_pages_is_copied_and_merged_whole(
    cli: Cli, status: Callable[..., Any], daemon: Daemon, tmp_path: Path
) -> None:
    daemon.cli.run("tune", write_job(tmp_path))
    job, candidate, *_ = daemon.call("export")["records"]
    many = [candidate | {"record": candidate["record"] | {"config": {"N": n}}} for n in range(2500)]
    status(task(1))
    with Rpc(status(task(2))["socket"]) as second:
        for start in range(0, len(many), 500):
            second.call("import", records=[job, *many[start : start + 500]])
    for number in (3, 1):
        status(task(number))
        assert (
            len(cli.json("results", job["about"]["name"], env=task(number))["candidates"]) == 2500
        )
        for other in (2, 3):
            cli.run("stop", env=task(other), status=None)


def test_a_store_that_cannot_be_merged_is_kept(cli: Cli, status: Callable[..., Any]) -> None:
    first, second = (Path(status(task(number))["state"]) for number in (1, 2))
    cli.run("stop", env=task(2))
    (second / "results.db").write_text("damaged" * 100)
    status(task(1))
    assert (second / "results.db").read_text() == "damaged" * 100
    assert f"cannot merge the results of {second}" in (first / "daemon.log").read_text()


def test_an_allocation_has_the_results_of_the_system_service(
    cli: Cli, status: Callable[..., Any], daemon: Daemon, tmp_path: Path
) -> None:
    cli.environment["ISOTUNE_SYSTEM_SOCKET"] = str(daemon.socket)
    job = write_job(tmp_path)
    stored = cli.json("tune", job)
    status(task(1))
    daemon.kill()
    again = cli.json("tune", job, env=task(1))
    assert again["cached"] and again["best"] == stored["best"]


@needs_stand_in
def test_an_allocation_with_no_gpu_gets_stored_winners_but_tunes_nothing_outside(
    cli: Cli, status: Callable[..., Any], make_daemon: Callable[..., Daemon], tmp_path: Path
) -> None:
    with StandIn() as driver:
        cli.environment["ISOTUNE_SYSTEM_SOCKET"] = str(make_daemon(env=driver.env).socket)
        job, hidden = write_job(tmp_path, JOB, KERNEL), {**task(1), "CUDA_VISIBLE_DEVICES": ""}
        status(task(1))
        assert "no GPU" in cli.run("tune", job, env=hidden, status=1).stderr
        assert driver.events("launch") == []
        stored = cli.json("tune", job)
        for command in ("tune", "best", "results"):
            assert cli.json(command, job, env=task(1))["job"] == stored["job"]


def test_the_system_service_serves_an_allocation_only_if_it_is_named(
    cli: Cli, status: Callable[..., Any], daemon: Daemon
) -> None:
    cli.environment["ISOTUNE_SYSTEM_SOCKET"] = str(daemon.socket)
    assert status(task(1))["pid"] != daemon.pid
    assert cli.json("status")["pid"] == daemon.pid
    assert cli.json("status", "--socket", daemon.socket, env=task(1))["pid"] == daemon.pid


@pytest.mark.parametrize("has_record", [True, False])
def test_a_container_that_shares_the_hosts_folders_has_its_own_daemon(
    cli: Cli, status: Callable[..., Any], daemon: Daemon, has_record: bool
) -> None:
    container = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.call([*container, "true"]) != 0:
        pytest.skip("this user may not make a PID namespace")
    outside = status({})
    if not has_record:  # as when systemd or its user has started it
        Path(outside["state"], "allocation").unlink()
    script = '"$0" list >/dev/null && "$0" status --json && "$1" -c "$2" && "$0" stop >/dev/null'
    done = subprocess.run(
        [*container, "sh", "-c", script, ISOTUNE, sys.executable, PYTHON_STATUS],
        env=cli.environment | {"ISOTUNE_SYSTEM_SOCKET": str(daemon.socket)},
        capture_output=True,
        text=True,
    )
    states = [json.loads(line)["state"] for line in done.stdout.splitlines()]
    assert states == [f"{outside['state']}/concurrent/2"] * 2, done.stderr
    assert "another allocation's daemon is using" in done.stderr
