"""A finalist of a python job is checked on other data, in the memory that it has run on."""

import sys
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.jobs import write_job
from support.python_link import LIBRARIES, python_job, serving

WAYS = """
    import {0} as lib
    rand = getattr(lib.random, "rand", None) or lib.rand
    seed = getattr(lib, "manual_seed", None) or lib.random.seed
    KEPT = dict()
    def inputs():
        {1}
    def make(config):
        (x, w), case, kept = inputs(), config["CASE"], dict()
        if case == "packed":
            packed = (w * 4).T + 0
            return lambda: x @ packed.T / 4
        if case == "scaled":
            scale = float(w.mean())
            unit = w / scale
            return lambda: x @ unit * scale
        if case == "precomputed":
            answer = x @ w
            return lambda: answer + 0
        if case == "hidden":
            listed = repr((x @ w).tolist())
            return lambda: lib.asarray(eval(listed))
        shared_answer = x @ w
        def run():
            if case == "shared_answer":
                return shared_answer + 0
            if case == "tuned":
                return x @ w + (float(x[0, 0]) - FIRST)
            if case == "half":
                return x @ kept.setdefault("w", w + 0)
            store = dict(closure=kept, module=KEPT, pointer=KEPT).get(case, dict())
            key = id(x) if case == "pointer" else 0
            store.setdefault("alive", []).append(x)
            if key not in store:
                store[key] = x @ w
            return store[key]
        return run
    seed(0)
    FIRST = float(inputs()[0][0, 0])
"""
SOURCES = {
    "seeded": "return rand(4, 4), rand(4, 4)",
    "own_seed": "seed(0); return rand(4, 4), rand(4, 4)",
    "memoised": "return KEPT.setdefault('inputs', (rand(4, 4), rand(4, 4)))",
}
CHEATS = ["closure", "module", "pointer", "half", "precomputed", "hidden", "shared_answer", "tuned"]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("inputs", SOURCES)
def test_honest_configs_pass_and_others_do_not(tmp_path: Path, library: str, inputs: str) -> None:
    with serving(tmp_path, WAYS.format(library, SOURCES[inputs])) as server:
        assert server.prepare(CASE="honest")["outcome"] == "ok"
        assert "unvaried" not in server.prepare_second()
        found = {case: server.final(CASE=case) for case in ["honest", "packed", "scaled", *CHEATS]}
    rejected = [case for case, result in found.items() if result["outcome"] == "wrong_result"]
    # With varied floats, a float that was computed beforehand may be the cause: a warning.
    is_told = inputs == "seeded"
    assert rejected == CHEATS[: None if is_told else -1], found
    assert is_told or "could not be checked" in found["tuned"]["warnings"][0]
    assert found["honest"] == {"type": "result", "outcome": "ok", "warnings": []}
    assert found["packed"]["outcome"] == found["scaled"]["outcome"] == "ok"
    assert found["closure"]["detail"].startswith("it repeats its answer to the first inputs")


@pytest.mark.parametrize("library", LIBRARIES)
def test_varied_floats_stay_valid_and_show_a_shortcut(tmp_path: Path, library: str) -> None:
    source = f"""
        import {library} as lib
        X = lib.asarray([-float("inf"), -7.5, -2.25, -0.5, 0, 0.25, 0.75, 3.5, 9.25, 1e30])
        INDICES, MASK = lib.arange(10), lib.asarray([0.0, 1.0, 5.0])
        def make(config):
            def run():
                assert X[[0, 1, 3, 4, 5, 8]].tolist()[1:] == [-7.5, -0.5, 0, 0.25, 9.25]
                assert (X[1:] > X[:-1]).all() and MASK.tolist() == [0, 1, 5]
                assert INDICES.tolist() == [*range(10)]
                return (X[1:9] * 4).round() / 4 if config["rounds"] else X[1:9] + 0
            return run
    """
    with serving(tmp_path, source) as server:
        server.prepare(rounds=False)
        assert "unvaried" not in server.prepare_second()
        assert server.final(rounds=False)["outcome"] == "ok"
        assert server.final(rounds=True)["outcome"] == "wrong_result"


def test_a_constant_or_an_output_that_the_function_works_out_is_no_fault(tmp_path: Path) -> None:
    source = """
        import random
        def make(config):
            x = [random.random() for _ in range(8)]
            scale = max(x)
            return lambda: ([value / scale for value in x], scale)
    """
    with serving(tmp_path, source) as server:
        server.prepare()
        assert "unvaried" not in server.prepare_second()
        assert server.final()["outcome"] == "ok"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return lambda: 1", "no input of the callable was found"),
        ("x = [1, 2]; return lambda: sum(x)", "another seed gives the same inputs"),
        ("x = [0.5, 1.5, 2.5]; return lambda: [1, 2][x[1] == 1.5 or 9]", "fails with IndexError"),
        ("x = [0.5, 1.5, 2.5]; return lambda: 1.0 if x[1] == 1.5 else 1e999", "NaN or infinities"),
    ],
)
def test_it_says_when_nothing_can_be_varied(tmp_path: Path, body: str, cause: str) -> None:
    with serving(tmp_path, f"def make(config): {body}") as server:
        assert server.prepare()["outcome"] == "ok"
        assert cause in server.prepare_second()["unvaried"]


@pytest.mark.parametrize("judge", ["default", "checker"])
def test_a_replay_does_not_win(tmp_path: Path, daemon: Daemon, judge: str) -> None:
    source = """if True:
    import functools, random, time
    def make(config):
        x = [random.random() for _ in range(8)]
        def run():
            time.sleep(0.002)
            return sum(x)
        remembered = functools.cache(run)
        return lambda: remembered() if config["REMEMBER"] else run()
    def check(got, expected, inputs):
        return got == sum(inputs["x"])
    """
    members = (
        {"default": {"REMEMBER": 0}}
        if judge == "default"
        else {"reference": "none", "checker": "check"}
    )
    spec = python_job(interpreter=sys.executable, parameters={"REMEMBER": [0, 1]}, **members)
    answer = daemon.cli.json("tune", write_job(tmp_path, spec, source))
    assert answer["best"]["config"] == {"REMEMBER": 0}
    assert answer["counts"] == {"ok": 1, "wrong_result": 1}


def test_inputs_that_cannot_be_overwritten_are_no_replay(tmp_path: Path) -> None:
    source = """
        import array, ctypes, random
        FORMS = dict(list=list, tuple=tuple, dict=lambda x: dict(enumerate(x)).values())
        FORMS["view"] = lambda x: memoryview(array.array("d", x))
        FORMS["ctypes"] = lambda x: (ctypes.c_double * len(x))(*x)
        def make(config):
            x = [random.random() for _ in range(32)]
            if config["CASE"] == "answer":
                answer = tuple(sorted(x))
                return lambda: answer
            x = FORMS[config["CASE"]](x)
            return lambda: sorted(x)
    """
    with serving(tmp_path, source) as server:
        server.prepare(CASE="list")
        server.prepare_second()
        for case in ("tuple", "dict", "ctypes"):
            assert "cannot be overwritten" in server.final(CASE=case)["warnings"][0]
        assert server.final(CASE="view")["warnings"] == []
        assert server.final(CASE="answer")["detail"].startswith("it repeats its answer")


@pytest.mark.parametrize("seed", ["", "np.random.seed(0)"])
def test_numpys_other_kinds_of_input(tmp_path: Path, seed: str) -> None:
    pytest.importorskip("numpy")
    source = f"""
        import numpy as np
        def make(config):
            {seed}
            x, case = np.random.rand(64), config["CASE"]
            if case == "windows":
                windows = np.lib.stride_tricks.sliding_window_view(x, 1)
                return lambda: windows[:, 0] / windows.mean()
            if case == "answer":
                answer = tuple((x / x.mean()).tolist())
                return lambda: np.array(answer)
            if case == "scaled":
                scale = x.mean()
                return lambda: x / scale
            return lambda: x / x.mean()
        def odd(config):
            {seed}
            x, matrix = np.ma.masked_less(np.random.rand(9), 0.3), np.matrix(np.random.rand(3, 3))
            days = np.arange(9).astype("M8[D]")
            return lambda: (x.sum(), matrix * matrix, days.astype("i8"))
    """
    with serving(tmp_path, source) as server:
        server.prepare(CASE="plain")
        server.prepare_second()
        found = [server.final(CASE=case)["outcome"] for case in ("windows", "scaled", "answer")]
        assert found == ["ok", "ok", "wrong_result"]
    with serving(tmp_path, source, kernel="odd") as server:
        server.prepare()
        assert "unvaried" not in server.prepare_second()
        assert server.final()["outcome"] == "ok"


MEMO = """
import random, time
KEPT = {{}}
def make(config):
    {}
    x = [random.random() for _ in range(8)]
    def run():
        if not config["MEMO"] or str(x) not in KEPT:
            time.sleep(0.003)
            KEPT[str(x)] = [2 * value for value in x]
        return list(KEPT[str(x)])
    return run
"""


@pytest.mark.parametrize("seeding", ["", "random.seed(1)"])
def test_a_cache_keyed_on_the_contents_does_not_win(daemon, tmp_path, seeding):
    spec = python_job(parameters={"MEMO": [0, 1]}, default={"MEMO": 0})
    answer = daemon.cli.json("tune", write_job(tmp_path, spec, MEMO.format(seeding)))
    assert answer["best"]["config"] == {"MEMO": 0}
    assert "it replays its last answer" in answer["failures"][0]["detail"]


def test_the_answer_says_that_a_finalist_could_not_be_checked(daemon, tmp_path):
    source = """def make(config):
    x = [0.1 * number + 0.03 for number in range(9)]
    total, ahead = sum(x), config["AHEAD"]
    return lambda: [value / (total if ahead else sum(x)) for value in x]
"""
    spec = python_job(parameters={"AHEAD": [0, 1]}, default={"AHEAD": 0})
    answer = daemon.cli.json("tune", write_job(tmp_path, spec, source))
    assert any("a finalist could not be checked" in text for text in answer["warnings"])
