"""tune, best, results and the commands that look after the daemon."""

import csv
import fcntl
import json
import os
import pty
import random
import re
import struct
import termios

import pytest

from support.jobs import SCALE_SOURCE, scale_job, write_job
from support.landlock import hide_landlock, needs_landlock
from support.programs import is_running, wait_until

FAULTY_SOURCE = "#if WORK == 4\n#error =four\n#endif\n" + SCALE_SOURCE.replace(
    "{", "{\n    if (WORK == 3) __builtin_trap();", 1
)


def faulty_job(folder):
    return write_job(folder, scale_job(parameters={"WORK": [1, 2, 3, 4]}), FAULTY_SOURCE)


def test_the_summary_and_the_stored_answer(daemon, tmp_path):
    job = faulty_job(tmp_path)
    daemon.cli.run("best", job, status=4)
    run = daemon.cli.run("tune", job, "--seed", 77)
    for row in (r"winner +WORK=1", r"x over the default \(WORK=2", "1 compile_error", "1 crash"):
        assert re.search(row, run.stdout), run.stdout
    assert re.search(r"reference +WORK=2", run.stdout) and "seed 77" in run.stdout
    assert "\r" not in run.stderr and len(run.stderr.splitlines()) <= 8
    answer = daemon.cli.json("tune", job)
    assert answer["cached"] and answer["best"]["config"] == {"WORK": 1}
    for operand, match in ((job, "exact"), ("scale", "name"), (answer["job"][:12], "id")):
        found = daemon.cli.json("best", operand)
        assert (found["match"], found["best"]) == (match, answer["best"])
    daemon.cli.run("best", "scale", "--set", "N=7", status=4)
    daemon.cli.run("best", "add", status=4)
    assert not daemon.cli.json("tune", job, "--force")["cached"]


@pytest.mark.parametrize(
    ("columns", "line"), [(80, rb"\rscale \[[#-]{20}\] "), (36, rb"\r\d/3.*\d failed")]
)
def test_a_terminal_gets_a_bar(daemon, tmp_path, columns, line):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = daemon.cli.start("tune", write_job(tmp_path), stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:
        try:
            while chunk := terminal.read(4096):
                shown += chunk
        except OSError:  # how a terminal says that its other end has closed
            pass
    assert process.wait(timeout=120) == 0
    after_the_bar = shown.rpartition(b"\r\x1b[K")[2]
    assert re.search(line, shown) and re.fullmatch(rb"(.*timings are suspect.*\n)*", after_the_bar)


def test_no_working_config_shows_the_causes(daemon, tmp_path):
    job = write_job(tmp_path, scale_job(default=None), "#error nothing works\n")
    run = daemon.cli.run("tune", job, "--json", "--header", "scale.h", status=3)
    assert re.search(r"3 compile_error, such as WORK=\d: .*nothing works", run.stderr)
    report = json.loads(run.stdout)
    assert report["error"]["code"] == 3 and report["counts"]["compile_error"] == 3
    assert not (tmp_path / "scale.h").exists()


def test_results_as_json_and_csv(daemon, tmp_path):
    job = faulty_job(tmp_path)
    daemon.cli.run("results", job, status=4)
    daemon.cli.run("tune", job)
    outcomes = {1: "ok", 2: "ok", 3: "crash", 4: "compile_error"}
    candidates = daemon.cli.json("results", job)["candidates"]
    assert {each["config"]["WORK"]: each["outcome"] for each in candidates} == outcomes
    daemon.cli.run("results", "scale", "--format", "csv", "-o", "out/all.csv")
    with open(tmp_path / "out/all.csv", newline="") as file:
        assert {int(row["WORK"]): row["outcome"] for row in csv.DictReader(file)} == outcomes


def test_a_large_file_is_uploaded_whole(daemon, tmp_path):
    count = 1_700_000
    data = random.Random(1).randbytes(4 * count)
    last = struct.unpack("<I", data[-4:])[0]
    arguments = [
        {"name": "out", "type": "u32", "count": 1, "role": "out"},
        {"name": "x", "type": "u32", "count": count, "fill": {"file": "x.bin"}},
    ]
    job = scale_job(
        arguments=arguments, parameters={"WORK": [2]}, reference={"files": {"out": "out.bin"}}
    )
    source = f"void scale(unsigned *out, const unsigned *x) {{ *out = x[{count - 1}]; }}"
    files = {"x.bin": data, "out.bin": struct.pack("<I", last)}
    assert daemon.cli.json("tune", write_job(tmp_path, job, source, files))["counts"] == {"ok": 1}


def test_detach_status_list_cancel_and_stop(daemon, tmp_path):
    job = write_job(
        tmp_path, scale_job(parameters={"WORK": "range(1, 2000)"}, budget={"candidates": 1999})
    )
    started = daemon.cli.json("tune", job, "--detach")
    assert started["detached"]
    assert f"{started['job'][:12]} scale" in daemon.cli.run("status").stdout
    metrics = daemon.cli.run("status", "--format", "prometheus").stdout
    samples = [line for line in metrics.splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r'isotune_\w+(\{.*"\})? [\d.e+]+', line) for line in samples)
    assert sum(int(line.split()[-1]) for line in samples if line.startswith("isotune_jobs{")) == 1
    daemon.cli.run("cancel", started["job"][:12])
    wait_until(lambda: not daemon.cli.json("status")["jobs"], "the job to end")
    assert re.search(
        rf"{started['job'][:12]} +scale +N=1024 .* stopped", daemon.cli.run("list").stdout
    )
    assert daemon.cli.json("list", "other")["jobs"] == []
    assert daemon.cli.json("stop")["pid"] == daemon.pid
    assert not is_running(daemon.pid)
    assert daemon.cli.json("stop") == {"stopped": False}


def test_gc_empties_the_store(daemon, tmp_path):
    job = write_job(tmp_path)
    daemon.cli.run("tune", job)
    assert daemon.cli.json("gc", "--max-bytes", "1G")["removed_jobs"] == 0
    assert daemon.cli.json("gc", "--max-bytes", "1")["removed_jobs"] == 1
    daemon.cli.run("best", job, status=4)


def test_shards_meet_through_export_and_import(make_daemon, tmp_path):
    job = write_job(tmp_path, scale_job(parameters={"WORK": [1, 2, 3, 4, 5, 6]}))
    for index in range(2):
        node = make_daemon()
        node.cli.run("tune", job, "--shard", f"{index}/2")
        node.cli.run("export", "-o", f"{index}.jsonl")
    opening = (tmp_path / "0.jsonl").read_text().splitlines()[0]
    assert opening == '{"format":"isotune-export","version":1}'
    head = make_daemon().cli
    assert head.json("import", "1.jsonl", "0.jsonl")["candidates"] >= 6
    with open(tmp_path / "0.jsonl") as again:
        assert head.json("import", "-", stdin=again) == {"jobs": 0, "candidates": 0}
    answer = head.json("tune", job)
    assert answer["best"]["config"] == {"WORK": 1} and answer["tried"] == 6


def test_a_damaged_export_imports_nothing(make_daemon, tmp_path):
    first, second = make_daemon().cli, make_daemon().cli
    first.run("tune", write_job(tmp_path))
    whole = first.run("export").stdout
    lines = whole.splitlines(keepends=True)
    (tmp_path / "good").write_text(whole)
    for text, message in (
        (whole[: -len(lines[-1]) - 9], "cut off"),
        ("".join(lines[:-1]), "cut off"),
        ("", "cut off"),
        ("".join(lines[:1] + lines[2:]), "records are missing"),
        (whole.replace('"version":1', '"version":2', 1), "version 2"),
        ("hello\n", "not a file of isotune export"),
    ):
        (tmp_path / "bad").write_text(text)
        assert message in second.run("import", "good", "bad", status=2).stderr
    assert second.json("list")["jobs"] == []


def test_doctor(daemon):
    checks = {check["name"]: check for check in daemon.cli.json("doctor")["checks"]}
    assert {"driver", "NVRTC", "devices", "C compiler", "socket", "store"} <= set(checks)
    assert checks["socket"]["status"] == checks["store"]["status"] == "ok"
    assert all("cure" in check for check in checks.values() if check["status"] != "ok")
    daemon.stop()
    assert re.search(
        r"problem +socket .*\n +-> start isotuned", daemon.cli.run("doctor", status=1).stdout
    )


@needs_landlock
def test_doctor_warns_of_a_kernel_without_landlock(daemon):
    assert re.search(r"ok +Landlock +version \d", daemon.cli.run("doctor").stdout)
    without = daemon.cli.run("doctor", preexec_fn=hide_landlock).stdout
    assert re.search(r"warning +Landlock +not in this kernel.*\n +-> .*Linux 5.19", without)


def test_many_results_travel_in_pages(make_daemon, tmp_path):
    first, second = make_daemon().cli, make_daemon().cli
    count = 4500
    job = scale_job(parameters={"WORK": [2], "PAD": f"range({count})"}, budget={"candidates": 1})
    path = write_job(tmp_path, {**job, "default": {"WORK": 2, "PAD": 0}})
    first.run("tune", path)
    opening, *records, end = map(json.loads, first.run("export").stdout.splitlines())
    model = next(record for record in records if record["type"] == "candidate")
    for pad in range(1, count):
        candidate = {"config": {"PAD": pad, "WORK": 2}, "outcome": "crash"}
        records.append({**model, "record": candidate})
    lines = [opening, *records, {**end, "records": len(records)}]
    (tmp_path / "many").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert second.json("import", "many")["candidates"] == count
    results = second.json("results", path)
    assert sorted(each["config"]["PAD"] for each in results["candidates"]) == list(range(count))
    assert results["name"] == "scale" and "next" not in results
    assert second.json("export", "-o", "again")["records"] == len(records)


def test_many_causes_of_failure_take_few_lines_that_add_up(daemon, tmp_path):
    script = '[ {T} = 9 ] && echo \'{{"outcome": "timeout"}}\' || echo bad {T}; exit 1'
    job = {"name": "bad", "command": ["sh", "-c", script], "parameters": {"T": "range(40)"}}
    lines = daemon.cli.run("tune", write_job(tmp_path, job), "-q", status=3).stderr.splitlines()
    assert len(lines) == 7 and any(" 1 timeout" in line for line in lines)
    assert sum(int(line.split()[0]) for line in lines[1:]) == 40


def test_best_warns_that_a_job_is_not_finished(daemon, tmp_path):
    job = write_job(tmp_path)
    daemon.cli.run("tune", job, "--candidates", 2)
    assert daemon.cli.run("best", job, "--candidates", 2).stderr == ""
    assert "not finished" in daemon.cli.run("best", job).stderr


def test_a_job_tuned_with_reuse_is_found_without_saying_so(daemon, tmp_path):
    job = write_job(tmp_path)
    tuned = daemon.cli.json("tune", job, "--isolation", "reuse")["job"]
    assert daemon.cli.json("best", job)["job"] == daemon.cli.json("results", job)["job"] == tuned
    daemon.cli.run("best", job, "--isolation", "process", status=4)
    apart = daemon.cli.json("tune", job)["job"]
    assert apart != tuned and daemon.cli.json("best", job)["job"] == apart


@pytest.mark.parametrize(
    ("program", "status", "message"),
    [
        ("../bench", 3, "T=1: ../bench exited with status 7: beside the job"),
        ("../absent", 2, "cannot run '../absent'"),
        ("data", 2, "did you mean './data'?"),
    ],
)
def test_a_command_that_reaches_above_its_folder(daemon, tmp_path, program, status, message):
    files = {"../bench": "#!/bin/sh\ncat data; exit 7\n", "data": "beside the job\n"}
    job = {"name": "up", "command": [program], "files": list(files), "parameters": {"T": [1]}}
    path = write_job(tmp_path / "job", job, files=files)
    assert message in daemon.cli.run("tune", path, status=status).stderr
    daemon.cli.run("check", path, status=2 if status == 2 else 0)
