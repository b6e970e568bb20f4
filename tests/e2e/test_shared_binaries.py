"""Configs share a binary only where the compiler cannot have read what they differ in."""

import pytest

from support.jobs import write_job

BODY = "void f(int *out, int a) {{ out[0] = {} >= 0; }}\n"
JOB = {
    "name": "f",
    "source": "f.c",
    "kernel": "f",
    "parameters": {"AB": "range(1, 7)"},
    "arguments": [
        {"name": "out", "type": "i32", "count": 1, "role": "out"},
        {"name": "a", "type": "i32", "value": "AB"},
    ],
}


@pytest.mark.parametrize(
    ("source", "changes", "binaries_made"),
    [
        (BODY.format("a"), {}, 1),
        (BODY.format("a + AB"), {}, 6),
        ("#define JOIN(x, y) x##y\n" + BODY.format("a + JOIN(A, B)"), {}, 6),
        (BODY.format("a + A\\\nB"), {}, 6),
        ('#include "uses.h"\n' + BODY.format("a + USED"), {}, 6),
        (BODY.format("a + USED"), {"options": ["-DUSED=AB"]}, 6),
        (BODY.format("a + USED"), {"defines": {"USED": "'AB'"}}, 6),
        (BODY.format("a + USED"), {"options": ["@flags.rsp"], "files": ["flags.rsp"]}, 6),
        (BODY.format("a + USED"), {"options": ["-include", "uses.h"], "files": ["uses.h"]}, 6),
    ],
    ids=["unused", "used", "pasted", "spliced", "header", "option", "define", "response", "forced"],
)
def test_binaries_made(daemon, tmp_path, source, changes, binaries_made):
    files = {"uses.h": "#define USED AB\n", "flags.rsp": "-DUSED=AB\n"}
    path = write_job(tmp_path, {**JOB, **changes}, source, files)
    daemon.cli.run("tune", path, "--candidates", 1)
    daemon.cli.run("tune", path, "--candidates", 6)
    candidates = daemon.cli.json("results", path)["candidates"]
    assert len(candidates) == 6
    assert sum("compile_ms" in each for each in candidates) == binaries_made


@pytest.mark.parametrize(("body", "outcome"), [("a", "ok"), ("undeclared", "compile_error")])
def test_configs_in_flight_share_one_compile_and_its_failure(daemon, tmp_path, body, outcome):
    path = write_job(tmp_path, JOB, BODY.format(body))
    daemon.cli.run("tune", path, "--candidates", 2, status=0 if outcome == "ok" else 3)
    candidates = daemon.cli.json("results", path)["candidates"]
    assert [each["outcome"] for each in candidates] == [outcome] * 2
    assert sum("compile_ms" in each for each in candidates) == 1
