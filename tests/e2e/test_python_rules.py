"""A python job's own idea of right: rules for each output, `deterministic` and a checker."""

import re
from pathlib import Path

import pytest

from support.python_link import LIBRARIES, first_difference, serving

EVALUATES = """
    import itertools, {0} as lib
    def make(config):
        calls = itertools.count()
        return lambda: eval(config["value"], dict(lib=lib, call=next(calls)))
"""
MODULES = ["math", *LIBRARIES]


def array(module: str, values: list) -> str:
    return repr(values) if module == "math" else f"lib.asarray({values})"


@pytest.mark.parametrize("module", MODULES)
def test_each_output_has_its_own_rules(tmp_path: Path, module: str) -> None:
    def value(scores: float = 1.0, grad: float = 1.0, counts: int = 1, steps: int = 1) -> str:
        parts = [array(module, [each] * 2) for each in (scores, grad, counts, steps)]
        return "({}, dict(grad={}, counts={}), {})".format(*parts)

    outputs = {
        'result[1]["grad"]': {"tolerance": {"atol": 2}},
        "result[2]": {"tolerance": {"atol": 1}},
    }
    job = {"tolerance": {"atol": 1, "rtol": 0}, "outputs": outputs}
    with serving(tmp_path, EVALUATES.format(module), **job) as server:
        assert server.prepare(value=value())["outcome"] == "ok"
        assert server.run(value=value(scores=2.0, grad=3.0, steps=2))["outcome"] == "ok"
        for name, change in [
            ("result[0][0]", {"scores": 3.0}),
            ("result[1]['grad'][0]", {"grad": 4.0}),
            ("result[1]['counts'][0]", {"counts": 2}),
            ("result[2][0]", {"steps": 3}),
        ]:
            assert server.run(value=value(**change))["detail"].startswith(f"{name} is ")
        message = server.prepare(value="dict(a=1.0, b=2.0)")["message"]
        assert message.endswith("no output result[1]['grad']; there are: result['a'], result['b']")


def test_the_numbers_of_a_tuple_can_be_named(tmp_path: Path) -> None:
    outputs = {"result[1]": {"tolerance": {"atol": 1}}}
    with serving(tmp_path, EVALUATES.format("math"), outputs=outputs) as server:
        server.prepare(value="1.0, 5")
        assert server.run(value="1.0, 6")["outcome"] == "ok"
        assert first_difference(server.run(value="1.5, 5")) == "result[0] is 1.5, expected 1"


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize("order", ["same", "any"])
def test_what_a_rejection_proposes_passes(tmp_path: Path, module: str, order: str) -> None:
    def verdict(**tolerance: float) -> dict:
        job = {"tolerance": tolerance, "outputs": {"result": {"order": order}}}
        with serving(tmp_path, EVALUATES.format(module), **job) as server:
            server.prepare(value=array(module, [1.0] * 300))
            return server.run(value=array(module, [1.0] * 296 + [1.5111] * 4))

    detail = verdict()["detail"]
    assert detail.endswith(
        "4 of 300 elements differ; it would pass with atol 0.52 or mismatch 0.014"
    )
    for name, number in re.findall(r"(atol|mismatch) ([\d.]+)", detail):
        assert verdict(**{name: float(number)})["outcome"] == "ok"


@pytest.mark.parametrize("module", MODULES)
def test_outputs_that_vary_are_reported_or_rejected(tmp_path: Path, module: str) -> None:
    steady = f"0, {array(module, [1.0, 2.0])}"
    varying = f"{steady} if call % 2 else {array(module, [1.0 + 1e-7, 2.0])}"
    source, tolerance = EVALUATES.format(module), {"atol": 0.1}
    with serving(tmp_path, source, tolerance=tolerance) as server:
        server.prepare(value=steady)
        assert "varies" not in server.run("careful", value=steady)
        assert server.run("careful", value=varying)["varies"] == "result[1]"
    with serving(tmp_path, source, tolerance=tolerance, deterministic=True) as server:
        server.prepare(value=steady)
        assert server.run(value=steady)["outcome"] == "ok"
        assert server.run(value=varying)["detail"].startswith("result[1] differs from call to call")


CHECKED = """
    import random
    def make(config):
        x = [random.random() for _ in range(8)]
        return lambda: eval(config["value"], dict(x=x))
    def is_largest(got, expected, inputs):
        assert got in inputs["x"], "not among the inputs"
        if expected is not None and got != expected:
            return f"{got:.1f} is too small"
        return got == max(inputs["x"])
    def broken(got, expected):
        return 1 / got
"""


def test_a_checker_decides(tmp_path: Path) -> None:
    with serving(tmp_path, CHECKED, checker="is_largest") as server:
        assert server.run(value="max(x)")["outcome"] == "ok"
        assert server.run(value="min(x)")["detail"] == "is_largest rejects it"
        assert "the reference's own outputs fail" in server.prepare(value="min(x)")["detail"]
        server.prepare(value="max(x)")
        assert server.run(value="max(x)")["outcome"] == "ok"
        assert server.run(value="min(x)")["detail"] == "is_largest rejects it: 0.3 is too small"
        assert server.run(value="2")["detail"] == "is_largest rejects it: not among the inputs"


def test_a_checker_that_fails_is_the_jobs_error(tmp_path: Path) -> None:
    with serving(tmp_path, CHECKED, checker="broken") as server:
        failed = server.prepare(value="0")
        assert (
            failed["kind"] == "job" and "broken failed with ZeroDivisionError" in failed["message"]
        )
        assert "returned a value of type float" in server.prepare(value="1")["message"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_checker_gets_what_is_changed_in_place(tmp_path: Path, library: str) -> None:
    source = f"""
        import {library} as lib
        def make(config):
            x = lib.arange(4.0)
            def run():
                x[:] = x * config["by"]
            return run
        def check(got, expected, inputs):
            assert inputs["x"].tolist() == [0, 1, 2, 3]
            return (abs(got["x"]) == expected["x"]).all()
    """
    with serving(tmp_path, source, checker="check") as server:
        assert server.prepare(by=2)["outcome"] == server.run(by=-2)["outcome"] == "ok"
        assert server.run(by=3)["detail"] == "check rejects it"
