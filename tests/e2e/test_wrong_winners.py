"""Configs and references that are wrong in ways that one comparison does not show."""

import hashlib
import json
import re

import pytest

from support.jobs import scale_job, write_job
from support.stores import canonical, pages, put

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
        ("float", "f32", "out[i] = fmaxf(out[i], 9 + x[i]);"),
        ("float", "f32", "out[i] = fminf(out[i], x[i] - 9);"),
        ("unsigned", "u32", "out[i] = out[i] < i + 1u ? out[i] : i + 1u;"),
        ("unsigned char", "bool", "out[i] = out[i] || x[i] > 0;"),
        ("int", "i32", "memcpy(out + i, x + i + 1, 4);"),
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


def test_an_output_in_any_order_may_not_build_on_poison_either(daemon, tmp_path):
    arguments = [{**OUT, "order": "any"}, X, N]
    job = kernel(tmp_path, "for (int i = 0; i < n; i++) out[i] += x[i];", arguments=arguments)
    assert "never written" in daemon.cli.run("tune", job, status=2).stderr


@pytest.mark.parametrize(("pick", "start"), [("fmaxf", "-INFINITY"), ("fminf", "INFINITY")])
def test_a_config_that_counts_on_dropping_the_poison_loses(daemon, tmp_path, pick, start):
    body = f"""for (int i = 0; i < n; i++) {{
        if (!FAST) out[i] = {start};
        out[i] = {pick}(out[i], x[i]); }}"""
    job = kernel(tmp_path, body)
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 0}
    assert details(daemon, job)[1].startswith("with other leftovers in unwritten memory: out[")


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


def test_a_config_that_replays_its_answer_for_the_same_contents_loses(daemon, tmp_path):
    body = f"""static float kept[1024], seen[1024];
    if (memcmp(seen, x, sizeof seen) || !FAST) {{
        if (FAST) {SLOW}
        for (int i = 0; i < n; i++) kept[i] = sinf(seen[i] = x[i]); }}
    memcpy(out, kept, sizeof kept);"""
    job = kernel(tmp_path, body)
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 0}
    assert "it replays its last answer" in details(daemon, job)[1]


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


@pytest.mark.parametrize("fill", [1.5, {"expr": "i % 7"}])
def test_constants_and_expressions_are_not_varied_either(daemon, tmp_path, fill):
    job = kernel(tmp_path, REPLAYS, arguments=[OUT, {**X, "fill": fill}, N])
    assert "second set of inputs was left out" in daemon.cli.run("tune", job).stderr


def test_a_first_config_that_is_outvoted_gives_no_winner_until_one_is_named(daemon, tmp_path):
    body = "for (int i = 0; i < n; i++) out[i] = x[i] * (FAST == 9 ? 3 : 2 + FAST * 1e-6f);"
    space = {"parameters": {"FAST": [9, 1, 2, 3]}}
    job = kernel(tmp_path, body, default=None, **space)
    for command in ("tune", "tune", "best"):
        said = daemon.cli.run(command, job, status=3).stderr
        assert "outvoted: 3 configs" in said and "(FAST=9)" in said
    said = daemon.cli.run("explain", job).stdout
    assert "The reference is outvoted" in said and "constraint:" not in said
    job = kernel(tmp_path, body, default={"FAST": 2}, **space)
    assert daemon.cli.json("tune", job)["counts"] == {"ok": 3, "wrong_result": 1}


SAME = """const char *same(void **got, void **expected, void **initial, unsigned long *counts)
{ return __builtin_memcmp(got[0], expected[0], 4 * counts[0]) ? "they differ" : 0; }"""


@pytest.mark.parametrize("checker", [None, {"function": "same", "source": "same.c"}])
def test_neither_a_border_nor_a_checker_saves_it_from_the_vote(daemon, tmp_path, checker):
    body = "for (int i = FAST != 9; i < n; i++) out[i] = x[i] * (FAST == 9 ? 3 : 2);"
    space = {"parameters": {"FAST": [9, 1, 2, 3]}, "default": None}
    job = kernel(tmp_path, body, files={"same.c": SAME}, checker=checker, **space)
    assert "outvoted: 3 configs" in daemon.cli.run("tune", job, status=3).stderr


NO_TAIL = "for (int i = 0; i < (FAST ? n / 8 * 8 : n); i++) out[i] = x[i] + 1;"


@pytest.mark.parametrize("default", [0, 1])
def test_verify_at_shows_a_winner_that_is_wrong_at_another_size(daemon, tmp_path, default):
    job = kernel(tmp_path, NO_TAIL, default={"FAST": default})
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 1}
    assert "right at N=2048" in daemon.cli.run("verify", job, "--at", "N=2048").stdout
    said = daemon.cli.run("verify", job, "--at", "N=8,1021", status=3).stdout
    assert "right at N=8" in said and "at N=1021: out[1016] is nan" in said
    assert "--at: unknown key" in daemon.cli.run("verify", job, "--at", "M=1", status=2).stderr


SUMS = f"""float sum = 0;
if (FAST != 8) for (int again = 0; again < FAST; again++) {SLOW}
for (int i = 0; i < (FAST == 8 ? n / 8 * 8 : n); i++) sum += fabsf(x[i]);
*out = sum;"""


def test_verify_at_does_not_take_the_winner_s_word(daemon, tmp_path):
    space = {"parameters": {"FAST": [8, 1, 2, 3]}, "arguments": [{**OUT, "count": 1}, X, N]}
    job = kernel(tmp_path, SUMS, default=None, **space)
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 8}
    assert "3 agree with it and 0 do not" in daemon.cli.run("verify", job, "--at", "N=16").stderr
    said = daemon.cli.run("verify", job, "--at", "N=15", status=3).stdout
    assert "at N=15: 3 configs, such as FAST=1, agree on other outputs" in said
    job = kernel(tmp_path, SUMS, default={"FAST": 8}, **space)
    daemon.cli.run("tune", job)
    assert "0 agree with it and 3 do not" in daemon.cli.run("verify", job, "--at", "N=15").stderr


def test_the_winner_is_the_last_to_stand_in_for_the_reference(daemon, tmp_path):
    space = {"parameters": {"FAST": [8, 1, 2]}, "constraints": ["FAST != 2 or N % 2 == 0"]}
    arguments = [{**OUT, "count": 1}, X, N]
    job = kernel(tmp_path, SUMS, default={"FAST": 2}, arguments=arguments, **space)
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 8}
    assert "FAST=1 stands in" in daemon.cli.run("verify", job, "--at", "N=15", status=3).stderr


def test_no_config_wins_if_all_skip_the_tail(daemon, tmp_path):
    body = "for (int i = 0; i < n / 8 * 8; i++) out[i] = x[i];"
    job = kernel(tmp_path, body, validate=[{"N": 1001}])
    daemon.cli.run("tune", job, status=3)
    assert details(daemon, job)[1].startswith("at N=1001: it leaves part of an output unwritten")


@pytest.mark.parametrize("count", ["ceil_div(N, 8) * 8", "PADDED", 1024])
def test_a_config_that_writes_the_padding_does_not_displace_the_default(daemon, tmp_path, count):
    body = "for (int i = 0; i < (FAST ? (n + 7) / 8 * 8 : n); i++) out[i] = i < n ? x[i] : 7;"
    job = kernel(
        tmp_path,
        body,
        problem={"N": 1024, "PADDED": "ceil_div(N, 8) * 8"},
        arguments=[{**OUT, "count": count}, X, N],
        validate=[{"N": 4}, {"N": 1001}],
    )
    assert daemon.cli.json("tune", job)["best"]["config"] == {"FAST": 0}
    assert "the reference does not write it" in details(daemon, job)[1]


@pytest.mark.parametrize("values", [[0, 1, 2], [0, 2, 1]])
def test_duplicates_are_validated_one_by_one(daemon, tmp_path, values):
    body = "for (int i = 0; i < (FAST == 1 ? SIZE / 8 * 8 : SIZE); i++) out[i] = x[i];"
    changes = {"parameters": {"FAST": values}, "defines": {"SIZE": "N"}}
    job = kernel(
        tmp_path, body, validate=[{"N": 1001}], search={"strategy": "exhaustive"}, **changes
    )
    answer = daemon.cli.json("tune", job)
    assert answer["best"]["config"] == {"FAST": 2} and not answer["ties"]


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
    assert "validate[0]: arguments[1]" in daemon.cli.run("check", job, status=2).stderr
    reference = {"files": {"out": "x.raw"}}
    job = kernel(tmp_path, NO_TAIL, files=files, reference=reference, validate=[{"N": 8}])
    assert "only for the job's own problem" in daemon.cli.run("tune", job, status=2).stderr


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


def as_of_method_1(daemon, winner):
    """Its one job's records, as the earlier checks would have left them with that winner."""
    job, *candidates = pages(daemon, "export", "records")
    job["parts"]["method"] = 1
    job["key"] = hashlib.sha256(canonical(job["parts"]).encode()).hexdigest()
    del job["about"]["method"]
    job["verdict"]["best"] = {"config": winner, "time_ms": 1}
    record = {"config": winner, "outcome": "ok", "time_ms": 1}
    return [job, {**candidates[0], "key": job["key"], "record": record}] if candidates else [job]


@pytest.mark.parametrize(
    "body", [REPLAYS, "for (int i = 0; i < n; i++) out[i] += x[i];"], ids=["replays", "poisoned"]
)
def test_an_earlier_winner_that_tuning_has_disproved_is_served_no_more(make_daemon, tmp_path, body):
    first, second = make_daemon(), make_daemon()
    job = kernel(tmp_path, body, parameters={"FAST": [1]}, default=None)
    first.cli.run("tune", job, status=None)
    put(second, as_of_method_1(first, {"FAST": 1}))
    routes = [(job,), ("scale",), (job, "--set", "N=512", "--nearest")]
    assert all(second.cli.json("best", *route)["predates_checks"] for route in routes)
    assert second.cli.run("tune", job, status=None).returncode in (2, 3)
    assert all(second.cli.run("best", *route, status=None).returncode in (3, 4) for route in routes)


def test_an_earlier_winner_outlasts_a_tuning_that_was_cut_short(make_daemon, tmp_path):
    first, second = make_daemon(), make_daemon()
    hang = f'if (!access("{tmp_path}/hang", 0)) for (;;) ; *out = *x;'
    job = kernel(tmp_path, hang, options=["-include", "unistd.h"])
    first.cli.run("tune", job)
    put(second, as_of_method_1(first, {"FAST": 1}))
    (tmp_path / "hang").touch()
    second.cli.run("cancel", second.cli.json("tune", job, "--detach")["job"])
    assert second.cli.json("best", job)["predates_checks"]


def test_an_earlier_winner_that_is_imported_later_does_not_displace_today_s(daemon, tmp_path):
    job = kernel(tmp_path, REPLAYS)
    daemon.cli.run("tune", job)
    records = as_of_method_1(daemon, {"FAST": 1})
    records[0]["updated"] += 0.001
    put(daemon, records)
    assert daemon.cli.json("best", job)["best"]["config"] == {"FAST": 0}
