"""What a python job's callable returns is checked, and what it changes is put back."""

import importlib.util
import itertools
import json
from pathlib import Path

import pytest

from support.comparisons import TYPES, Vector, read_vectors, verdict_of
from support.python_link import LIBRARIES, first_difference, serving

EVALUATES = """
    from math import inf, nan
    import array, {module} as lib
    def make(config):
        return lambda: eval(config["value"])
"""
PLAIN_CASES = [
    ("[1.0, 2.0]", "(1.0001, 2)", None),
    ("[1.0, 2.0]", "array.array('f', [1, 2.01])", "result[1] is 2.00999999, expected 2"),
    ("[100.0, 0.0]", "[100.0, 0.001]", None),
    ("[1e-20, 0.0]", "[0.0, 0.0]", "result[0] is 0, expected 1e-20"),
    ("[-1e30] + [1.0] * 99", "[-1e30] + [2.0] * 99", "result[1] is 2, expected 1"),
    ("2**62", "2**62 + 1", "result is 4611686018427387905, expected 4611686018427387904"),
    ("[nan, inf]", "[float('nan'), inf]", None),
    ("1.0", "nan", "result is nan, expected 1"),
    ("nan", "1.0", "result is 1, expected nan"),
    ("inf", "1e308", "result is 1e+308, expected inf"),
    ("{'a': [0, 'x']}", "{'a': [0, 'y']}", "result['a'][1] is 'y', expected 'x'"),
    ("[1, 2]", "[1]", "result is a list of 1, expected a list of 2"),
    ("[1, 2]", "None", "result is None, expected a list of 2"),
]
HALVES, SINGLES = (f"lib.ones((300, 200), dtype=lib.float{bits})" for bits in (16, 32))
MANY = "lib.ones(10**7, dtype=lib.float32)"
ARRAY_CASES = [
    (HALVES, HALVES + " * 1.005", None),
    (SINGLES, SINGLES + " + 2**-8", "result[0, 0] is 1.00390625, expected 1"),
    ("lib.arange(4).reshape(2, 2).T", "[[0, 2], [9, 9]]", "result[1, 0] is 9, expected 1"),
    ("lib.asarray([nan, -inf, 1])", "lib.asarray([nan, -inf, 1])", None),
    ("lib.asarray([nan, inf])", "lib.asarray([nan, 5])", "result[1] is 5, expected inf"),
    ("lib.ones(2)", "lib.asarray([1, nan])", "result[1] is nan, expected 1"),
    ("lib.ones(2)", "[1]", "result is an array of shape [1], expected an array of shape [2]"),
    ("lib.ones(2)", "None", "result is None, expected an array of shape [2]"),
    ("lib.ones(2), lib.ones(0), lib.ones(3).sum()", "[1, 1], lib.ones(0), 3.0", None),
    ("[1.0, 2.0]", "lib.asarray([1.0, 2.0])", None),
    ("lib.arange(2) > 0", "lib.arange(2) > 1", "result[1] is False, expected True"),
    ("lib.ones(2) * 1j", "lib.ones(2) * 2j", "result[0] is 2j, expected 1j"),
    ("lib.asarray([nan * 1j, 1j])", "lib.asarray([nan * 1j, 1j])", None),
    # Outputs of more than one chunk.
    (MANY, MANY + " * 1.0001", None),
    (MANY, f"lib.concatenate([{MANY}[1:], {MANY}[:1] * 2])", "result[9999999] is 2, expected 1"),
]


def verdicts(folder: Path, module: str, cases: list) -> list:
    with serving(folder, EVALUATES.format(module=module)) as server:
        found = []
        for expected, got, _ in cases:
            prepared = server.prepare(value=expected)
            assert prepared.get("outcome") == "ok", prepared
            result = server.run(value=got)
            assert result["outcome"] == ("wrong_result" if "detail" in result else "ok"), result
            found.append((expected, got, first_difference(result)))
        return found


def test_numbers_and_their_nestings(tmp_path: Path) -> None:
    assert verdicts(tmp_path, "math", PLAIN_CASES) == PLAIN_CASES


@pytest.mark.parametrize("library", LIBRARIES)
def test_arrays(tmp_path: Path, library: str) -> None:
    assert verdicts(tmp_path, library, ARRAY_CASES) == ARRAY_CASES


def can_hold(module: str, vector: Vector) -> bool:
    if module == "math":  # Python's floats count as f32, but have neither its bits nor its poison.
        return vector.type == "f32" and "poison" not in vector.line and "| 0x0" not in vector.line
    if vector.type == "bf16" and "poison" in vector.line:  # On the CPU it is torch's own NaN.
        return False
    return module == "torch" or vector.type not in ("bf16", "f8e4m3", "f8e5m2")


@pytest.mark.parametrize("module", ["math", *LIBRARIES])
def test_the_vectors_that_c_is_held_to(tmp_path: Path, module: str) -> None:
    def value(vector: Vector, content: bytes) -> str:
        if module == "math":
            return f"array.array('f', {content!r})"
        return f"lib.frombuffer(bytearray({content!r}), dtype={types[vector.type]})"

    quoted = "'{}'" if module == "numpy" else "lib.{}"
    types = {name: quoted.format(kind.numpy_name) for name, kind in TYPES.items()}
    vectors = [vector for vector in read_vectors() if can_hold(module, vector)]

    def members(vector: Vector) -> str:
        order = {"result": {"order": "any" if vector.any_order else "same"}}
        return json.dumps({"tolerance": vector.tolerance, "outputs": order})

    for job, group in itertools.groupby(sorted(vectors, key=members), members):
        with serving(tmp_path, EVALUATES.format(module=module), **json.loads(job)) as server:
            for vector in group:
                assert server.prepare(value=value(vector, vector.expected))["outcome"] == "ok"
                result = server.run(value=value(vector, vector.got))
                assert verdict_of(result.get("detail")) == vector.verdict, vector.line


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_mask_does_not_excuse_the_scores_beside_it(tmp_path: Path, library: str) -> None:
    source = f"""
        import {library} as lib
        def make(config):
            def run():
                scores = lib.full((64, 64), config["score"], dtype=lib.float32)
                scores[:, 32:] = lib.finfo(lib.float32).min
                return scores
            return run
    """
    with serving(tmp_path, source) as server:
        assert server.prepare(score=0.0)["warnings"] == []
        server.prepare(score=1.0)
        assert server.run(score=1.0001)["outcome"] == "ok"
        assert first_difference(server.run(score=999.0)) == "result[0, 0] is 999, expected 1"


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_poison_is_the_same_wherever_an_output_is_made(tmp_path: Path, library: str) -> None:
    source = f"""
        import {library} as lib
        def make(config):
            kept = lib.empty(1 << 17)
            def run():
                out = kept if config["kept"] else lib.empty(1 << 17)
                out[: config["written"]] = float("nan")
                return out
            return run
    """
    unwritten = "result[1] is nan, expected nan (not written)"
    with serving(tmp_path, source) as server:
        for kept in (False, True):
            server.prepare(kept=kept, written=2)
            assert server.run(kept=not kept, written=2)["outcome"] == "ok"
            assert first_difference(server.run(kept=not kept, written=1)) == unwritten


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_nan_that_the_user_filled_in_is_not_poison(tmp_path: Path, library: str) -> None:
    source = f"""
        import {library} as lib
        def make(config):
            out = lib.full((64,), float("nan"))
            def run():
                out[:32] = 1
                out[32 : config["written"]] = float("nan")
                return out
            return run
    """
    with serving(tmp_path, source) as server:
        server.prepare(written=64)
        assert server.run(written=32)["outcome"] == "ok"


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_a_nan_that_torch_rounds_to_bfloat16_is_not_poison(tmp_path: Path) -> None:
    filled = "lib.full((256,), nan, dtype=lib.bfloat16)"
    cases = [(filled, "lib.full((256,), nan).bfloat16()", None)]
    assert verdicts(tmp_path, "torch", cases) == cases


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_poisoning_leaves_torchs_tracers_and_odd_tensors_alone(tmp_path: Path) -> None:
    source = """
        import torch
        def make(config):
            torch.empty(4, requires_grad=True), torch.empty(3, device="meta"), torch.empty(())
            torch.empty(3, 3, layout=torch.sparse_coo), torch.empty_strided((3, 3), (0, 1))
            x = torch.randn(8)
            @torch.compile(backend="eager", fullgraph=True)
            def copy():
                return torch.empty_like(x).copy_(x)
            copy()
            return copy
    """
    with serving(tmp_path, source) as server:
        assert server.prepare(A=1)["outcome"] == "ok"
        assert server.run(A=2)["outcome"] == "ok"


def test_the_jobs_tolerance_replaces_the_default(tmp_path: Path) -> None:
    source = EVALUATES.format(module="math")
    with serving(tmp_path, source, tolerance={"rtol": 0, "atol": 0.5}) as server:
        server.prepare(value="1e6")
        assert server.run(value="1e6 + 0.4")["outcome"] == "ok"
        assert server.run(value="1e6 + 0.6")["outcome"] == "wrong_result"


def test_a_reference_that_checks_nothing_is_pointed_out(tmp_path: Path) -> None:
    with serving(tmp_path, EVALUATES.format(module="time")) as server:
        assert server.prepare(value="[0.0, 1]")["warnings"] == []
        assert "returns nothing" in server.prepare(value="None")["warnings"][0]
        assert "all zero" in server.prepare(value="[0.0, 0]")["warnings"][0]
        assert "which cannot be checked" in server.prepare(value="object()")["message"]
        assert "not agree with itself" in server.prepare(value="lib.monotonic_ns()")["detail"]


def test_a_config_that_turns_wrong_is_caught_after_timing(tmp_path: Path) -> None:
    source = """
        import itertools
        def make(config):
            calls = itertools.count()
            return lambda: int(next(calls) >= config["good_calls"])
    """
    with serving(tmp_path, source) as server:
        server.prepare(good_calls=10**9)
        assert first_difference(server.run(good_calls=3)) == "after timing, result is 1, expected 0"


def test_every_call_starts_from_the_same_inputs(tmp_path: Path) -> None:
    source = """
        import array, functools, random
        SHARED = {}
        def increment(values):
            assert max(values) < 1, "not restored"
            for index, value in enumerate(values):
                values[index] = value + 1
            return values
        class Holder:
            __slots__ = ["values"]
            def __call__(self):
                return increment(self.values)
        def make(config):
            values = [random.random() for _ in range(10)]
            holder, packed = Holder(), array.array("d", values)
            holder.values = SHARED["values"] = values
            return {
                "closure": lambda: increment(values),
                "default": lambda given=packed: increment(given),
                "partial": functools.partial(increment, values=values),
                "object": holder,
                "method": holder.__call__,
                "global": lambda: increment(SHARED["values"]),
            }[config["by"]]
    """
    with serving(tmp_path, source) as server:
        assert server.prepare(by="closure")["outcome"] == "ok"
        for way in ("closure", "default", "partial", "object", "method", "global"):
            result = server.run(by=way)
            assert result["outcome"] == "ok", (way, result)


@pytest.mark.parametrize("library", LIBRARIES)
def test_arrays_are_restored_and_unwritten_ones_fail(tmp_path: Path, library: str) -> None:
    source = f"""
        import {library} as lib
        lib.ones(1 << 20).sum()  # Starts threads, which no fork inherits.
        def make(config):
            size, case = config["size"], config["case"]
            x = lib.random.rand(size) if hasattr(lib.random, "rand") else lib.rand(size)
            x[size // 2 :] = 0
            kept = lib.empty_like(x)
            def run():
                if case == "in_place":
                    view = x[::1]
                    view *= 2
                    return x
                out = kept if case.startswith("kept") else lib.empty_like(x)
                end = size // 2 if case.endswith("half") else size
                out[:end] = 2 * x[:end]
                return out
            return run
    """
    with serving(tmp_path, source) as server:
        for size in (16, 1 << 17):
            for reference, case in [("in_place",) * 2, ("kept", "fresh"), ("fresh", "kept")]:
                assert server.prepare(size=size, case=reference)["outcome"] == "ok"
                assert server.run(size=size, case=case)["outcome"] == "ok", case
            for case in ("fresh_half", "kept_half"):
                detail = first_difference(server.run(size=size, case=case))
                assert detail == f"result[{size // 2}] is nan, expected 0", case
