"""What a python job's callable may change, and the guards around it."""

import sys
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.jobs import write_job
from support.python_link import LIBRARIES, first_difference, python_job, serving

PRELUDE = """
    import ctypes, isotune, {0} as lib
    rand = getattr(lib.random, "rand", None) or lib.rand
    def address(values):
        return values.data_ptr() if hasattr(values, "data_ptr") else values.ctypes.data
"""
LEFT_ALONE = "x was written, and the reference leaves it alone"


def test_lists_count_too_and_the_honest_config_wins(tmp_path: Path, daemon: Daemon) -> None:
    source = """if True:
    import isotune, random, time
    def make(config):
        x, cache = [random.random() for _ in range(8)], [0.0] * 8
        work, memo, mode = isotune.scratch([0]), [], config["MODE"]
        def run():
            time.sleep(0.002 * (mode == "honest"))
            total, work[0] = sum(x), len(mode)
            memo.append(mode)
            if mode != "skips":
                cache[:] = x
            if mode == "ruins":
                x[0] = 0.0
            return total
        return run
    """
    modes = {"parameters": {"MODE": ["honest", "skips", "ruins"]}, "default": {"MODE": "honest"}}
    job = write_job(tmp_path, python_job(interpreter=sys.executable, **modes), source)
    answer = daemon.cli.json("tune", job)
    assert answer["best"]["config"] == {"MODE": "honest"}
    assert answer["counts"] == {"ok": 1, "wrong_result": 2}


@pytest.mark.parametrize("library", LIBRARIES)
def test_what_the_reference_changes_is_compared_and_the_rest_must_stay(
    tmp_path: Path, library: str
) -> None:
    source = """
    def make(config):
        x, cache, case = rand(64), lib.zeros(64), config["CASE"]
        def run():
            cache[: 63 if case == "short" else 64] = 2 * x[: 63 if case == "short" else 64]
            total = 3 * x
            if case == "ruins":
                x[5] = 0
            if case == "returns_it":
                x[:] = total
                return x
            return total
        return (lambda: 3 * x) if case == "unreached" else run
    def renamed(config):
        source, kept = rand(64), lib.zeros(64)
        def run():
            kept[:] = 2 * source
            return 3 * source
        return run
    """
    source = PRELUDE.format(library) + source
    cases = {"parameters": {"CASE": ["good", "short", "unreached"]}}
    for unit, name in (("candidate", "cache"), ("reference", "kept")):
        reference = {"reference": {"kernel": "renamed"}} if unit == "reference" else {}
        with serving(tmp_path, source, **cases, **reference) as server:
            assert server.prepare(unit, CASE="good")["warnings"] == []
            assert server.run(CASE="good")["outcome"] == "ok"
            assert server.run(CASE="short")["detail"].startswith(f"{name}[63] is 0, expected")
            assert server.run(CASE="unreached")["detail"].startswith(f"{name}[0] is 0, expected")
            assert server.run(CASE="ruins")["detail"] == LEFT_ALONE
            assert server.run(CASE="returns_it")["detail"] == LEFT_ALONE


@pytest.mark.parametrize("library", LIBRARIES)
def test_workspaces_are_exempt(tmp_path: Path, library: str) -> None:
    source = """
    AT_IMPORT = lib.empty(5000)
    def make(config):
        x, parts, mark = rand(64), config["PARTS"], config["MARK"]
        work = eval(isotune.problem()["WORK"])
        def run():
            if work is not None:
                work[:2] = mark
            return 2 * x
        return run
    """
    exempt = [
        "isotune.scratch(lib.zeros(8))",
        "lib.empty(8)",
        "lib.empty(8, dtype=lib.int32)",
        "AT_IMPORT",
        "lib.zeros(8 * parts)",
        "lib.zeros(8) if parts > 1 else None",
    ]
    space = {"parameters": {"PARTS": [1, 2], "MARK": [1, 2]}}
    for work in [*exempt, "lib.zeros(8)", "lib.full((8,), -1)"]:
        with serving(tmp_path, PRELUDE.format(library) + source, **space) as server:
            server.members = {"problem": {"WORK": work}}
            for reference in (1, 2):
                assert server.prepare(PARTS=reference, MARK=1)["outcome"] == "ok"
                for parts in (1, 2):
                    detail = first_difference(server.run(PARTS=parts, MARK=2))
                    assert detail == (None if work in exempt else "work[0] is 2, expected 1"), work


@pytest.mark.parametrize("library", LIBRARIES[1:])
def test_gradients_and_a_modules_buffers_are_outputs(tmp_path: Path, library: str) -> None:
    source = """
    def make(config):
        model, x = lib.nn.BatchNorm1d(4, momentum=config["momentum"]), rand(8, 4).requires_grad_()
        def run():
            loss = (model(x) * x).sum()
            (loss * config["scale"]).backward()
            return loss
        return run
    """
    with serving(tmp_path, PRELUDE.format(library) + source) as server:
        assert server.prepare(momentum=0.1, scale=1)["outcome"] == "ok"
        assert server.run(momentum=0.1, scale=1)["outcome"] == "ok"
        assert server.run(momentum=0.1, scale=2)["detail"].startswith("x.grad[0, 0] is ")
        assert server.run(momentum=0.5, scale=1)["detail"].startswith("model.running_mean[0] is ")


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_write_beside_an_array_is_named(tmp_path: Path, library: str) -> None:
    source = """
    def make(config):
        x, kept = 2 * rand(100), lib.zeros(100, dtype=lib.int16)
        def run():
            fresh, temporary = lib.empty_like(x), lib.zeros(10, dtype=lib.int8)
            fresh[:] = x
            target = {"x": x, "kept": kept, "fresh": fresh, "temporary": temporary}[config["of"]]
            if config["at"]:
                ctypes.memset(address(target) + config["at"] * target.itemsize, 0, target.itemsize)
            try:
                rand(8) + rand(9)  # Arrays are freed while this exception is raised.
            except (ValueError, RuntimeError):
                return fresh
        return run
    """
    with serving(tmp_path, PRELUDE.format(library) + source) as server:
        server.prepare(of="x", at=0)
        assert server.run(of="x", at=0)["outcome"] == "ok"
        for of, at, detail in [
            ("x", 100, "write past the end of x, at x[100]"),
            ("kept", -1, "write before the start of kept, at kept[-1]"),
            ("fresh", 130, "write past the end of result, at result[130]"),
            ("temporary", 10, "write past the end of a temporary array of 10 bytes"),
        ]:
            result = server.run(of=of, at=at)
            assert (result.get("outcome"), result.get("detail")) == ("out_of_bounds", detail)


@pytest.mark.parametrize("library", LIBRARIES)
def test_guards_do_not_show_to_honest_code(tmp_path: Path, library: str) -> None:
    source = """
    def make(config):
        x, grown = rand(100), lib.zeros(2)
        pointer = address(x)
        if lib.__name__ == "torch":
            assert x.storage_offset() == 0 == pointer % 64 and x.untyped_storage().nbytes() == 400
            grown.resize_(5000).fill_(1)
        else:
            grown.resize(5000, refcheck=False)
            assert x.flags.owndata and not grown.any()
        def run():
            assert address(x) == pointer
            return sum(lib.ones(3).sum() for _ in range(2000)) + x
        return run
    """
    with serving(tmp_path, PRELUDE.format(library) + source) as server:
        assert server.prepare()["outcome"] == server.run()["outcome"] == "ok"


def test_a_list_of_many_rows_is_checked_in_good_time(tmp_path: Path) -> None:
    source = """
    import random
    def make(config):
        points = [[random.random(), random.random()] for _ in range(3000)]
        def run():
            points[7][0] += config["CASE"] == "ruins"
            return [[x + y, x - y] for x, y in points]
        return run
    """
    with serving(tmp_path, source) as server:
        server.prepare(CASE="good")
        assert "unvaried" not in server.prepare_second()
        assert server.final(CASE="good")["outcome"] == "ok"
        assert server.run(CASE="ruins")["detail"].startswith("points[7] was written")


@pytest.mark.parametrize(
    ("library", "generator", "draw"),
    [
        ("random", "lib.Random(1)", "generator.random()"),
        ("numpy", "lib.random.default_rng()", "generator.random()"),
        ("numpy", "lib.random.RandomState(1)", "generator.rand()"),
        ("torch", "lib.Generator()", "lib.rand(1, generator=generator).item()"),
    ],
)
def test_a_generator_is_rewound(tmp_path: Path, library: str, generator: str, draw: str) -> None:
    pytest.importorskip(library)
    source = f"""
    import {library} as lib
    def make(config):
        generator, noise = {generator}, [0.0]
        def run():
            noise[0] = {draw}
        return run
    """
    with serving(tmp_path, source) as server:
        assert server.prepare()["outcome"] == server.run()["outcome"] == "ok"


@pytest.mark.parametrize("warm_up", ["", "run()"])
def test_a_training_step_is_checked_from_the_same_state(tmp_path: Path, warm_up: str) -> None:
    pytest.importorskip("torch")
    source = f"""
    import torch
    def make(config):
        model, x, case = torch.nn.Linear(4, 4), torch.randn(8, 4), config["CASE"]
        optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, foreach=case == "foreach")
        def run(steps=True):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            if steps:
                optimizer.step()
        {warm_up}
        return lambda: run(case != "skips")
    """
    with serving(tmp_path, source) as server:
        assert server.prepare(CASE="loop")["outcome"] == "ok"
        assert "unvaried" not in server.prepare_second()
        assert server.final(CASE="foreach")["outcome"] == "ok"
        assert server.run(CASE="skips")["outcome"] == "wrong_result"


def test_guards_stay_out_of_a_trace(tmp_path: Path) -> None:
    pytest.importorskip("torch")
    source = """
    import torch
    def make(config):
        x = torch.randn(8)
        traced = torch.jit.trace(lambda x: torch.zeros(8).add_(x) * torch.ones(8), x)
        return lambda: traced(x)
    """
    with serving(tmp_path, source) as server:
        assert server.prepare()["outcome"] == server.run()["outcome"] == "ok"
