"""Layout steps, tables of pointers, launch attributes, and what a job leaves to the compiler."""

import pytest

from support.jobs import write_job
from support.launchers import N, X, Y
from support.stand_in_driver import StandIn, needs_stand_in

SOURCE = """
struct tag {};
void spread(float *y, float *padded, const float *x, int n)
{
    for (int i = 0; i < n; i++)
        padded[i * STEP] = x[i], y[i] = 2 * x[i];
    for (volatile long i = 0; i < 20000000L * (STEP == 2); i++) {
    }
}
void gather(float *y, const float *padded, int n)
{
    for (int i = 0; i < n && STEP != 3; i++)
        y[i] = 2 * padded[i * STEP];
}
void plain(float *y, const float *x, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = 2 * x[i];
}
void by_rows(struct tag tag, float **rows, int n)
{
#ifdef __OPTIMIZE__
    for (int i = 0; i < n; i++)
        rows[i / 8 * 2][i % 8] = 2 * rows[i / 8 * 2 + 1][i % 8];
#endif
}
"""
BASE = {
    "source": "k.c",
    "problem": {"N": 64},
    "reference": {"kernel": "plain", "args": ["y", "x", "n"]},
}
ROWS = {"name": "rows", "type": "pointers", "of": ["y", "x"], "count": "N / 4", "stride": 8}


def tuned(daemon, path, name):
    daemon.cli.run("tune", path)
    return {each["config"][name]: each for each in daemon.cli.json("results", path)["candidates"]}


def outcomes(found):
    return {value: each["outcome"] for value, each in found.items()}


def test_a_layout_step_is_untimed_and_cannot_do_the_work(daemon, tmp_path):
    padded = {"name": "padded", "type": "f32", "count": "N * STEP", "role": "scratch"}
    job = {
        **BASE,
        "kernel": "gather",
        "args": ["y", "padded", "n"],
        "layout": {"kernel": "spread"},
        "parameters": {"STEP": [1, 2, 3]},
        "arguments": [Y, padded, X, N],
    }
    found = tuned(daemon, write_job(tmp_path, job, SOURCE), "STEP")
    assert outcomes(found) == {1: "ok", 2: "ok", 3: "wrong_result"}
    assert found[2]["time_ms"] < 1


def test_a_table_an_empty_struct_and_an_option_as_a_parameter(daemon, tmp_path):
    job = {
        **BASE,
        "kernel": "by_rows",
        "args": ["tag", "rows", "n"],
        "options": ["-O{LEVEL}", "-DSTEP=(int[]){LEVEL}[0]"],
        "parameters": {"LEVEL": [0, 2]},
        "arguments": [Y, ROWS, X, N, {"name": "tag", "type": "struct", "fields": []}],
    }
    job["reference"] = {**BASE["reference"], "config": {"LEVEL": 2}}
    found = tuned(daemon, write_job(tmp_path, job, SOURCE), "LEVEL")
    assert outcomes(found) == {0: "wrong_result", 2: "ok"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stride": 10}, "its last pointer lies past the 64 elements of y"),
        ({"of": "rows"}, "rows is a table of pointers itself"),
        ({"of": "n"}, "n is not a buffer"),
        ({"of": []}, "of: is empty"),
        ({"stride": None}, "stride"),
    ],
)
def test_a_bad_table_is_refused(cli, tmp_path, changes, message):
    table = {key: value for key, value in {**ROWS, **changes}.items() if value is not None}
    job = {**BASE, "kernel": "plain", "parameters": {"STEP": [1]}, "arguments": [Y, X, N, table]}
    assert message in cli.run("check", write_job(tmp_path, job, SOURCE), status=2).stderr


@needs_stand_in
@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_the_source_computes_shared_bytes_and_attributes_reach_the_driver(
    make_daemon, tmp_path, compiler
):
    source = """
        template <int ROWS> struct Tile { float values[ROWS][250]; };
        __global__ void k(float *y) {}"""
    job = {
        "source": "k.cu",
        "compiler": compiler,
        "kernel": "k",
        "grid": "2000 if ROWS == 2 else 1",
        "block": 32,
        "cooperative": True,
        "programmatic": "ROWS == 100",
        "shared_bytes": {"source": "sizeof(Tile<ROWS>)"},
        "problem": {"N": 32},
        "parameters": {"ROWS": [1, 2, 100, 300]},
        "arguments": [Y],
    }
    with StandIn() as driver:
        found = tuned(make_daemon(env=driver.env), write_job(tmp_path, job, source), "ROWS")
        assert outcomes(found) == {1: "ok", 2: "over_limit", 100: "ok", 300: "over_limit"}
        assert "(720)" in found[2]["detail"]
        assert "300000 dynamic" in found[300]["detail"]
        assert {each["shared_bytes"] for each in driver.events("launch")} == {1000, 100000}
        cooperative, programmatic = 2, 6
        assert {each["id"] for each in driver.events("attribute")} == {cooperative, programmatic}
