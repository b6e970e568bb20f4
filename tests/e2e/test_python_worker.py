"""The probe and serve roles of python jobs, and how a run child files what goes wrong."""

import platform
import signal
from pathlib import Path

import pytest

from support.programs import is_running, wait_until
from support.python_link import python_job, serving, workplace
from support.worker_link import Workplace

HANGS = """
    import subprocess, time
    def make(config):
        def run():
            grandchild = subprocess.Popen(["sleep", "600"])
            with open(config["note"], "w") as note:
                note.write(f"{grandchild.pid}\\n")
            time.sleep(600)
        return run
"""


def probe(place: Workplace) -> dict:
    with place.start("probe") as worker:
        return worker.answer()


def test_probe_gives_versions_without_importing(tmp_path: Path) -> None:
    site = tmp_path / "site"
    for name, text in {
        "installed/__init__.py": "raise SystemExit",
        "another_name-1.2.dist-info/METADATA": "Name: another-name\nVersion: 1.2\n",
        "another_name-1.2.dist-info/RECORD": "installed/__init__.py,,\n",
        "loose.py": "raise SystemExit",
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    files = {
        "job.py": "import os, json, isotune, helper, missing\ndef make(c):\n  import pytest\n",
        "helper.py": "from installed.part import x\nimport loose\n",
    }
    place = Workplace(tmp_path, python_job(), files, env={"PYTHONPATH": str(site)})
    answer = probe(place)
    loose = answer["toolchain"].pop("loose")
    assert answer["toolchain"] == {
        "interpreter": f"CPython {platform.python_version()}",
        "installed": "another-name 1.2",
        "pytest": pytest.__version__,
    }
    assert {str(site), str(site / "loose.py")} <= set(answer["watch"])
    (site / "loose.py").write_text("raise SystemExit(1)")
    assert probe(place)["toolchain"]["loose"] != loose


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n1 / 0\n", "job.py:2: the import failed: ZeroDivisionError: division by zero"),
        ("x = 1\n\ndef make(:\n", "job.py:3: the import failed: SyntaxError"),
        ("import sys\nsys.exit(4)\n", "job.py:2: the import failed: SystemExit: 4"),
        ("import not_installed\n", "No module named 'not_installed' (the interpreter is /"),
        ("def build(config): pass\n", "job.py has no function make; it has: build"),
    ],
)
def test_a_bad_file_is_a_job_error(tmp_path: Path, source: str, message: str) -> None:
    with workplace(tmp_path, source).start("serve") as worker:
        answer = worker.answer()
    assert (answer["type"], answer["kind"]) == ("error", "job")
    assert message in answer["message"]


def test_the_function_gets_the_config_and_problem_unchanged(tmp_path: Path) -> None:
    source = """
        import isotune
        AT_IMPORT = isotune.problem()
        def make(config, problem):
            raise ValueError(repr((config, problem, AT_IMPORT)))
    """
    config = {"sizes": [8, [2**63 - 1]], "flat": [None, True], "x": 1.0, "é": None}
    with serving(tmp_path, source, problem={"N": "2 * 4"}) as server:
        assert server.run(**config)["detail"] == f"ValueError: {(config, {'N': 8}, {'N': 8})}"


def test_failures_are_filed(tmp_path: Path) -> None:
    source = """
        import ctypes, os, sys
        def fail(error):
            raise error
        def make(config):
            return eval(config["body"])
    """
    with serving(tmp_path, source) as server:
        raised = server.run(body="lambda: {}['key']")
        assert (raised["outcome"], raised["general"]) == ("crash", True)
        assert raised["detail"] == "KeyError: 'key'"
        assert raised["log"].startswith("Traceback") and "_worker" not in raised["log"]
        assert server.run(body="lambda: sys.exit(0)")["detail"] == "SystemExit: 0"
        assert "make() returned int; it must return a callable" in server.run(body="3")["detail"]
        assert server.run(body="lambda: bytes(1 << 60)")["outcome"] == "out_of_memory"
        assert server.run(body="lambda: ctypes.string_at(0)")["status"] == -signal.SIGSEGV
        assert server.run(body="lambda: os._exit(7)")["status"] == 7
        assert server.run(body="lambda: fail(OSError(28, 'full'))")["kind"] == "machine"
        flood = server.run(body=r"lambda: fail(ValueError('\1\0\ud800' * 99999))")
        assert flood["outcome"] == "crash"
        assert server.run(body="lambda: 1")["outcome"] == "ok"


def test_compile_returns_without_calling_the_function(tmp_path: Path) -> None:
    with serving(tmp_path, "import os\ndef make(config): os.abort()\n") as server:
        child = server.fork("compile")
        answer = child.ask({"type": "compile", "unit": "candidate", "config": {}})
        assert answer == {"type": "result", "outcome": "ok"}
        assert child.wait() == 0


def test_slow_configs_are_cut_short_in_the_search_only(tmp_path: Path) -> None:
    with serving(tmp_path, "def make(config): return lambda: sum(range(1000))\n") as server:
        assert len(server.run(best_ms=1e-9)["samples_ms"]) == 3
        assert len(server.run("careful", best_ms=1e-9)["samples_ms"]) >= 8


def test_a_kill_ends_the_whole_group(tmp_path: Path) -> None:
    note = tmp_path / "state" / "job" / "scratch" / "note"
    with serving(tmp_path, HANGS) as server:
        child = server.fork()
        child.send({"type": "run", "config": {"note": str(note)}})
        grandchild = int(wait_until(lambda: note.exists() and note.read_text(), "the note"))
        server.worker.send({"type": "kill", "id": child.id})
        assert child.answer()["status"] == -signal.SIGKILL
        assert child.phases[-1] == "launch"
        wait_until(lambda: not Path(f"/proc/{grandchild}").exists(), "the grandchild to be reaped")


@pytest.mark.parametrize("how", ["killed", "closed"])
def test_children_die_with_the_server(tmp_path: Path, how: str) -> None:
    with serving(tmp_path, HANGS) as server:
        child = server.fork()
        (server.worker.process.kill if how == "killed" else server.worker.socket.close)()
        wait_until(lambda: not is_running(child.pid), "the child to end")


def test_steady_load_repeats_a_call_and_frees_its_garbage(tmp_path: Path) -> None:
    source = """
        import gc, time
        def make(config):
            def run():
                for _ in range(20):
                    cycle = []
                    cycle.append(cycle)
                assert gc.get_count()[0] < 2000, "garbage piles up"
                with open(config["note"], "a") as note:
                    note.write(".")
                time.sleep(0.001)
                return 1
            return run
    """
    with serving(tmp_path, source, timing={"load": "steady"}) as server:
        note = tmp_path / "state" / "job" / "scratch" / "calls"
        server.prepare(note=str(note))
        result = server.run(note=str(note))
    assert result["outcome"] == "ok", result
    assert len(note.read_text()) > 2 * len(result["samples_ms"])
