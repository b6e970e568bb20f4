"""A python job's reference is checked too, and is made at other problems."""

import textwrap
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.jobs import write_job
from support.python_link import LIBRARIES, python_job, serving

WRITES = """
    import {0} as lib
    AT_IMPORT = lib.empty(1024)
    def make(config):
        kind = getattr(lib, config.get("kind", "float32"))
        x, kept = lib.arange(1, 1025, dtype=kind), lib.empty(1024, dtype=kind)
        def run():
            y = dict(kept=kept, imported=AT_IMPORT).get(config.get("y"))
            y = lib.empty_like(x) if y is None else y
            exec(config["body"], dict(x=x, y=y, lib=lib))
            return y.sum().item() if config.get("summed") else y
        return run
"""


@pytest.mark.parametrize("library", LIBRARIES)
def test_poison_that_reaches_an_output_refuses_the_job(tmp_path: Path, library: str) -> None:
    cases = [
        {"y": y, "kind": kind, "body": body}
        for y in ("kept", "fresh")
        for kind in ("float32", "int32")
        for body in ("y += x", "y[:1000] = x[:1000]; y[1023:] += 1")
    ]
    cases += [{"y": "imported", "body": "y += x"}, {"body": "y[1:] = 1", "summed": True}]
    with serving(tmp_path, WRITES.format(library)) as server:
        for case in cases:
            result = server.prepare(**case)
            assert result.get("poisoned"), (case, result)
            assert "result depends on memory" in result["detail"] and "zeros()" in result["detail"]
        for body in ("y[:] = float('nan')", "y[:] = 0; y += x"):
            result = server.prepare(body=body)
            assert result["outcome"] == "ok" and "gaps" not in result


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("pick", ["y[:] = lib.fmax(y, x)", "y[:] = lib.fmin(y, x)"])
@pytest.mark.parametrize("y", ["kept", "fresh"])
def test_a_finalist_may_not_count_on_dropping_the_poison(tmp_path, library, pick, y):
    with serving(tmp_path, WRITES.format(library)) as server:
        assert server.prepare(y=y, body="y[:] = x")["outcome"] == "ok"
        result = server.run("careful", y=y, body=pick)
        assert result["detail"].startswith("with other leftovers in unwritten memory: ")


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", ["float32", "int32"])
def test_gaps_are_told_apart_from_values(tmp_path: Path, library: str, kind: str) -> None:
    with serving(tmp_path, WRITES.format(library), tolerance={"mismatch": 0.9}) as server:
        assert "gaps" not in server.prepare(kind=kind, body="y[:] = -1")
        (warning,) = server.prepare(kind=kind, body="y[:127] = 1")["warnings"]
        assert "writes only 127 of the 1024 elements of result" in warning
        prepared = server.prepare(kind=kind, body="y[:512] = 1")
        assert prepared["gaps"] and prepared["warnings"] == []
        assert server.run(kind=kind, body="y[:512] = 1")["outcome"] == "ok"
        assert server.run(kind=kind, body="y[:] = 1")["fills_gaps"]
        assert "fills_gaps" not in server.run(kind=kind, body="y[:] = 2")


@pytest.mark.parametrize("library", LIBRARIES)
def test_no_leniency_excuses_an_unwritten_integer(tmp_path: Path, library: str) -> None:
    with serving(tmp_path, WRITES.format(library), tolerance={"atol": 1}) as server:
        server.prepare(kind="int32", body="y[:] = 0")
        assert server.run(kind="int32", body="y[:] = -1")["outcome"] == "ok"
        assert server.run(kind="int32", body="y[:7] = 0")["detail"] == "result[7] is not written"


@pytest.mark.parametrize("asks", ["problem['N']", "isotune.problem()['N']", "sizes.N"])
def test_a_request_may_pose_another_problem(tmp_path: Path, asks: str) -> None:
    source = f"""
        import isotune
        {"import sizes" if asks == "sizes.N" else ""}
        def make(config, problem):
            n = {asks}
            return lambda: n - n % config["STEP"]
    """
    helper = tmp_path / "state" / "job" / "files" / "sizes.py"
    helper.parent.mkdir(parents=True)
    helper.write_text(textwrap.dedent("import isotune\nN = isotune.problem()['N']"))
    with serving(tmp_path, source, problem={"N": 8}) as server:
        server.prepare(STEP=1)
        assert server.run("check", STEP=4) == {"type": "result", "outcome": "ok"}
        server.members = {"problem": {"N": 7}}
        server.prepare(STEP=1)
        assert server.run("check", STEP=1)["outcome"] == "ok"
        assert server.run("check", STEP=4)["detail"].startswith("result is 4, expected 7")


def test_a_config_that_is_wrong_at_another_size_gives_way(tmp_path: Path, daemon: Daemon) -> None:
    source = """if True:
    import isotune, random, time
    N = isotune.problem()["N"]
    def make(config):
        x, step = [random.random() for _ in range(N)], config["STEP"]
        return lambda: time.sleep(0.002 * (step == 1)) or sum(x[: N - N % step])
    """
    space = {"parameters": {"STEP": [1, 4]}, "default": {"STEP": 1}}
    spec = python_job(problem={"N": 8}, validate=[{"N": 7}], **space)
    answer = daemon.cli.json("tune", write_job(tmp_path, spec, source))
    assert answer["best"]["config"] == {"STEP": 1}
    assert answer["counts"] == {"ok": 1, "wrong_result": 1}
