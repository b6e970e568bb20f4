"""Damaged state, a second daemon, bad settings, and writes that fail."""

import itertools
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.programs import ISOTUNED, assert_no_sanitizer_report, wait_until
from support.rpc import RpcError
from support.scenes import host, shell, winner
from support.stores import Disk, candidate_record, contents, job_record, piece, put, refusal

one_off_and_lasting = pytest.mark.parametrize("lasting", [False, True], ids=["one-off", "lasting"])


def refused_start(daemon, *arguments, status=1):
    """Later arguments override the daemon's own. Returns what it said."""
    command = [ISOTUNED, "--socket", daemon.socket, "--state", daemon.state, *arguments]
    done = subprocess.run(
        command, env=daemon.environment, capture_output=True, text=True, timeout=60
    )
    assert_no_sanitizer_report(done.stderr)
    assert done.returncode == status, done.stderr
    return done.stderr


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as store:
        store.executescript(script)


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


DAMAGE = {
    "text": (lambda path: path.write_text("my notes\n" * 500), "is corrupt"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:20000]), "is corrupt"),
    "a page of noise": (lambda path: overwrite(path, 30 * 4096, b"\xa5" * 4096), "is corrupt"),
    "newer": (lambda path: run_sql(path, "PRAGMA user_version = 99"), "from a newer isotune"),
    "foreign": (
        lambda path: run_sql(path, "PRAGMA application_id = 0; PRAGMA user_version = 7"),
        "is not an isotune store",
    ),
}


@pytest.fixture
def filled(daemon):
    job = job_record("j")
    put(daemon, [job, *(candidate_record(job, number) for number in range(2000))])
    return daemon


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_store_that_cannot_be_used_is_reported_and_left_alone(filled, kind):
    damage, words = DAMAGE[kind]
    filled.stop()
    path = filled.state / "results.db"
    damage(path)
    before = path.read_bytes()
    said = refused_start(filled)
    assert words in said and str(path) in said and path.read_bytes() == before
    path.rename(filled.folder / "moved.db")
    assert filled.start().call("list")["jobs"] == []


def test_the_log_of_a_killed_daemon_is_not_folded_into_a_damaged_store(filled):
    filled.restart()
    put(filled, [job_record("late")])
    filled.kill()
    overwrite(filled.state / "results.db", 30 * 4096, b"\xa5" * 4096)
    files = [filled.state / name for name in ("results.db", "results.db-wal")]
    before = [path.read_bytes() for path in files]
    assert "is corrupt" in refused_start(filled)
    assert [path.read_bytes() for path in files] == before


def test_a_damaged_row_is_an_error_for_its_job_alone(filled):
    filled.stop()
    run_sql(filled.state / "results.db", "UPDATE candidates SET record = '{' WHERE id = 7")
    filled.start()
    assert "is corrupt" in refusal(filled, 1, "results", name="j").message
    assert winner(filled.call("tune", **shell([1]))) == 1


def test_a_damaged_cache_or_file_is_made_again(daemon):
    request = host([1])
    daemon.call("tune", **request)
    with daemon.connect() as rpc:
        rpc.call("upload", **piece(b"unfinished", 0, 2))
        (source,) = daemon.state.glob("files/*/" + "?" * 64)
        source.chmod(0o600)
        source.write_text("")
        daemon.kill()
    for path in daemon.state.glob("cache.db*"):
        path.write_text("noise" * 1000)
    daemon.start()
    assert list(daemon.state.glob("files/*/*")) == [source]
    assert winner(daemon.call("tune", **request, force=True)) == 1
    assert daemon.call("status")["store"]["cache_bytes"] > 0


def test_a_second_daemon_is_refused_and_disturbs_nothing(daemon):
    daemon.call("tune", **shell([1], build=["sleep", "600"]), detach=True)
    other = daemon.folder / "other"
    assert "already using the state" in refused_start(daemon)
    assert "already using the state" in refused_start(daemon, "--socket", other)
    assert "already listening" in refused_start(daemon, "--state", other)
    assert daemon.call("ping")["pid"] == daemon.pid and list(daemon.state.glob("work/*/files/*"))


def test_a_stale_socket_is_cleared_and_a_file_in_its_place_is_not(make_daemon):
    daemon = make_daemon(start=False)
    daemon.socket.write_text("mine")
    assert "is not a socket" in refused_start(daemon) and daemon.socket.read_text() == "mine"
    assert "limit of 107 bytes" in refused_start(daemon, "--socket", "s" * 108, status=2)
    daemon.socket.unlink()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(daemon.socket))
    assert daemon.start().socket.stat().st_mode & 0o777 == 0o660


def test_the_configuration_file_is_found_and_a_bad_one_stops_the_daemon(make_daemon, tmp_path):
    daemon = make_daemon(env={"XDG_CONFIG_HOME": str(tmp_path)}, start=False)
    path = tmp_path / "isotune" / "isotuned.conf"
    assert str(path) in refused_start(daemon, "--config", path, status=2)
    path.parent.mkdir()
    path.write_text("# sizes\nstore_size = much\n")
    assert f"{path}: line 2: store_size" in refused_start(daemon, status=2)
    assert not daemon.state.exists()
    path.write_text("store_size = 3M\r\n", encoding="utf-16")
    assert daemon.start().call("status")["store"]["max_bytes"] == 3 << 20


@pytest.fixture
def disk(make_daemon):
    daemon = make_daemon(start=False)
    return daemon, Disk(daemon)


def attempt(disk, number, lasting, method, /, **params):
    """Returns the result, or None for an error; and whether a write failed."""
    daemon, plan = disk
    plan.fail(number, lasting)
    try:
        return daemon.call(method, **params), plan.mend()
    except RpcError as error:
        assert plan.mend() and error.code == 1, error
        assert str(daemon.state.resolve()) in error.message, error
        return None, True


def assert_survives_a_kill(daemon):
    before = contents(daemon)
    daemon.restart(9)
    assert contents(daemon) == before


@one_off_and_lasting
def test_each_write_of_a_job_may_fail(disk, lasting):
    daemon = disk[0].start()
    for number in itertools.count(1):
        request = shell([1], f"# {lasting} {number}")
        answer, failed = attempt(disk, number, lasting, "tune", **request)
        again = daemon.call("tune", **request)
        assert again["counts"] == {"ok": 1} and winner(again) == 1, number
        assert not answer or (again["cached"] and again["best"] == answer["best"]), number
        if not failed:
            break
        daemon.call("gc", max_bytes=0)
    assert number > 20
    assert_survives_a_kill(daemon)


@one_off_and_lasting
def test_a_job_is_detached_only_if_that_was_stored(disk, lasting):
    daemon = disk[0].start()
    # Once begun, the job in front would write when its workers answer, and could meet the failure.
    daemon.call("pause")
    daemon.call("tune", **shell([1], build=["sleep", "600"]), detach=True)
    wait_until(lambda: daemon.call("export")["records"][0].get("dependencies"), "its last write")
    for number in itertools.count(1):
        behind = shell([1], build=["sleep", "600"], timeouts={"run_seconds": 1000 + number})
        answer, failed = attempt(disk, number, lasting, "tune", **behind, detach=True)
        with closing(sqlite3.connect(daemon.state / "results.db")) as store:
            rows = store.execute("SELECT request FROM detached").fetchall()
        assert bool(answer) == any(f":{1000 + number}}}" in text for (text,) in rows), number
        if not failed:
            break
    assert number > 2


@one_off_and_lasting
def test_each_write_of_an_import_an_upload_or_gc_may_fail(disk, lasting):
    daemon = disk[0].start()
    job = job_record("j")
    records = [job, *(candidate_record(job, number) for number in range(20))]
    for number in itertools.count(1):
        data = b"%d" % number * 300_000
        imported, first = attempt(disk, number, lasting, "import", records=records)
        assert len(contents(daemon)) == (21 if imported else 0), number
        put(daemon, records)
        uploaded, second = attempt(disk, number, lasting, "upload", **piece(data))
        assert [path.read_bytes() for path in daemon.state.glob("files/*/*")] == (
            [] if uploaded is None else [data]
        )
        _, third = attempt(disk, number, lasting, "gc", max_bytes=0)
        assert len(contents(daemon)) in (0, 21), number
        daemon.call("gc", max_bytes=0)
        if not (first or second or third):
            break
    assert number > 20
    assert_survives_a_kill(daemon)


@one_off_and_lasting
def test_each_write_of_the_first_start_may_fail(disk, lasting):
    daemon, plan = disk
    for number in itertools.count(1):
        plan.fail(number, lasting)
        try:
            daemon.start()
        except AssertionError:
            assert daemon.process.returncode == 1, daemon.log
        failed = plan.mend()
        daemon.restart()
        put(daemon, [job_record("j")])
        daemon.kill()
        shutil.rmtree(daemon.state)
        if not failed:
            break
    assert number > 20 and "corrupt" not in daemon.log


def test_a_full_disk_still_gives_stored_answers(disk):
    daemon, plan = disk
    answer = daemon.start().call("tune", **shell([1]))
    daemon.stop()
    run_sql(daemon.state / "results.db", "UPDATE jobs SET used = 0")
    daemon.start()
    plan.fail(1, lasting=True)
    for method in ("tune", "best", "results"):
        assert daemon.call(method, **shell([1]))["best"] == answer["best"]
    assert "No space left" in refusal(daemon, 1, "tune", **shell([1], "# new")).message
    assert "disk is full" in refusal(daemon, 1, "tune", **shell([1], name="other")).message
    assert plan.mend()
    assert_survives_a_kill(daemon)
