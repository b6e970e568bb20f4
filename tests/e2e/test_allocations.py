"""A client under Slurm or in a container uses only a daemon of its own allocation."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.daemon import Daemon
from support.jobs import write_job
from support.programs import BUILD, ISOTUNE, is_running, wait_until

PYTHON_STATUS = "import isotune, json; print(json.dumps(isotune.Client().status()))"


def task(job: int, step: int = 0, pid: int | None = None) -> dict[str, str]:
    numbers = {"JOB_ID": job, "STEP_ID": step, "TASK_PID": pid or os.getpid()}
    return {f"SLURM_{name}": str(number) for name, number in numbers.items()}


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


def test_a_later_job_finds_the_results_and_stops_a_daemon_that_was_left_behind(
    cli: Cli, status: Callable[..., Any], tmp_path: Path
) -> None:
    job = write_job(tmp_path)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        earlier = status(task(1, pid=process.pid))["pid"]
        assert not cli.json("tune", job, env=task(1, pid=process.pid))["cached"]
    assert status(task(2))["state"] == cli.environment["ISOTUNE_STATE"]
    assert cli.json("tune", job, env=task(2))["cached"]
    wait_until(lambda: not is_running(earlier), "the earlier daemon to leave")


def test_the_system_service_serves_an_allocation_only_if_it_is_named(
    cli: Cli, status: Callable[..., Any], daemon: Daemon
) -> None:
    cli.environment["ISOTUNE_SYSTEM_SOCKET"] = str(daemon.socket)
    assert status(task(1))["pid"] != daemon.pid
    assert cli.json("status")["pid"] == daemon.pid
    assert cli.json("status", "--socket", daemon.socket, env=task(1))["pid"] == daemon.pid


def test_a_container_that_shares_the_hosts_folders_has_its_own_daemon(
    cli: Cli, status: Callable[..., Any], daemon: Daemon
) -> None:
    container = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.call([*container, "true"]) != 0:
        pytest.skip("this user may not make a PID namespace")
    outside = status({})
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
