"""What a job may say about being right: tolerances, mismatch, any order and a checker."""

import re

import pytest

from support.jobs import scale_job, write_job
from support.stand_in_driver import StandIn, needs_stand_in

SOURCE = """#include <math.h>
#include <stddef.h>
void scale(%s *a, %s *b, const float *x, int n)
{
    for (int i = 0; i < n; i++) { %s }
}
"""
C_TYPES = {"f32": "float", "i32": "int", "i8": "signed char"}


@pytest.fixture
def detail(daemon, tmp_path):
    """Tunes a kernel with the outputs a and b, and gives the detail of OTHER = 1, if it fails."""

    def tune(body, a, b, more="", status=0, **changes):
        outputs = [{"name": "a", **a}, {"name": "b", **b}]
        arguments = [{"count": "N", "role": "out", **output} for output in outputs]
        arguments += scale_job()["arguments"][1:]
        changes = {"parameters": {"OTHER": [0, 1]}, "default": {"OTHER": 0}, **changes}
        source = SOURCE % (C_TYPES[a["type"]], C_TYPES[b["type"]], body) + more
        job = write_job(tmp_path, scale_job(arguments=arguments, **changes), source)
        done = daemon.cli.run("tune", job, status=status)
        if status:
            return done.stderr
        candidates = daemon.cli.json("results", job)["candidates"]
        return next(each.get("detail") for each in candidates if each["config"]["OTHER"])

    return tune


F32, I32, I8 = ({"type": name} for name in ("f32", "i32", "i8"))


def test_the_job_s_atol_reaches_integers_only_without_a_float_output(detail):
    body = "a[i] = OTHER ? 20 * x[i] : roundf(20 * x[i]); b[i] = i;"
    assert detail(body, I8, I32, tolerance={"atol": 1}) is None
    assert "a tolerance of its own" in detail(body, I8, F32, tolerance={"atol": 1})
    assert detail(body, {**I8, "tolerance": {"atol": 1}}, F32) is None


def test_each_output_has_its_own_tolerance(detail):
    body = "a[i] = b[i] = x[i] * (1 + OTHER * 0.01f);"
    loose = {**F32, "tolerance": {"rtol": 0.02}}
    assert detail(body, loose, F32).startswith("b[")
    assert detail(body, loose, loose) is None
    assert (
        detail(body, {**F32, "tolerance": {"rtol": 1e-3}}, F32, tolerance={"rtol": 0.02})[0] == "a"
    )


@pytest.mark.parametrize("key", ["atol", "mismatch"])
def test_a_rejection_says_what_would_pass(detail, key):
    body = "a[i] = i + (OTHER && i % 100 == 0) * 7.31f; b[i] = i;"
    needed = float(re.search(rf"would pass with .*{key} ([\d.e-]+)", detail(body, F32, F32))[1])
    assert detail(body, {**F32, "tolerance": {key: needed}}, F32) is None
    assert detail(body, {**F32, "tolerance": {key: 0.9 * needed}}, F32)


def test_a_mismatch_does_not_excuse_what_is_unwritten(detail):
    body = "a[i] = i; if (!OTHER || i < n - 1) b[i] = i;"
    said = detail(body, F32, I32, tolerance={"mismatch": 0.5})
    assert said.startswith("b[1023]") and "not written" in said and "would pass" not in said


def test_any_order(detail):
    free = {"order": "any"}
    compacts = """static int k; k *= !!i; int j = OTHER ? n - 1 - i : i;
        if (x[j] > 0) a[k] = x[j], b[k++] = j"""
    assert detail(compacts + ";", F32, I32)
    assert detail(compacts + ";", {**F32, **free}, {**I32, **free}) is None
    said = detail(compacts + " + OTHER * (k == 5) * n;", {**F32, **free}, {**I32, **free})
    assert said.startswith("b[") and "; 1 of 1024 elements differ" in said


CHECKER = """
static const char *sums_to_x(const void *got[], const void *expected[], const void *initial[],
                             const size_t counts[])
{
    const float *a = got[0], *b = got[1], *x = got[2], *before = initial[1];
    if (counts[0] != (size_t) *(const int *)got[3] || !expected[0] != !%d)
        return "it was not shown what it should be";
    for (size_t i = 0; i < counts[0]; i++)
        if (!(fabsf(a[i] + b[i] - before[i] - x[i]) < 1e-4f))
            return "a and b do not add up";
    return NULL;
}
"""
SPLITS = "a[i] = x[i] * OTHER / 2; b[i] += x[i] - a[i]"
INOUT = {**F32, "role": "inout"}


@pytest.mark.parametrize("reference", [None, "none"])
def test_a_checker_decides_in_place_of_the_comparison(detail, reference):
    more, job = CHECKER % (reference is None), {"checker": "sums_to_x", "reference": reference}
    assert detail(SPLITS + ";", F32, INOUT, more, validate=[{"N": 77}], **job) is None
    said = detail(SPLITS + " + OTHER * (n == 77);", F32, INOUT, more, validate=[{"N": 77}], **job)
    assert said == "at N=77: sums_to_x() says: a and b do not add up"


def test_a_reference_that_the_checker_rejects_gives_way_or_ends_the_job(detail):
    body = SPLITS + " + !OTHER;"
    assert detail(body, F32, INOUT, CHECKER % 1, checker="sums_to_x") is None
    named = {"checker": "sums_to_x", "reference": {"config": {"OTHER": 0}}}
    assert "do not add up" in detail(body, F32, INOUT, CHECKER % 1, status=2, **named)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("", "undeclared"),
        ("int check(void *a, void *b, void *c, void *d) { return 1; }", "returns NULL"),
    ],
)
def test_a_checker_that_is_missing_or_of_another_type_ends_the_job(detail, more, message):
    said = detail("a[i] = b[i] = i;", F32, F32, more, status=2, checker="check")
    assert "checker: it does not compile" in said and message in said


def test_a_checker_is_compiled_with_a_config_that_meets_the_constraints(detail):
    more = CHECKER % 1 + '_Static_assert(OTHER != 7, "");'
    space = {"parameters": {"OTHER": [7, 0, 1]}, "constraints": ["OTHER < 7"], "default": None}
    assert detail(SPLITS + ";", F32, INOUT, more, checker="sums_to_x", **space) is None


@needs_stand_in
def test_a_cuda_job_gets_a_checker_poisoned_shared_memory_and_a_reset_l2(make_daemon, tmp_path):
    checker = """const char *check(void **got, void **expected, void **initial, void *counts)
    { return *(char *)got[0] == 1 ? "it is one" : 0; }"""
    job = scale_job(
        language="cuda",
        source="scale.cu",
        parameters={"BLOCK": [32, 64]},
        default={"BLOCK": 32},
        grid=1,
        block="BLOCK",
        options=["--use_fast_math"],
        checker={"function": "check", "source": "check.c"},
    )
    source = "__global__ void scale(float *out, const float *x, int n) {}"
    path = write_job(tmp_path, job, source, {"check.c": checker})
    rules = [{"block": 64, "writes": [{"argument": 0, "bytes": 4096, "byte": 1}]}]
    with StandIn(kernels=rules) as driver:
        cli = make_daemon(env=driver.env).cli
        answer = cli.json("tune", path)
        events = [each["event"] for each in driver.events()]
    assert answer["failures"][0]["detail"] == "check() says: it is one"
    steps = [name for name in events if name in ("reset_l2", "flush", "poison_shared", "launch")]
    assert re.fullmatch("((reset_l2 flush )?poison_shared launch )+", " ".join(steps) + " ")
    assert "flush" in steps
    cli.run("check", path)
    (tmp_path / "check.c").write_text("not C")
    assert "checker: it does not compile" in cli.run("check", path, status=2).stderr
