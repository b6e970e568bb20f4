"""Finding, starting and losing the daemon, here and through --via."""

import json
import os
import shlex
import signal
import socket
import threading
from pathlib import Path

import pytest

from support.jobs import scale_job, write_job
from support.programs import ISOTUNE, is_running, wait_until
from support.scenes import settings, shell


def long_job(folder, count):
    parameters = {"WORK": f"range(1, {count + 1})"}
    return write_job(folder, scale_job(parameters=parameters, budget={"candidates": count}))


def wait_for_candidates(daemon, count=2):
    wait_until(
        lambda: any(job.get("tried", 0) >= count for job in daemon.call("status")["jobs"]),
        "the first candidates",
    )


def test_sixteen_clients_start_one_daemon_that_holds_nothing_of_theirs(cli, tmp_path):
    job = write_job(tmp_path)
    reading, writing = os.pipe()
    settings = {"pass_fds": [writing], "env": {"CUDA_VISIBLE_DEVICES": "3"}}
    clients = [cli.start("tune", job, "--json", **settings) for _ in range(16)]
    os.close(writing)
    answers = [json.loads(client.communicate(timeout=180)[0]) for client in clients]
    assert [client.returncode for client in clients] == [0] * 16, answers
    assert len({answer["job"] for answer in answers}) == 1
    with open(reading, "rb") as pipe:
        os.set_blocking(reading, False)
        assert pipe.read() == b""
    status = cli.json("status")
    assert status["candidates"]["ok"] == 3 and os.getsid(status["pid"]) == status["pid"]
    assert b"CUDA_VISIBLE_DEVICES" not in Path(f"/proc/{status['pid']}/environ").read_bytes()
    cli.run("stop")
    assert not is_running(status["pid"])
    assert cli.json("tune", job)["cached"]


def test_a_daemon_belongs_to_its_state(cli, short_path):
    pid = cli.json("status")["pid"]
    (short_path / "cron").mkdir(mode=0o700)
    assert cli.json("status", env={"XDG_RUNTIME_DIR": str(short_path / "cron")})["pid"] == pid
    other = {"ISOTUNE_STATE": str(short_path / "other")}
    try:
        assert cli.json("status", env=other)["pid"] != pid
    finally:
        cli.run("stop", env=other)
    assert is_running(pid)


def test_stop_and_a_named_socket_start_nothing(cli, short_path):
    assert "no daemon" in cli.run("stop").stdout
    assert "absent" in cli.run("--socket", short_path / "absent", "status", status=1).stderr
    assert not (short_path / "state").exists()


def test_a_daemon_that_cannot_start_says_why(cli, daemon):
    run = cli.run("status", env={"ISOTUNE_STATE": str(daemon.state)}, status=1)
    said = (daemon.state / "daemon.log").read_text().splitlines()[-1]
    assert "did not start" in run.stderr and said in run.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_waiting_client_outlasts_a_restart(daemon, tmp_path, number):
    job = long_job(tmp_path, 24)
    client = daemon.cli.start("tune", job, "--json", "--force")
    wait_for_candidates(daemon, 4)
    before = daemon.cli.json("results", job)["candidates"]
    daemon.restart(number)
    out, err = client.communicate(timeout=180)
    assert client.returncode == 0 and json.loads(out)["counts"] == {"ok": 24}, err
    after = daemon.cli.json("results", job)["candidates"]
    assert {each["pid"] for each in before} <= {each["pid"] for each in after}


@pytest.mark.parametrize("in_front", ["another job", "the same job"])
def test_force_outlasts_a_restart_that_comes_before_its_turn(make_daemon, tmp_path, in_front):
    daemon = make_daemon(*settings(tmp_path, active_jobs=1))
    request = shell(range(4), f"while [ -e {tmp_path}/shut ]; do sleep 0.02; done")
    job = write_job(tmp_path, request["job"], files=request["files"])
    daemon.cli.run("tune", job, "--candidates", 2)
    before = {each["pid"] for each in daemon.cli.json("results", job)["candidates"]}
    (tmp_path / "shut").touch()
    if in_front == "another job":
        request["job"]["name"] = "other"
    with daemon.connect() as blocker:
        blocker.send("tune", **request)
        wait_until(lambda: daemon.call("status")["workers"], "the job in front")
        client = daemon.cli.start("tune", job, "--force", "--candidates", 2)
        wait_until(
            lambda: sum(each["clients"] for each in daemon.call("status")["jobs"]) == 2,
            "the forcing client",
        )
        daemon.call("ping")  # a further turn of the loop, in which progress is sent
        daemon.kill()
    (tmp_path / "shut").unlink()
    daemon.start()
    assert client.wait(timeout=180) == 0
    after = {each["pid"] for each in daemon.cli.json("results", job)["candidates"]}
    assert len(after) == 2 and not after & before


def test_a_daemon_that_stays_away_or_silent_is_an_error(daemon, tmp_path):
    brief = {"ISOTUNE_PATIENCE_SECONDS": "1"}
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert "has not answered" in daemon.cli.run("status", env=brief, status=1).stderr
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    client = daemon.cli.start(
        "tune", long_job(tmp_path, 500), env={"ISOTUNE_PATIENCE_SECONDS": "4"}
    )
    wait_for_candidates(daemon)
    daemon.kill()
    assert "cannot reach a daemon" in client.communicate(timeout=60)[1] and client.returncode == 1


@pytest.mark.parametrize("far", [False, True])
def test_ctrl_c_exits_130_and_ends_the_job(daemon, tmp_path, far):
    via = ["--via", "env", "--remote-program", ISOTUNE] if far else []
    client = daemon.cli.start("tune", long_job(tmp_path, 500), "--json", *via)
    wait_for_candidates(daemon)
    client.send_signal(signal.SIGINT)
    assert json.loads(client.communicate(timeout=60)[0])["error"]["code"] == 130
    assert client.returncode == 130
    wait_until(lambda: not daemon.call("status")["jobs"], "the job to end")


@pytest.fixture
def refusing_service(cli):
    """Listens where the system service would, has nothing stored, and runs nothing."""

    def serve():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection, connection.makefile() as lines:
                for request in map(json.loads, lines):
                    reply = {"error": {"code": 6, "message": "not for you"}}
                    if request["method"] in ("best", "results"):
                        reply = {"error": {"code": 4, "message": "nothing is stored"}}
                    if request["method"] == "ping":
                        reply = {"result": {"protocol": 1}}
                    connection.sendall(json.dumps({"id": request["id"], **reply}).encode() + b"\n")

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(cli.environment["ISOTUNE_SYSTEM_SOCKET"])
        listener.listen()
        threading.Thread(target=serve, daemon=True).start()
        yield cli.environment["ISOTUNE_SYSTEM_SOCKET"]
        listener.shutdown(socket.SHUT_RDWR)


def test_host_code_that_the_service_denies_runs_in_the_own_daemon(cli, refusing_service, tmp_path):
    job = write_job(tmp_path)
    assert "not for you" in cli.run("tune", job, "--socket", refusing_service, status=1).stderr
    assert cli.json("tune", job)["best"]["config"] == {"WORK": 1}
    assert cli.json("best", job)["cached"] and cli.json("results", "scale")["tried"] == 3
    assert cli.json("tune", job, "--via", "env", "--remote-program", ISOTUNE)["cached"]
    assert len(cli.json("list", "--user")["jobs"]) == 1
    assert cli.json("stop")["stopped"]


def test_via_runs_with_the_far_side_s_environment(cli, daemon, tmp_path):
    command = ["sh", "-c", 'test "$CPATH" = "/far side" && echo \'{"time_ms": 1}\'']
    job = {"name": "far", "language": "command", "gpu": False, "command": command}
    path = write_job(tmp_path, {**job, "parameters": {"A": [1]}})
    via = shlex.join(["env", f"ISOTUNE_SOCKET={daemon.socket}", "CPATH=/far side"])
    near = {"ISOTUNE_REMOTE": str(ISOTUNE), "CPATH": "/near"}
    assert cli.json("tune", path, "--via", via, env=near)["counts"] == {"ok": 1}
    assert daemon.cli.json("best", "far")["best"]["config"] == {"A": 1}


def test_via_may_be_a_script_without_a_shebang(daemon, tmp_path):
    script = tmp_path / "far side"
    script.write_text('exec "$@"\n')
    script.chmod(0o755)
    daemon.cli.run("status", "--via", shlex.quote(str(script)), "--remote-program", ISOTUNE)


def test_a_lost_via_connection_is_a_clear_error(daemon, tmp_path):
    for via, message in (
        ("false", "exited with status 1"),
        ("no-such-program-here", "cannot run"),
        ("sh -c 'echo Welcome; exec cat >/dev/null'", "not isotune's protocol"),
    ):
        assert message in daemon.cli.run("status", "--via", via, status=1).stderr
    client = daemon.cli.start(
        "tune", long_job(tmp_path, 500), "--via", "env", "--remote-program", ISOTUNE
    )
    wait_for_candidates(daemon)
    daemon.kill()
    assert "lost the connection through 'env'" in client.communicate(timeout=60)[1]
    assert client.returncode == 1


def test_a_daemon_of_an_earlier_release_is_not_taken_for_this_one(cli, daemon, tmp_path):
    job = write_job(tmp_path)
    assert "earlier release" not in daemon.cli.run("tune", job).stderr
    earlier = tmp_path / "earlier"
    earlier.write_text(f"""#!/bin/sh
    ISOTUNE_SOCKET={daemon.socket} {ISOTUNE} stdio | sed -u 's/"method":2/"unknown":2/'""")
    earlier.chmod(0o755)
    via = ["--via", "env", "--remote-program", earlier]
    assert "earlier release, with weaker checks" in cli.run("best", job, *via).stderr
    assert "--at needs a daemon" in cli.run("verify", job, "--at", "N=7", *via, status=1).stderr
