"""Clients that ask for too much, stall, never read or vanish cost only themselves."""

import contextlib
import json
import os
import select
import signal
import socket

import pytest

from support.programs import wait_until
from support.scenes import settings, shell, winner
from support.stores import candidate_record, job_record, piece, put, refusal

INVALID = -32602
MIB = 1 << 20
PING = b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n'


def stuck(number=0, **changes):
    return shell([1], build=["sleep", "600"], problem={"N": number}, **changes)


def wait_for_connections(daemon, count):
    wait_until(lambda: daemon.call("status")["connections"] == count + 1, f"{count} connections")


def kept_files(daemon):
    return sorted(path.name for path in daemon.state.glob("files/*/*"))


def test_a_line_may_have_16_mib(daemon):
    with daemon.connect() as rpc:
        rpc.socket.sendall(PING.rjust(16 * MIB + 1))
        assert "result" in rpc.receive()
        with pytest.raises(ConnectionError):
            rpc.socket.sendall(PING.rjust(20 * MIB))
        assert "limit of 16 MiB" in rpc.receive()["error"]["message"]


def test_each_limit_of_a_request_is_named(daemon):
    good, empty = shell([1]), {"sha256": "0" * 64}
    wide = {str(number): 0 for number in range(1025)}
    for method, params, words in [
        ("tune", {**good, "files": {str(n): empty for n in range(20001)}}, "limit of 20000"),
        ("tune", {**good, "files": {f"{n}{'/d' * 400}": "" for n in range(500)}}, "of 200000"),
        ("tune", {**good, "files": {"d/" * 512 + "f": ""}}, "limit of 1024 bytes"),
        ("tune", {**good, "environment": {f"V{n}": "" for n in range(257)}}, "limit of 256"),
        ("tune", {**good, "environment": {"V": "v" * 32769}}, "32768"),
        ("tune", {**good, "shard": [0, 10**6 + 1]}, "1000000"),
        ("tune", shell([1], timeouts={"run_seconds": 3601}), "max_run_seconds"),
        ("import", {"records": [job_record("j")] * 1001}, "limit of 1000"),
        ("import", {"records": [job_record("j", verdict=wide)]}, "limit of 1024"),
    ]:
        assert words in refusal(daemon, INVALID, method, **params).message
    assert daemon.call("list")["jobs"] == []


def test_a_client_that_does_not_read_is_not_read_and_loses_nothing(daemon):
    with daemon.connect() as rpc:
        rpc.socket.setblocking(False)
        sent = 0
        while select.select([], [rpc.socket], [], 0.3)[1]:
            sent += rpc.socket.send(PING * 100)
            assert sent < 8 * MIB
        assert winner(daemon.call("tune", **shell([1]))) == 1
        rpc.socket.settimeout(60)
        rpc.socket.shutdown(socket.SHUT_WR)
        assert sum("result" in reply for reply in iter(rpc.receive, None)) == sent // len(PING)


def test_a_flood_of_slow_requests_lets_others_in(daemon):
    job = job_record("j")
    put(daemon, [job, *(candidate_record(job, number) for number in range(2000))])
    slow = json.dumps({"jsonrpc": "2.0", "method": "results", "params": {"name": "j"}}) + "\n"
    with daemon.connect() as flood, daemon.connect() as other:
        flood.socket.sendall(PING + slow.encode() * 900 + PING)
        assert flood.receive()
        assert other.call("ping")
        assert not select.select([flood.socket], [], [], 0)[0]


def test_a_client_with_too_many_open_calls_goes_on_when_they_end(daemon):
    request = stuck()
    job = daemon.call("tune", **request, detach=True)["job"]
    silent = json.dumps({"jsonrpc": "2.0", "method": "tune", "params": request}) + "\n"
    with daemon.connect() as rpc:
        rpc.socket.sendall(silent.encode() * 256 + PING)
        wait_until(lambda: daemon.call("status")["jobs"][0]["clients"] == 256, "256 calls")
        assert not select.select([rpc.socket], [], [], 0)[0]
        daemon.call("cancel", job=job)
        assert "result" in rpc.receive()


def test_clients_that_stall_or_vanish_leave_nothing(daemon):
    with contextlib.ExitStack() as stack:
        half, uploading, tuning, finished = (stack.enter_context(daemon.connect()) for _ in "1234")
        half.socket.sendall(PING[:20])
        uploading.call("upload", **piece(b"abc", 0, 1))
        tuning.send("tune", **stuck(1), watch=True)
        finished.send("tune", **stuck(2))
        finished.socket.shutdown(socket.SHUT_WR)
        wait_until(lambda: len(daemon.call("status")["jobs"]) == 2, "both jobs")
        assert any(name.startswith("partial") for name in kept_files(daemon))
    for method, params in [("tune", stuck(3)), ("status", {}), ("export", {})] * 5:
        with daemon.connect() as rpc:
            rpc.send(method, **params)
    wait_for_connections(daemon, 0)
    wait_until(lambda: not list(daemon.state.glob("work/*")), "the jobs to end")
    assert daemon.call("status")["jobs"] == [] and len(kept_files(daemon)) == 1


@pytest.mark.parametrize("held_as", ["unfinished lines", "open calls"])
def test_a_user_s_connections_hold_256_mib_at_most(daemon, held_as):
    job = daemon.call("tune", **stuck(), detach=True)["job"]
    call = {"jsonrpc": "2.0", "id": 1, "method": "watch", "params": {"job": job, "": [0] * 10**5}}
    data = json.dumps(call).encode() + b"\n" if held_as == "open calls" else b" " * 15 * MIB
    with contextlib.ExitStack() as stack:
        for _ in range(30):
            rpc = stack.enter_context(daemon.connect())
            with contextlib.suppress(ConnectionError):
                rpc.socket.sendall(data)
                if held_as != "open calls":
                    continue
            if "error" in (reply := rpc.receive()):
                break
        assert "limit of 256 MiB" in reply["error"]["message"]
        assert daemon.call("ping")


def test_at_the_connection_limit_an_idle_client_gives_way_and_a_waiting_one_does_not(
    make_daemon, tmp_path
):
    daemon = make_daemon(*settings(tmp_path, max_connections=4))
    with daemon.connect() as idle, daemon.connect() as first:
        first.send("tune", **stuck())
        first.call("ping")
        with daemon.connect() as second, daemon.connect() as third:
            assert idle.receive() is None
            assert second.receive() is None
            third.send("tune", **stuck())
            third.call("ping")
            with daemon.connect() as refused:
                assert "max_connections" in refused.receive()["error"]["message"]
            assert "max_connections" in daemon.cli.run("list", status=1).stderr
            assert first.call("ping")


def test_queued_jobs_are_limited_and_so_are_requests_behind_one(make_daemon, tmp_path):
    daemon = make_daemon(*settings(tmp_path, max_jobs=4))
    assert winner(daemon.call("tune", **shell([1]))) == 1
    jobs = [daemon.call("tune", **stuck(number), detach=True)["job"] for number in (1, 2)]
    assert "max_jobs (4)" in refusal(daemon, 1, "tune", **stuck(3)).message
    larger = stuck(1, timeouts={"run_seconds": 3000})
    assert "max_jobs (4)" in refusal(daemon, 1, "tune", **larger, detach=True).message
    assert daemon.call("tune", **stuck(1), detach=True)["job"] == jobs[0]
    assert daemon.call("tune", **shell([1]))["cached"]
    daemon.call("cancel", job=jobs[1])
    assert daemon.call("tune", **larger, detach=True)["job"] == jobs[0]


def test_a_user_s_files_stay_within_upload_size(make_daemon, tmp_path):
    daemon = make_daemon(*settings(tmp_path, upload_size="1M"))
    old, used, new = (bytes([letter]) * 400_000 for letter in b"oun")
    request = stuck()
    request["files"]["data"] = used.decode()
    daemon.call("tune", **request, detach=True)
    daemon.call("upload", **piece(old))
    daemon.restart()
    wait_until(lambda: daemon.call("status")["jobs"], "the detached job")
    with daemon.connect() as rpc:
        rpc.call("upload", **piece(new))
        kept = [piece(data)["sha256"] in kept_files(daemon) for data in (old, used, new)]
        assert kept == [False, True, True]
        rpc.call("upload", **piece(old, 0, 200_000))
        error = refusal(rpc, 1, "upload", **piece(old, 200_000, 300_000))
        assert "upload_size (1048576 bytes)" in error.message
        assert len(kept_files(daemon)) == 3
        tiny = {**request, "files": {str(number): str(number) for number in range(100)}}
        assert "upload_size" in refusal(rpc, 1, "tune", **tiny).message
    assert sum(path.stat().st_size for path in daemon.state.glob("files/*/*")) < MIB


def test_import_stops_at_the_store_s_size(make_daemon, tmp_path):
    daemon = make_daemon(*settings(tmp_path, store_size="1M"))
    job = job_record("j")
    put(daemon, [job, candidate_record(job, 1, log="x" * MIB)])
    assert "store_size" in refusal(daemon, 1, "import", records=[job_record("k")]).message
    daemon.call("gc")
    assert daemon.call("import", records=[job_record("k")])["jobs"] == 1


def test_a_refused_client_has_no_place_to_give_to_the_next(make_daemon, tmp_path):
    daemon = make_daemon(*settings(tmp_path, max_connections=2))
    with daemon.connect() as waiting:
        waiting.send("tune", **stuck())
        waiting.call("ping")
        os.kill(daemon.pid, signal.SIGSTOP)  # so that it meets both in one turn of its loop
        try:
            late = [daemon.connect(timeout=30) for _ in range(2)]
        finally:
            os.kill(daemon.pid, signal.SIGCONT)
        for client in late:
            with client:
                assert "max_connections" in client.receive()["error"]["message"]
