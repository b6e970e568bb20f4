"""The variables that `command` and `python` jobs get, and when an interpreter is probed."""

import sys

from support.jobs import write_job
from support.python_link import python_job
from support.scenes import failure, shell, with_job

SOURCE = "def make(config, problem):\n    return lambda: 1\n"


def test_the_job_s_variables_override_the_request_s_and_are_in_the_key(daemon):
    request = {**shell([0], time="A + B"), "environment": {"A": "1", "B": "20"}}
    assert daemon.call("tune", **request)["best"]["time_ms"] == 21
    assert daemon.call("tune", **with_job(request, environment={"A": "3"}))["best"]["time_ms"] == 23
    answer = daemon.call("tune", **with_job(request, environment={"A": "4"}))
    assert (answer["best"]["time_ms"], answer["miss"]) == (24, "A 3 is now 4")


def test_a_build_gets_them_in_the_daemon_and_in_check(daemon, tmp_path):
    build = ["sh", "-c", 'test "$WORDS" = "a $ b"']
    request = shell([0], build=build, environment={"WORDS": "a $ b"})
    path = write_job(tmp_path, request["job"], files=request["files"])
    assert daemon.cli.json("check", path)["outcome"] == "ok"
    assert daemon.cli.json("tune", path)["counts"] == {"ok": 1}
    error = failure(daemon, with_job(request, environment={"WORDS": "other"}), 3)
    assert error.data["counts"] == {"compile_error": 1}


def test_the_daemon_refuses_a_reserved_name(daemon):
    error = failure(daemon, shell([0], environment={"LD_AUDIT": "x.so"}), -32602)
    assert "environment.LD_AUDIT: a job cannot set this variable" in str(error)


def test_triton_s_and_helion_s_variables_reach_python_jobs_only(daemon, tmp_path):
    caller = {"TRITON_A": "1", "TRITON_B": "2", "HELION_C": "3", "NOT_TRITON_D": "4"}
    check = f"import os\nassert [os.getenv(n) for n in {list(caller)}] == ['1', 'own', '3', None]\n"
    path = write_job(tmp_path, python_job(environment={"TRITON_B": "own"}), check + SOURCE)
    assert daemon.cli.json("check", path, env=caller)["outcome"] == "ok"
    assert daemon.cli.json("tune", path, env=caller)["counts"] == {"ok": 1}
    request = shell([0], time="${TRITON_A:-7}")
    path = write_job(tmp_path, request["job"], files=request["files"])
    assert daemon.cli.json("tune", path, env=caller)["best"]["time_ms"] == 7


def test_a_probe_is_repeated_for_other_code_or_variables_but_not_other_data(daemon, tmp_path):
    log, interpreter = tmp_path / "probes", tmp_path / "python"
    interpreter.write_text(
        f'#!/bin/sh\n[ "$2" = probe ] && echo "$MARK" >>{log}\nexec {sys.executable} "$@"\n'
    )
    interpreter.chmod(0o755)

    def probes_after(mark="a", **changes):
        job = python_job(interpreter=str(interpreter), source="job", environment={"MARK": mark})
        files = {"job": SOURCE, "helper.py": "", "data": "1", **changes}
        assert not daemon.call("tune", job=job, files=files)["cached"]
        return log.read_text().split()

    assert probes_after() == ["a"]
    assert probes_after(data="2", more="3") == ["a"]
    assert probes_after(**{"helper.py": "import json"}) == ["a"] * 2
    assert probes_after(job=SOURCE + "\n") == ["a"] * 3
    assert probes_after("b") == ["a", "a", "a", "b"]
