"""The access rules, with clients that really run as other users."""

import contextlib
import json
import os
import re
import shutil
import stat

import pytest

from support.jobs import write_job
from support.landlock import needs_landlock
from support.programs import ISOTUNE, ISOTUNED, WORKER, wait_until
from support.rpc import RpcError
from support.scenes import cuda, host, settings, shell, winner, with_job
from support.stand_in_driver import StandIn, needs_stand_in
from support.stores import contents, job_record, piece, put, refusal

DENIED, MISS = 6, 4
ALICE, BOB, SERVICE = 61001, 61002, 61003
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture(autouse=True)
def open_folder(short_path):
    """Others may come as far as the socket and the state."""
    mask = os.umask(0o022)
    short_path.chmod(0o755)
    yield
    os.umask(mask)


@pytest.fixture
def connect():
    """connect(daemon, uid): the kernel notes who connected."""
    with contextlib.ExitStack() as stack:

        def connect_as(daemon, uid):
            os.seteuid(uid)
            try:
                return stack.enter_context(daemon.connect())
            finally:
                os.seteuid(0)

        yield connect_as


@pytest.fixture
def trusting(make_daemon, tmp_path):
    """trusting(**settings) gives a daemon that runs everyone's host code."""
    return lambda **values: make_daemon(*settings(tmp_path, host_code_users="*", **values))


def stuck(number=0):
    return shell([1], build=["sleep", "600"], problem={"N": number}, name="secret")


@needs_root
@needs_stand_in
def test_results_and_files_belong_to_their_user(make_daemon, connect):
    request = cuda([1, 2])
    digest = piece(request["files"]["k.cu"].encode())["sha256"]
    with StandIn() as driver:
        daemon = make_daemon(env=driver.env)
        alice, bob = connect(daemon, ALICE), connect(daemon, BOB)
        answer = alice.call("tune", **request)
        stored = contents(alice)
        for other in (bob, daemon):
            for params in (request, {"name": "k"}, {"job": answer["job"]}):
                for method in ("best", "results"):
                    refusal(other, MISS, method, **params)
            refusal(other, MISS, "best", **cuda([1, 2], problem={"N": 1}), nearest=True)
            refusal(other, MISS, "watch", job=answer["job"])
            assert other.call("list")["jobs"] == contents(other) == []
            refusal(other, 5, "tune", job=request["job"], files={"k.cu": {"sha256": digest}})
        forged = alice.call("export")["records"]
        for record in forged[1:]:
            record["record"]["outcome"] = "crash"
        refusal(bob, -32602, "import", records=forged[1:])
        own = bob.call("tune", **request)
        assert "miss" not in own and not own["cached"]
        put(bob, forged)
        assert contents(alice) == stored


@needs_root
def test_only_the_owner_sees_shares_or_cancels_a_running_job(trusting, connect):
    daemon = trusting()
    alice, bob = connect(daemon, ALICE), connect(daemon, BOB)
    job = alice.call("tune", **stuck(), detach=True)["job"]
    wait_until(lambda: "secret" in json.dumps(alice.call("status")["workers"]), "a worker")
    seen = bob.call("status")
    assert [set(each) for each in seen["jobs"]] == [{"uid", "phase"}]
    assert "secret" not in json.dumps(seen) and daemon.call("status")["jobs"][0]["job"] == job
    refusal(bob, DENIED, "cancel", job=job)
    refusal(bob, DENIED, "cancel", job=job, owner=ALICE)
    refusal(bob, MISS, "watch", job=job)
    assert bob.call("cancel", job=bob.call("tune", **stuck(), detach=True)["job"])
    daemon.restart()
    jobs = wait_until(lambda: daemon.call("status")["jobs"], "the detached job")
    assert [each["uid"] for each in jobs] == [ALICE]
    assert connect(daemon, ALICE).call("cancel", job=job) == {"job": job}


@needs_root
def test_an_operator_cancels_any_job_and_alone_may_pause_or_reload(trusting, connect):
    daemon = trusting()
    alice, bob = connect(daemon, ALICE), connect(daemon, BOB)
    for method in ("pause", "resume", "reload"):
        refusal(alice, DENIED, method)
    (job,) = {each.call("tune", **stuck(), detach=True)["job"] for each in (alice, bob)}
    assert f"uid {BOB}" in daemon.cli.run("status").stdout
    assert "2 running jobs have the id" in daemon.cli.run("cancel", job[:12], status=2).stderr
    daemon.cli.run("cancel", job[:12], "--owner", BOB)
    assert [each["uid"] for each in daemon.call("status")["jobs"]] == [ALICE]
    daemon.cli.run("cancel", job[:12])
    assert re.search(rf"uid {ALICE}, .*cancelled by an operator \(uid 0\)", daemon.log)
    daemon.restart()
    assert daemon.call("status")["jobs"] == []


@needs_root
def test_another_user_s_job_is_cancelled_only_when_it_is_meant(trusting, connect):
    daemon = trusting()
    alice, bob = connect(daemon, ALICE), connect(daemon, BOB)
    job = alice.call("tune", **stuck(), detach=True)["job"]
    daemon.cli.run("cancel", job[:3], status=2)
    daemon.cli.run("cancel", job, "--owner", "", status=2)
    for name in ("secret", "absent"):
        refusal(bob, DENIED, "cancel", job=name, owner=ALICE)
    assert daemon.call("tune", **stuck(), detach=True)["job"] == job
    daemon.cli.run("cancel", "secret")
    assert [each["uid"] for each in daemon.call("status")["jobs"]] == [ALICE]

    verify = bob.send("verify", **stuck(), config={"ID": 1})
    wait_until(lambda: len(daemon.call("status")["jobs"]) == 2, "the verify")
    assert "cancelled job secret;" in daemon.cli.run("cancel", "secret", "--owner", BOB).stdout
    with pytest.raises(RpcError, match="cancelled by an operator"):
        bob.result(verify)
    assert [each["uid"] for each in daemon.call("status")["jobs"]] == [ALICE]


@needs_root
def test_a_service_user_s_daemon_with_the_real_command(make_daemon, short_path):
    """Its group may connect; only itself and root may stop it, collect, or run host code."""
    for program in (ISOTUNE, ISOTUNED, WORKER):
        shutil.copy(program, short_path)
    daemon, job = make_daemon(start=False), write_job(short_path)
    for folder in (daemon.folder, daemon.folder / "locks"):
        os.chown(folder, SERVICE, SERVICE)
    daemon.environment |= {"HOME": str(daemon.folder), "PATH": os.defpath}
    daemon.start(executable=short_path / "isotuned", user=SERVICE, group=SERVICE, extra_groups=[])

    def run(user, *words, group=SERVICE, status=0):
        who = {"user": user, "group": group, "extra_groups": [], "cwd": short_path}
        return daemon.cli.run(*words, executable=short_path / "isotune", status=status, **who)

    assert "Permission denied" in run(ALICE, "list", group=ALICE, status=1).stderr
    for user in (ALICE, 0):
        assert "host_code_users" in run(user, "tune", job, status=1).stderr
    for command in ("stop", "gc"):
        assert "own user and root" in run(ALICE, command, status=1).stderr
    run(SERVICE, "tune", job)
    run(ALICE, "best", job, status=4)
    run(SERVICE, "gc")
    run(0, "stop")
    assert daemon.process.wait(timeout=30) == 0


@needs_root
def test_host_code_needs_leave(make_daemon, connect, tmp_path):
    daemon = make_daemon(*settings(tmp_path, host_code_users=f"no-such-user, {ALICE}"))
    mark, bob = tmp_path / "ran", connect(daemon, BOB)
    python = {"name": "p", "source": "p.py", "kernel": "k", "parameters": {"ID": [1]}}
    python = {"job": python, "files": {"p.py": f"open({str(mark)!r}, 'w')"}}
    step = {"kernel": "k", "grid": 1, "block": 1}
    cuda_keys = [
        {"compiler": "nvcc"},
        {"layout": step},
        {"checker": {"function": "check", "source": "k.cu"}},
        {"reference": {"launcher": "k", "setup": "open"}},
        {"reference": {"kernel": "k", "layout": step}},
    ]
    launcher = {"name": "l", "source": "k.cu", "launcher": "k", "parameters": {"ID": [1]}}
    on_gpus = [{**cuda([1]), "job": launcher}, *(cuda([1], **keys) for keys in cuda_keys)]
    for request in (host([1]), shell([1], f"touch {mark}"), python, *on_gpus):
        refusal(bob, DENIED, "tune", **request)
        refusal(bob, DENIED, "verify", **request, config={"ID": 1})
    for method in ("best", "results"):
        refusal(bob, DENIED, method, **python)
        refusal(bob, DENIED, method, **on_gpus[0], environment={"CUDACXX": "/bin/true"})
    assert not mark.exists() and not list(daemon.state.glob("files/*/*"))
    assert winner(connect(daemon, ALICE).call("tune", **shell([1], f"touch {mark}"))) == 1
    assert mark.exists()


@needs_root
def test_a_detached_job_ends_with_its_owner_s_leave(trusting, connect):
    daemon = trusting()
    connect(daemon, ALICE).call("tune", **stuck(), detach=True)
    daemon.arguments = []
    daemon.restart()
    assert daemon.call("status")["jobs"] == [] and "host_code_users" in daemon.log


@needs_root
def test_a_user_at_every_limit_leaves_room_for_another(trusting, connect):
    daemon = trusting(max_jobs=4, max_connections=6, upload_size="64K", compile_jobs=4)
    alice, bob = connect(daemon, ALICE), connect(daemon, BOB)
    bob.call("upload", **piece(b"b" * 50_000))
    for number, rpc in enumerate([alice, connect(daemon, ALICE), connect(daemon, ALICE)]):
        rpc.send("tune", **stuck(number % 2))
        rpc.call("ping")
    wait_until(lambda: len(daemon.call("status")["jobs"]) == 2, "both jobs")
    assert "max_connections" in connect(daemon, ALICE).receive()["error"]["message"]
    assert "max_jobs" in refusal(alice, 1, "tune", **stuck(2)).message
    assert "upload_size" in refusal(alice, 1, "upload", **piece(b"a" * 70_000)).message
    assert len(list(daemon.state.glob(f"files/{BOB}/*"))) == 1
    assert winner(connect(daemon, BOB).call("tune", **shell([1, 2]))) == 1


@needs_root
def test_users_take_turns_however_many_jobs_each_has(trusting, connect, tmp_path):
    daemon = trusting(active_jobs=4)
    alice, bob, turns = connect(daemon, ALICE), connect(daemon, BOB), tmp_path / "turns"

    def noting(user, count, size):
        return shell(range(count), f"echo {user} >>{turns}; sleep 0.02", problem={"N": size})

    for size in range(6):
        alice.call("tune", **noting("a", 200, size), detach=True)
    wait_until(turns.exists, "the first turn")
    assert bob.call("tune", **noting("b", 20, 0))["tried"] == 20
    between = turns.read_text().replace("\n", "").split("b")[1:20]
    assert 5 <= len("".join(between)) <= 45, between


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "a//x", "./x", "", "a/", "x\n"])
def test_a_file_name_cannot_leave_the_snapshot(daemon, name):
    request = host([1])
    for params in (
        {**request, "files": {**request["files"], name: "text"}},
        with_job(request, source=name),
        with_job(request, files=[name]),
    ):
        refusal(daemon, -32602, "tune", **params)
    assert not list(daemon.folder.rglob("x"))


@needs_landlock
@pytest.mark.parametrize("language", ["c", pytest.param("cuda", marks=needs_stand_in), "command"])
def test_a_job_cannot_read_the_store_or_another_s_file(make_daemon, language):
    with StandIn() as driver:
        daemon = make_daemon(env=driver.env)
        private = b"#error private words\n"
        daemon.call("upload", **piece(private))
        put(daemon, [job_record("private words")])
        (kept,) = daemon.state.glob("files/*/*")
        targets = [kept, f"../../../{kept.relative_to(daemon.state)}", f"{daemon.state}/results.db"]
        text = "".join(f'#if ID == {n}\n#include "{t}"\n#endif\n' for n, t in enumerate(targets, 1))
        request = {"c": host, "cuda": cuda, "command": shell}[language]([1, 2, 3])
        ((name, source),) = request["files"].items()
        if language == "command":
            text = f"cat {kept} || cat {daemon.state}/results.db-wal || exit 1\n"
        request["files"] = {name: text + source}
        refusal(daemon, 3, "tune", **request)
        found = daemon.call("results", **request)["candidates"]
        assert len(found) == 3 and "private words" not in json.dumps(found)
        for each in found:
            assert re.search("Permission denied|(not|cannot) open|No such", json.dumps(each))


def test_nothing_in_the_state_is_open_to_others(cli, short_path, tmp_path):
    state = short_path / "state"
    state.mkdir(mode=0o777)
    cli.run("tune", write_job(tmp_path), umask=0)
    wait_until(lambda: not os.listdir(state / "work"), "the job's folder to be removed")
    paths = (path for path in state.rglob("*") if not path.is_symlink())
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in paths}
    assert {"results.db", "results.db-wal", "cache.db", "daemon.log", "files"} <= set(modes)
    assert {name for name, mode in modes.items() if mode & 0o077} == set()
