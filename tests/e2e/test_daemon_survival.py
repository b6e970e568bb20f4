"""The daemon is killed, starved or lied to: nothing is lost, left behind or blamed."""

import contextlib
import ctypes
import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.programs import ISOTUNED, WORKER, is_running, wait_until
from support.python_link import python_job
from support.rpc import RpcError
from support.scenes import (
    children,
    failure,
    host,
    noted_pids,
    outcomes,
    records,
    settings,
    shell,
    wait_for_death,
    wait_for_rest,
    with_job,
)

PTRACE_SEIZE, WAIT_ALL = 0x4206, 0x40000000


def stalling(folder, stage):
    """Config 2 starts a child in a session of its own and waits, until the file `gate` exists."""
    stall = f"""if [ $1 = 2 -a ! -e {folder}/gate ]; then
    trap '' TERM INT HUP
    setsid sleep 600 & echo $! >>{folder}/pids; echo $$ >>{folder}/pids
    until [ -e {folder}/gate ]; do sleep 0.02; done; fi"""
    limits = {"run_seconds": 600, "compile_seconds": 600}
    if stage == "run":
        return shell(range(5), stall, timeouts=limits)
    return shell(range(5), build=["sh", "-c", stall, "sh", "{ID}"], timeouts=limits)


def wait_for_stall(daemon, job, folder):
    """Returns the results so far, and the pids of the daemon's descendants."""
    pids = noted_pids(folder / "pids", 2)
    return wait_until(lambda: records(daemon, job), "a result"), pids + children(daemon.pid)


def assert_kept(daemon, job, before):
    after = records(daemon, job)
    assert {number: after[number]["pid"] for number in before} == {
        number: each["pid"] for number, each in before.items()
    }
    assert {each["outcome"] for each in after.values()} == {"ok"}


@pytest.mark.parametrize("stage", ["compile", "run"])
def test_sigkill_leaves_nothing_and_a_detached_job_goes_on(make_daemon, tmp_path, stage):
    daemon = make_daemon(*settings(tmp_path, compile_jobs=2))
    job = stalling(tmp_path, stage)
    started = daemon.call("tune", **job, detach=True)
    before, pids = wait_for_stall(daemon, job, tmp_path)
    daemon.kill()
    wait_for_death(pids)
    (tmp_path / "gate").touch()
    daemon.start()
    wait_until(lambda: daemon.call("watch", job=started["job"])["complete"], "the job to end")
    assert len(records(daemon, job)) == 5
    assert_kept(daemon, job, before)


def wait_for_the_detached(daemon, job, **answer):
    def is_there():
        with contextlib.suppress(RpcError):
            return answer.items() <= daemon.call("best", **job).items()

    wait_until(is_there, f"an answer with {answer}")
    wait_for_rest(daemon)


def test_a_detached_job_is_taken_up_with_the_largest_budget_that_was_detached(daemon, tmp_path):
    job = stalling(tmp_path, "run")
    small = with_job(job, budget={"candidates": 3})
    with daemon.connect() as rpc:
        rpc.send("tune", **job)
        noted_pids(tmp_path / "pids", 2)
        daemon.call("tune", **small, detach=True)
        daemon.call("tune", **job, detach=True)
        daemon.kill()
    (tmp_path / "gate").touch()
    daemon.start()
    wait_for_the_detached(daemon, job, tried=5, complete=True)


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_detached_job_is_forced_exactly_once(make_daemon, tmp_path, has_begun):
    daemon = make_daemon(*settings(tmp_path, active_jobs=1))
    job, gate = stalling(tmp_path, "run"), tmp_path / "gate"
    gate.touch()
    daemon.call("tune", **job)
    old = {each["pid"] for each in records(daemon, job).values()}
    gate.unlink()
    with daemon.connect() as rpc:
        rpc.send("tune", **shell([0], f"echo $$ >{tmp_path}/ahead; sleep 600", name="ahead"))
        noted_pids(tmp_path / "ahead")
        daemon.call("tune", **job, force=True, detach=True)
        if has_begun:
            rpc.close()
        before = wait_for_stall(daemon, job, tmp_path)[0] if has_begun else {}
        daemon.kill()
    gate.touch()
    daemon.start()
    wait_until(
        lambda: old.isdisjoint(each["pid"] for each in records(daemon, job).values()),
        "the old results to go",
    )
    wait_for_the_detached(daemon, job, tried=5, complete=True)
    assert_kept(daemon, job, before)


def command_line(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    return []


def test_sigkill_leaves_no_child_that_has_left_its_family(daemon, tmp_path):
    body = f'if (!fork()) {{ setsid(); NOTE_PID("{tmp_path}/pid"); }} HANG;'
    daemon.call("tune", **host([0], body, timeouts={"run_seconds": 600}), detach=True)
    (child,) = noted_pids(tmp_path / "pid")
    workers = [worker["pid"] for worker in daemon.call("status")["workers"]]
    (guard,) = (pid for pid in children(daemon.pid) if b"guard" in command_line(pid))
    try:
        os.kill(guard, signal.SIGSTOP)  # so that the child's parent is gone when it looks
        try:
            daemon.kill()
            wait_for_death(workers)
        finally:
            os.kill(guard, signal.SIGCONT)
        wait_for_death([child])
    finally:
        if is_running(child):
            os.kill(child, signal.SIGKILL)


@pytest.mark.parametrize("stage", ["compile", "run"])
def test_the_last_client_s_leaving_ends_the_work(make_daemon, tmp_path, stage):
    daemon = make_daemon(*settings(tmp_path, compile_jobs=2))
    job = stalling(tmp_path, stage)
    with daemon.connect() as rpc:
        rpc.send("tune", **job)
        before, pids = wait_for_stall(daemon, job, tmp_path)
    wait_for_death(pids)
    wait_for_rest(daemon)
    assert_kept(daemon, job, before)
    assert 2 not in records(daemon, job)


def test_a_shared_job_outlives_one_of_its_clients(daemon, tmp_path):
    job = stalling(tmp_path, "run")

    def wait_for_clients(count):
        wait_until(
            lambda: [each["clients"] for each in daemon.call("status")["jobs"]] == [count],
            f"one job with {count} clients",
        )

    with daemon.connect() as leaves, daemon.connect() as stays:
        leaves.send("tune", **job)
        noted_pids(tmp_path / "pids", 2)
        number = stays.send("tune", **job)
        wait_for_clients(2)
        leaves.close()
        wait_for_clients(1)
        (tmp_path / "gate").touch()
        assert stays.result(number)["counts"] == {"ok": 5}
    assert len(noted_pids(tmp_path / "pids")) == 2
    assert daemon.call("status")["candidates"]["ok"] == 5


@pytest.mark.parametrize("finishes", [True, False])
def test_sigterm_lets_the_running_config_finish_for_a_while(daemon, tmp_path, finishes):
    job = stalling(tmp_path, "run")
    with daemon.connect() as rpc:
        number = rpc.send("tune", **job)
        before, pids = wait_for_stall(daemon, job, tmp_path)
        daemon.process.terminate()
        wait_until(lambda: "stopping" in daemon.log, "the drain to begin")
        if finishes:
            (tmp_path / "gate").touch()
        with pytest.raises(RpcError, match="^8: "):
            rpc.result(number)
    assert daemon.process.wait(60) == 0 and not any(map(is_running, pids))
    daemon.start()
    assert_kept(daemon, job, before)
    assert records(daemon, job).keys() - before.keys() == ({2} if finishes else set())


def test_a_daemon_that_was_frozen_times_nobody_out(daemon, tmp_path):
    script = f"[ $ID = 1 ] && mkdir {tmp_path}/once && kill -STOP {daemon.pid} && "
    script += f"echo $$ >{tmp_path}/pid"
    with daemon.connect() as rpc:
        number = rpc.send("tune", **shell(range(3), script, timeouts={"run_seconds": 1}))
        try:
            wait_for_death(noted_pids(tmp_path / "pid"))
            with pytest.raises(subprocess.TimeoutExpired):
                daemon.process.wait(1.5)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        assert rpc.result(number)["counts"] == {"ok": 3}


def test_what_the_daemon_was_started_with_is_respected(make_daemon, tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(
        f"#!/bin/sh\ntrap '' HUP\nsleep 600 & echo $! >{tmp_path}/pid\n"
        f'exec {ISOTUNED} "$@" <&- >&-\n'
    )
    wrapper.chmod(0o755)
    daemon = make_daemon(start=False).start(executable=wrapper)
    (sibling,) = noted_pids(tmp_path / "pid")
    try:
        daemon.process.send_signal(signal.SIGHUP)
        assert daemon.call("tune", **shell(range(2)))["counts"] == {"ok": 2}
        assert is_running(sibling)
        assert daemon.stop() == 0
    finally:
        os.kill(sibling, signal.SIGKILL)


def test_a_lack_of_descriptors_blames_nobody(daemon):
    daemon.call("tune", **host(range(4)))
    wait_for_rest(daemon)
    plenty = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    in_use = len(os.listdir(f"/proc/{daemon.pid}/fd"))
    errors = []
    for spare in (5, 11):
        job = host(range(4), name=f"k{spare}")
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (in_use + spare, plenty[1]))
        try:
            daemon.call("tune", **job)
        except RpcError as error:
            errors.append(error)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, plenty)
        assert daemon.call("tune", **job)["counts"] == {"ok": 4}
        wait_for_rest(daemon)
    assert errors and all(each.code == 1 and "open files" in each.message for each in errors), (
        errors
    )
    wait_until(lambda: len(os.listdir(f"/proc/{daemon.pid}/fd")) <= in_use, "no leak", 10)


def test_a_full_disk_blames_nobody(daemon, tmp_path):
    job = stalling(tmp_path, "run")
    plenty = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    with daemon.connect() as rpc:
        number = rpc.send("tune", **job)
        before, pids = wait_for_stall(daemon, job, tmp_path)
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (4096, plenty[1]))
        (tmp_path / "gate").touch()
        with pytest.raises(RpcError, match="^1: .*results.db"):
            rpc.result(number)
    wait_for_death(pids)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, plenty)
    assert daemon.call("tune", **job)["counts"] == {"ok": 5}
    assert_kept(daemon, job, before)


def test_a_killed_interpreter_is_replaced_and_nobody_is_blamed(daemon, tmp_path):
    source = f"""import os, time
def make(config):
    if config["ID"] == 2 and not os.path.exists("{tmp_path}/once"):
        os.mkdir("{tmp_path}/once")
        os.kill(os.getppid(), 9)
        time.sleep(600)
    return lambda: 7
"""
    job = python_job(parameters={"ID": [0, 1, 2, 3]})
    assert daemon.call("tune", job=job, files={"job.py": source})["counts"] == {"ok": 4}
    assert (tmp_path / "once").exists()
    wait_for_rest(daemon)


class Impostor:
    """A daemon whose worker program runs a line of shell first, in one role."""

    def __init__(self, make_daemon, folder):
        self.worker = folder / "isotune-worker"
        self.behave()
        arguments = settings(folder, worker_wait_seconds=3, compile_jobs=1)
        self.daemon = make_daemon(*arguments, start=False)
        self.daemon.start(executable=shutil.copy(ISOTUNED, folder))

    def behave(self, role="none", script=":"):
        fresh = self.worker.with_suffix(".new")
        fresh.write_text(f'#!/bin/sh\nif [ $1 = {role} ]; then {script}\nfi\nexec {WORKER} "$@"\n')
        fresh.chmod(0o755)
        fresh.replace(self.worker)


@pytest.fixture
def impostor(make_daemon, tmp_path):
    return Impostor(make_daemon, tmp_path)


def say(*messages):
    return "".join(f"echo '{message}' >&3; " for message in messages) + "exec sleep 600"


MISBEHAVIOUR = [
    ("run", "exit 0"),
    ("run", "kill -SEGV $$"),
    ("run", "trap '' TERM; exec sleep 600"),
    ("run", "exec cat /dev/zero >&3"),
    ("run", say("[]")),
    ("run", say('{"type":"result","outcome":"crash"}')),
    ("run", say('{"type":"ready"}', '{"type":"ready"}')),
    ("run", say('{"type":"ready","fds":3}')),
    ("compile", "kill -KILL $$"),
    ("compile", "kill -SEGV $$"),
    ("compile", say('{"type":"result","outcome":"ok"}')),
    ("compile", say('{"type":"result","outcome":"unheard of"}')),
    ("compile", "exec yes >&3"),
    ("guard", "exit 1"),
]


def test_a_worker_that_misbehaves_once_costs_only_itself(impostor, tmp_path):
    for number, (role, script) in enumerate(MISBEHAVIOUR):
        once = tmp_path / f"once{number}"
        impostor.behave(role, f"if mkdir {once} 2>/dev/null; then {script}; fi")
        answer = impostor.daemon.call("tune", **host(range(2), f"/* {number} */"))
        assert once.exists() and answer["counts"] == {"ok": 2}, (role, script)
        wait_for_rest(impostor.daemon)


@pytest.mark.parametrize(
    ("role", "script", "cause"),
    [
        ("compile", "kill -KILL $$", "the compiler was killed by SIGKILL"),
        ("run", say("garbage"), "sent a bad message"),
        ("none", None, "cannot start"),
    ],
)
def test_workers_that_never_work_end_the_job_and_blame_nobody(impostor, role, script, cause):
    daemon, job = impostor.daemon, host(range(3))
    daemon.call("tune", **host([9]))
    impostor.behave(role, script or ":")
    if not script:
        impostor.worker.chmod(0o644)  # the same path as a fork that is refused
    assert cause in failure(daemon, job, 1).message
    impostor.behave()
    assert outcomes(daemon, job) == {}
    assert daemon.call("tune", **job)["counts"] == {"ok": 3}


def test_a_probe_that_lingers_does_not_vouch_for_a_replaced_compiler(impostor, tmp_path):
    daemon, compiler = impostor.daemon, tmp_path / "compiler"
    compiler.touch()
    answer = json.dumps({"type": "probe", "devices": [], "watch": [str(compiler)]})
    impostor.behave("probe", f"echo $$ >>{tmp_path}/probes; {say(answer)}")
    for count in (1, 2, 3):
        compiler.write_text("x" * count)
        with pytest.raises(RpcError, match="^4: "):
            daemon.call("best", **shell([0]))
        assert len(noted_pids(tmp_path / "probes")) == count


def python_request(**changes):
    source = "def make(config):\n    return lambda: 7\n"
    return {"job": python_job(**changes), "files": {"job.py": source}}


# The daemon is held until the worker has gone, so that it sees the error and the exit together.
ERROR_AND_EXIT = (
    "kill -STOP $PPID; (sleep 0.3; kill -CONT $PPID) & "
    """echo '{"type":"error","kind":"machine","message":"no memory"}' >&3; exit 1"""
)


@pytest.mark.parametrize(
    ("role", "script"),
    [("probe", "kill -TERM $$"), ("serve", "kill -TERM $$"), ("serve", ERROR_AND_EXIT)],
)
def test_an_import_that_the_machine_cuts_short_is_tried_again(impostor, tmp_path, role, script):
    once = f'[ "$2" != command ] && mkdir {tmp_path}/once 2>/dev/null'
    impostor.behave(role, f"if {once}; then {script}; fi")
    assert impostor.daemon.call("tune", **python_request())["counts"] == {"ok": 1}
    assert (tmp_path / "once").exists()


@pytest.mark.parametrize("method", ["cancel", "watch"])
def test_a_detached_job_can_be_named_straight_after_a_restart(impostor, tmp_path, method):
    daemon, job, probed = impostor.daemon, stalling(tmp_path, "run"), tmp_path / "probed"
    started = daemon.call("tune", **job, detach=True)
    daemon.kill()
    impostor.behave("probe", f"until [ -e {probed} ]; do sleep 0.02; done")
    daemon.start(executable=tmp_path / "isotuned")
    with daemon.connect() as rpc:
        number = rpc.send(method, job=started["job"])
        rpc.call("ping")
        (tmp_path / "gate").touch()
        probed.touch()
        assert rpc.result(number)["job"] == started["job"]
    wait_for_rest(daemon)
    assert len(records(daemon, job)) == 5 if method == "watch" else 2 not in records(daemon, job)


@contextlib.contextmanager
def unreapable(pid):
    """A parent cannot reap a child until its tracer has."""
    if ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, None, None) != 0:
        pytest.skip("this machine does not allow tracing")
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        while os.WIFSTOPPED(os.waitpid(pid, WAIT_ALL)[1]):
            continue


@pytest.mark.parametrize("stage", ["compile", "run"])
def test_a_worker_that_cannot_be_reaped_is_an_error(make_daemon, tmp_path, stage):
    daemon = make_daemon(*settings(tmp_path, worker_wait_seconds=2, compile_jobs=1, active_jobs=1))
    job = stalling(tmp_path, stage)
    job["job"]["timeouts"] = {f"{stage}_seconds": 2}
    with daemon.connect() as rpc:
        number = rpc.send("tune", **job)
        shell_pid = noted_pids(tmp_path / "pids", 2)[1]
        (worker,) = (pid for pid in children(daemon.pid) if shell_pid in children(pid))
        with unreapable(worker):
            with pytest.raises(RpcError, match="^1: .*cannot be killed"):
                rpc.result(number)
            other = shell([0], name="other")
            if stage == "compile":
                assert daemon.call("tune", **other)["counts"] == {"ok": 1}
            else:
                assert "cannot be killed" in failure(daemon, other, 1).message
    (tmp_path / "gate").touch()
    wait_for_rest(daemon)
    assert daemon.call("tune", **job)["counts"] == {"ok": 5}


@pytest.mark.parametrize("role", ["probe", "serve"])
def test_a_probe_or_interpreter_that_cannot_be_reaped_is_an_error(impostor, tmp_path, role):
    daemon, job = impostor.daemon, python_request(timeouts={"compile_seconds": 3})
    impostor.behave(role, f"echo $$ >{tmp_path}/pid; exec sleep 600")
    with daemon.connect() as rpc:
        number = rpc.send("tune", **job)
        with unreapable(*noted_pids(tmp_path / "pid")):
            impostor.behave()
            with pytest.raises(RpcError, match="^1: .*cannot be killed"):
                rpc.result(number)
            if role == "probe":
                assert "cannot be killed" in failure(daemon, job, 1).message
    wait_for_rest(daemon)
    assert daemon.call("tune", **job)["counts"] == {"ok": 1}
