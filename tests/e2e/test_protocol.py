"""docs/protocol.md, on the socket."""

import json
import re
import socket
import subprocess

import pytest

from support.programs import ROOT, wait_until
from support.scenes import shell, winner
from support.stores import candidate_record, job_record, pages, piece, put, refusal

INVALID = -32602
PAGE = (ROOT / "docs" / "protocol.md").read_text()


def line(method, number=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def exchange(daemon, data):
    """Sends the bytes, closes the sending side, and reads until the daemon hangs up."""
    with daemon.connect() as rpc:
        rpc.socket.sendall(data)
        rpc.socket.shutdown(socket.SHUT_WR)
        return list(iter(rpc.receive, None))


def test_socat_tunes_and_runs_the_manual_s_example(daemon):
    def run(script, text=""):
        env = daemon.cli.environment
        done = subprocess.run(
            ["sh", "-c", script], input=text, env=env, capture_output=True, text=True, timeout=90
        )
        return json.loads(done.stdout)["result"]

    request = line("tune", **shell([1, 2], name="scale"))
    tuned = run("socat -t 80 - UNIX-CONNECT:$ISOTUNE_SOCKET", request)
    stored = run(re.search(r"```sh\n(.*?)```", PAGE, re.S)[1])
    assert winner(tuned) == 1 and not tuned["cached"]
    assert (stored["best"], stored["match"]) == (tuned["best"], "name")


def test_each_malformed_line_gets_its_error_and_the_next_is_served(daemon):
    ping = b'{"jsonrpc":"2.0","method":"ping",%s}'
    cases = [
        (b'{"jsonrpc":', -32700, "1:12"),
        (b"\xff\xfe", -32700, "1:1"),
        (b"\0", -32700, "1:1"),
        (ping % b'"id":1,"id":2', -32700, "id"),
        (ping % b'"id":1' + b" x", -32700, "1:"),
        (b"[" * 10**6, -32700, "64"),
        (b"[" + b"0," * 10**6 + b"0]", -32700, "1000000"),
        (b"[]", -32600, "batches"),
        (b"7", -32600, "jsonrpc"),
        (b'{"jsonrpc":"1.0","method":"ping"}', -32600, "2.0"),
        (b'{"jsonrpc":"2.0","method":3}', -32600, "method"),
        (ping % b'"id":{}', -32600, '"id"'),
        (line("tnue").encode(), -32601, 'did you mean "tune"'),
        (ping % b'"id":1,"params":[]', INVALID, "params"),
    ]
    lines = [text for text, _, _ in cases] + [b"", b" \r", line("ping", 9).encode() + b"\r"]
    *errors, last = exchange(daemon, b"\n".join(lines))
    for (text, code, words), reply in zip(cases, errors, strict=True):
        assert reply["error"]["code"] == code and words in reply["error"]["message"], text[:80]
        assert reply["id"] == (1 if code in (-32601, INVALID) else None)
    assert last["id"] == 9 and last["result"]["protocol"] == 1


def test_ids_come_back_exactly_and_notifications_get_nothing(daemon):
    ids = [2**64 + 1, -1.5, 'é\n"', None]
    silent = [{"jsonrpc": "2.0", "method": method} for method in ("ping", "nothing", "best")]
    silent.append({"jsonrpc": "2.0", "method": "tune", "params": shell([1])})
    lines = [*map(json.dumps, silent), *(line("ping", each) for each in ids)]
    assert [reply["id"] for reply in exchange(daemon, "\n".join(lines).encode())] == ids
    assert winner(daemon.call("best", name="k")) == 1


def test_bad_parameters_are_named(daemon):
    good = shell([1])
    with daemon.connect() as rpc:
        for method, params, words in [
            ("tune", {}, "params.job"),
            ("tune", {"job": "abc"}, "params.job"),
            ("tune", {**good, "force": 1}, "params.force"),
            ("tune", {**good, "isolation": "thread"}, "params.isolation"),
            ("tune", {**good, "shard": [2, 2]}, "params.shard"),
            ("tune", {**good, "files": {}}, "run.sh"),
            ("tune", {**good, "files": {"run.sh": 1}}, "run.sh must be text"),
            ("tune", {**good, "files": {"run.sh": {"sha256": "../lock"}}}, "run.sh must be"),
            ("tune", {**good, "environment": {"A=B": ""}}, "params.environment.A=B"),
            ("tune", shell([1], budgte=1), "budget"),
            ("verify", good, "params.config"),
            ("verify", {**good, "config": {"OTHER": 1}}, "params.config"),
            ("best", {}, "`job` or a `name`"),
            ("results", {"name": "k", "after": "1"}, "params.after"),
            ("list", {"after": -1}, "params.after"),
            ("export", {"after": 1}, "params.after"),
            ("gc", {"max_bytes": 0.5}, "params.max_bytes"),
            ("cancel", {"job": "abc"}, "no running job"),
            ("cancel", {}, "params.job"),
            ("watch", {"name": "k"}, "params.job"),
            ("upload", {"sha256": "../x"}, "params.sha256"),
            ("upload", {**piece(b"x"), "base64": "!"}, "params.base64"),
            ("upload", piece(b"xy", 1), "params.offset"),
            ("upload", {**piece(b"x"), "base64": "eQ=="}, "do not have the SHA-256"),
            ("import", {"records": [{"type": "other"}]}, "records[0]"),
        ]:
            assert words in refusal(rpc, INVALID, method, **params).message
        assert rpc.call("list") == {"jobs": []}


def test_files_go_by_hash_and_in_pieces(daemon):
    request = shell([1])
    data = request["files"]["run.sh"].encode()
    digest = piece(data)["sha256"]
    by_hash = {**request, "files": {"run.sh": {"sha256": digest}}}
    with daemon.connect() as rpc:
        assert refusal(rpc, 5, "tune", **by_hash).data == {"missing": [digest]}
        rpc.call("upload", **piece(data, 0, 5))
        refusal(daemon, 5, "tune", **by_hash)
        rpc.call("upload", **piece(data, 5))
        assert not rpc.call("tune", **by_hash)["cached"]
    encoded = {**request, "files": {"run.sh": {"base64": piece(data)["base64"]}}}
    assert daemon.call("tune", **encoded)["cached"]


def test_a_job_is_found_by_content_name_problem_and_id(daemon):
    small, large = (shell([1, 2], problem={"N": size, "M": 1}) for size in (1, 2))
    first, second = daemon.call("tune", **small), daemon.call("tune", **large)
    for params, expected, match in [
        (small, first, "exact"),
        ({"name": "k"}, second, "name"),
        ({"name": "k", "problem": {"N": 1}}, first, "name"),
        ({"job": first["job"][:8]}, first, "id"),
    ]:
        for method in ("best", "results"):
            answer = daemon.call(method, **params)
            assert (answer["job"], answer["match"]) == (expected["job"], match)
    assert daemon.call("watch", job=first["job"])["best"] == first["best"]
    assert [job["job"] for job in daemon.call("list")["jobs"]] == [second["job"], first["job"]]
    for method, params in [
        ("best", {"name": "k", "problem": {"N": 3}}),
        ("results", {"name": "k' OR ''='"}),
        ("watch", {"job": "%"}),
    ]:
        refusal(daemon, 4, method, **params)


def test_every_member_that_is_sent_is_documented(daemon):
    request = shell([1, 2, 3], '[ "$ID" != 3 ] || exit 1', default={"ID": 2})
    with daemon.connect() as rpc:
        seen = [rpc.call("tune", **request, watch=True)]
        seen += [each["params"] for each in rpc.notifications]
        assert len(seen) > 1
        results, status = rpc.call("results", **request), rpc.call("status")
        seen += [results, *results["candidates"], status, status["store"], rpc.call("gc")]
        seen += [rpc.call("verify", **request, config={"ID": 1}), *rpc.call("export")["records"]]
        seen.append(rpc.call("stop"))
    assert {key for each in seen for key in each if not re.search(f'[`"]{key}[`"]', PAGE)} == set()
    assert daemon.process.wait(timeout=30) == 0 and not daemon.socket.exists()


def test_no_config_is_an_error_that_holds_the_answer(daemon):
    request = shell([1, 2], """echo '{"outcome": "wrong_result"}'; exit""")
    for method in ("tune", "tune", "best"):
        answer = refusal(daemon, 3, method, **request).data
        assert answer["counts"] == {"wrong_result": 2} and "best" not in answer
    refusal(daemon, 3, "tune", **shell([1, 2], "exit 1", budget={"candidates": 1}))
    assert "none of the 1 configs" in refusal(daemon, 4, "best", **shell([1, 2], "exit 1")).message


@pytest.mark.parametrize(("ending", "code"), [("cancel", 7), ("stop", 7), ("signal", 8)])
def test_requests_overlap_and_all_who_wait_hear_of_the_end(daemon, ending, code):
    request = shell([1], build=["sleep", "600"])
    job = daemon.call("tune", **request, detach=True)["job"]
    with daemon.connect() as rpc:
        waiting = {rpc.send("tune", **request), rpc.send("watch", job=job)}
        assert "no winner yet" in refusal(rpc, 4, "best", **request).message
        assert "being tuned" in refusal(rpc, 1, "import", **daemon.call("export")).message
        daemon.stop() if ending == "signal" else daemon.call(ending, job=job)
        while waiting:
            if "id" in (reply := rpc.receive()):
                waiting.remove(reply["id"])
                assert reply["error"]["code"] == code


def test_an_ambiguous_id_is_refused_and_harms_no_job(daemon, tmp_path):
    gate = tmp_path / "gate"
    request = shell([1, 2], f"until [ -e {gate} ]; do sleep 0.02; done")
    with daemon.connect() as rpc:
        waiting = rpc.send("tune", **request)
        (running,) = wait_until(lambda: daemon.call("status")["jobs"], "the job")
        others = (job_record("other", size) for size in range(10**6))
        start = running["job"][0]
        put(daemon, [next(j for j in others if j["key"][0] == start and j["key"] > running["job"])])
        for method in ("watch", "cancel", "best", "results"):
            assert "more than one" in refusal(daemon, INVALID, method, job=start).message
        gate.touch()
        assert winner(rpc.result(waiting)) == 1


def test_pages_hold_everything_once_and_stay_small(daemon):
    jobs = [job_record("many", size, updated=size // 2) for size in range(450)]
    wordy = [job_record("wordy", size, verdict={"warnings": ["w" * 10**6]}) for size in range(12)]
    put(daemon, jobs + wordy)
    put(daemon, [candidate_record(jobs[0], number, log="x" * 10**5) for number in range(50)])
    with daemon.connect() as rpc:
        sizes = [job["problem"]["N"] for job in pages(rpc, "list", "jobs", name="many")]
        assert sizes == list(reversed(range(450)))
        assert len(rpc.call("list", name="wordy")["jobs"]) < 12
        assert len(list(pages(rpc, "list", "jobs", name="wordy"))) == 12
        assert len(rpc.call("results", job=jobs[0]["key"])["candidates"]) < 50
        found = pages(rpc, "results", "candidates", job=jobs[0]["key"])
        assert [each["config"]["ID"] for each in found] == list(range(50))
        assert len(list(pages(rpc, "export", "records", name="many"))) == 500
