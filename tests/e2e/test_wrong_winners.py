"""Configs and references that are wrong in ways that one comparison does not show."""

import json
import re

import pytest

from support.jobs import scale_job, write_job

SLOW = "for (volatile int spin = 0; spin < 300000; spin++) ;"
OUT = {"name": "out", "type": "f32", "count": "N", "role": "out"}
X = {"name": "x", "type": "f32", "count": "N"}
N = {"name": "n", "type": "i32", "value": "N"}


def kernel(folder, body, element="float", files=None, **changes):
    """FAST = 0 is slow, and is the default."""
    source = f"""#include <math.h>
    #include <string.h>
    void scale({element} *out, const float *x, int n) {{ if (!FAST) {SLOW} {body} }}
    """
    changes = {"parameters": {"FAST": [0, 1]}, "default": {"FAST": 0}, **changes}
    return write_job(folder, scale_job(**changes), source, files)


def details(daemon, job):
    candidates = daemon.cli.json("results", job)["candidates"]
    return {each["config"]["FAST"]: each.get("detail") for each in candidates}


@pytest.mark.parametrize(
    ("element", "kind", "body"),
    [
        ("float", "f32", "out[i] += x[i];"),
        ("float", "f32", "out[i] = i % 10 ? out[i] + x[i] : 1;"),
        ("float", "f32", "out[i] = fmaxf(out[i], x[i]);"),
        ("float", "f32", "out[i] = x[i + 1];"),
        ("int", "i32", "out[i] += x[i] > 0;"),
        ("signed char", "i8", "out[i] |= x[i] > 0;"),
    ],
)
def test_poison_that_reaches_the_reference_s_output_refuses_the_job(
    daemon, tmp_path, element, kind, body
):
    arguments = [{**OUT, "type": kind}, X, N]
    loop = f"for (int i = 0; i < n; i++) {body}"
    job = kernel(tmp_path, loop, element, arguments=arguments, problem={"N": 1001})
    said = daemon.cli.run("tune", job, status=2).stderr
    assert "elements of out" in said and '"fill"' in said and "past the end of an input" in said
    daemon.cli.run("best", job, status=4)


def test_the_cure_for_poison_is_a_fill(daemon, tmp_path):
    body = "for (int i = 0; i < n; i += 1 + FAST) out[i] += x[i];"
    job = kernel(tmp_path, body, arguments=[{**OUT, "fill": 0}, X, N])
    assert daemon.cli.json("tune", job)["counts"] == {"ok": 1, "wrong_result": 1}


@pytest.mark.parametrize("fill", [{}, {"fill": 0}])
def test_a_reference_that_writes_a_few_elements_gets_a_warning(daemon, tmp_path, fill):
    body = "for (int i = 0; i < 16; i++) out[i] = x[i];"
    answer = daemon.cli.json("tune", kernel(tmp_path, body, arguments=[{**OUT, **fill}, X, N]))
    assert any("only 16 of the 1024 elements of out" in text for text in answer["warnings"])


REPLAYS = """static float kept[1024]; static const void *seen[2];
if (!FAST || seen[0] != x || seen[1] != out) for (int i = 0; i < n; i++) kept[i] = sinf(x[i]);
seen[0] = x, seen[1] = out;
memcpy(out, kept, sizeof kept);"""


@pytest.mark.parametrize("default", [0, 1])
def test_a_config_that_replays_its_answer_for_the_same_pointers_loses(daemon, tmp_path, default):
    job = kernel(tmp_path, REPLAYS, default={"FAST": default})
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 0}
    assert details(daemon, job)[1].startswith("on a second set of inputs: out[0] is ")


def test_a_config_that_is_right_only_for_the_first_values_loses(daemon, tmp_path):
    shown = kernel(tmp_path, "for (int i = 0; i < n; i++) out[i] = FAST ? 1e9 : x[0];")
    daemon.cli.run("tune", shown)
    first = re.search(r"expected (\S+);", details(daemon, shown)[1])[1]
    job = kernel(tmp_path, f"for (int i = 0; i < n; i++) out[i] = FAST ? {first} : x[0];")
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 0}
    assert "second set" in details(daemon, job)[1]


def test_inputs_from_files_are_not_varied_and_the_answer_says_so(daemon, tmp_path):
    arguments = [OUT, {**X, "fill": {"file": "x.raw"}}, N]
    job = kernel(tmp_path, REPLAYS, arguments=arguments, files={"x.raw": b"\0\0\x80\x3f" * 1024})
    warnings = daemon.cli.json("tune", job)["warnings"]
    assert any("second set of inputs was left out for x" in text for text in warnings)


def test_a_first_config_that_is_outvoted_gives_no_winner_until_one_is_named(daemon, tmp_path):
    body = "for (int i = 0; i < n; i++) out[i] = x[i] * (FAST == 9 ? 3 : 2 + FAST * 1e-6f);"
    space = {"parameters": {"FAST": [9, 1, 2, 3]}}
    job = kernel(tmp_path, body, default=None, **space)
    for command in ("tune", "tune", "best"):
        said = daemon.cli.run(command, job, status=3).stderr
        assert "outvoted: 3 configs" in said and "(FAST=9)" in said
    job = kernel(tmp_path, body, default={"FAST": 2}, **space)
    assert daemon.cli.json("tune", job)["counts"] == {"ok": 3, "wrong_result": 1}


NO_TAIL = "for (int i = 0; i < (FAST ? n / 8 * 8 : n); i++) out[i] = x[i] + 1;"


@pytest.mark.parametrize("default", [0, 1])
def test_verify_at_shows_a_winner_that_is_wrong_at_another_size(daemon, tmp_path, default):
    job = kernel(tmp_path, NO_TAIL, default={"FAST": default})
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 1}
    assert "right at N=2048" in daemon.cli.run("verify", job, "--at", "N=2048").stdout
    said = daemon.cli.run("verify", job, "--at", "N=8,1021", status=3).stdout
    assert "right at N=8" in said and "at N=1021: out[1016] is nan" in said
    assert "--at: unknown key" in daemon.cli.run("verify", job, "--at", "M=1", status=2).stderr


def test_verify_at_fails_where_the_winner_breaks_a_constraint(daemon, tmp_path):
    job = kernel(tmp_path, NO_TAIL, constraints=["not FAST or N % 8 == 0"], validate=[{"N": 9}])
    answer = daemon.cli.json("tune", job)
    assert answer["best"]["config"] == {"FAST": 1}
    assert any("not checked at N=9" in text for text in answer["warnings"])
    assert "breaks the constraint" in daemon.cli.run("verify", job, "--at", "N=9", status=3).stdout


@pytest.mark.parametrize("default", [0, 1])
def test_validate_rejects_it_and_explain_says_why(daemon, tmp_path, default):
    job = kernel(tmp_path, NO_TAIL, default={"FAST": default}, validate=[{"N": 64}, {"N": "N - 3"}])
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 0}
    assert "at N=1021: out[1016] is nan" in daemon.cli.run("explain", job).stdout
    daemon.cli.run("repro", job, "-o", "repro")
    assert "1021" in (tmp_path / "repro" / "problem.c").read_text()


def test_defines_follow_the_problem_that_is_validated(daemon, tmp_path):
    body = "for (int i = 0; i < SIZE; i++) out[i] = FAST && SIZE < 8 ? 0 : x[i];"
    job = kernel(tmp_path, body, defines={"SIZE": "N"}, validate={"N": 5})
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 0}
    assert details(daemon, job)[1].startswith("at N=5: out[0] is 0,")


def test_an_error_at_another_problem_names_its_entry(daemon, tmp_path):
    job = kernel(tmp_path, NO_TAIL, validate=[{"N": 8}, {"N": 0}])
    assert "validate[1]: arguments[0].count" in daemon.cli.run("tune", job, status=2).stderr
    arguments = [OUT, {**X, "fill": {"file": "x.raw"}}, N]
    files = {"x.raw": bytes(4096)}
    job = kernel(tmp_path, NO_TAIL, arguments=arguments, files=files, validate=[{"N": 8}])
    assert "validate[0]: x.raw" in daemon.cli.run("tune", job, status=2).stderr


def test_outputs_that_vary_are_reported_or_rejected(daemon, tmp_path):
    body = """static int launches; launches++;
    for (int i = 0; i < n; i++) out[i] = x[i] * (1 + FAST * (launches % 7) * 1e-6f);"""
    answer = daemon.cli.json("tune", kernel(tmp_path, body))
    assert (answer["best"]["config"], answer["varies"]) == ({"FAST": 1}, "out")
    assert any("out differs from launch to launch" in text for text in answer["warnings"])
    job = kernel(tmp_path, body, deterministic=True)
    answer = daemon.cli.json("tune", job)
    assert answer["best"]["config"] == {"FAST": 0} and "varies" not in answer
    assert "out differs from launch to launch" in details(daemon, job)[1]


def test_a_lock_file_of_version_1_is_marked_and_tuning_starts_from_it(daemon, tmp_path):
    body = "for (int i = 0; i < n; i++) out[i] = x[i] + FAST * 1e-9f;"
    job = kernel(tmp_path, body, parameters={"FAST": "range(500)"}, budget={"candidates": 2})
    lock = tmp_path / "isotune.lock"
    daemon.cli.run("tune", job, "--lock", lock)
    assert "predates_checks" not in daemon.cli.json("best", job, "--lock", lock)
    document = json.loads(lock.read_text())
    del document["entries"][0]["method"]
    document["entries"][0]["config"] = {"FAST": 321}
    lock.write_text(json.dumps(document))
    assert "predates the stricter checks" in daemon.cli.run("best", job, "--lock", lock).stderr
    daemon.cli.run("gc", "--max-bytes", "0")
    daemon.cli.run("tune", job, "--lock", lock)
    answer = daemon.cli.json("best", job, "--lock", lock)
    assert answer["best"]["config"] == {"FAST": 321} and "predates_checks" not in answer
