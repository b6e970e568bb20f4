"""Commands that need no daemon, and mistakes on the command line."""

import os
import re
import signal
import sys

import pytest

from support.jobs import scale_job, write_job
from support.programs import is_running, wait_until


def test_every_command_has_help(cli):
    commands = re.findall(r"^  (\w+) ", cli.run("--help").stdout, re.MULTILINE)
    assert {"tune", "best", "results", "check", "space", "verify", "doctor"} <= set(commands)
    for command in commands:
        assert f"isotune {command}" in cli.run(command, "--help").stdout
    assert cli.run("help", "tune").stdout == cli.run("tune", "-h").stdout
    assert cli.run("--version").stdout.split() == ["isotune", cli.json("--version")["version"]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tuen"], "did you mean 'tune'"),
        (["tune"], "usage: isotune tune JOB"),
        (["tune", "scale.json", "more"], "unexpected 'more'"),
        (["tune", "scale.json", "--forse"], "did you mean --force"),
        (["tune", "absent.json"], "absent.json"),
        (["tune", "scale.json", "--set", "N"], "NAME=VALUE"),
        (["tune", "scale.json", "--set", "N=1,"], "a value is empty"),
        (["tune", "scale.json", "--shard", "2/2"], "I from 0"),
        (["tune", "scale.json", "--isolation", "none"], "process or reuse"),
        (["tune", "scale.json", "--arch", "90"], "must look like sm_90"),
        (["tune", "scale.json", "--depfile", "d"], "needs a target"),
        (["tune", "scale.json", "--detach", "--lock", "l"], "cannot be used with --lock"),
        (["tune", "scale.json", "--header", "h", "--prefix", "a b"], "--prefix needs"),
        (["tune", "scale.json", "--header", "scale.c"], "would overwrite"),
        (["tune", "scale.json", "--header", "scale.json"], "would overwrite"),
        (["tune", "scale.json", "--cubin", "c"], "needs a cuda job"),
        (["tune", "scale.json", "--via", "ssh 'box"], "quote is not closed"),
        (["best", "scale", "--header", "h"], "needs a job file"),
        (["best", "scale", "--arch", "sm_80"], "--arch needs a job file"),
        (["results", "scale", "--isolation", "reuse"], "--isolation needs a job file"),
        (["best", "scale.json", "--fallback", "any"], "only be 'default'"),
        (["results", "scale.json", "--format", "xml"], "unknown format"),
        (["verify", "scale.json", "--slower", "much"], "needs a number"),
        (["gc", "--max-bytes", "lots"], "needs a size"),
    ],
)
def test_bad_usage_exits_2_and_starts_nothing(cli, tmp_path, short_path, words, message):
    write_job(tmp_path)
    error = cli.json(*words, status=2)["error"]
    assert error["code"] == 2 and message in error["message"]
    assert not (short_path / "state").exists()


def test_space_needs_no_source(cli, tmp_path):
    parameters = {"WORK": [1, 2, 3], "B": [1, 2]}
    job = write_job(
        tmp_path, scale_job(parameters=parameters, constraints=["WORK * B < N"], default=None)
    )
    (tmp_path / "scale.c").unlink()
    counts = cli.json("space", job, "--set", "N=4")
    assert (counts["raw"], counts["valid"]) == (6, 4)
    assert "WORK * B < N" in cli.run("space", job, "--set", "N=1", status=2).stderr


def test_check_compiles_the_default_and_leaves_nothing(cli, tmp_path, short_path):
    source = '_Static_assert(WORK != 3, "three");\nvoid scale(float *o, const float *x, int n) {}\n'
    job = write_job(tmp_path, source=source)
    (scratch := tmp_path / "scratch").mkdir()
    report = cli.json("check", job, env={"TMPDIR": str(scratch)})
    assert (report["config"], report["outcome"], report["valid"]) == ({"WORK": 2}, "ok", 3)
    assert "three" in cli.run("check", job, "--config", "WORK=3", status=2).stderr
    assert not list(scratch.iterdir()) and not (short_path / "state").exists()


def stuck_build(tmp_path, **changes):
    job = {"name": "stuck", "language": "command", "gpu": False, "parameters": {"A": [1]}}
    return write_job(tmp_path, {**job, "build": ["sleep", "600"], "command": ["true"], **changes})


def descendants(pid):
    try:
        with open(f"/proc/{pid}/task/{pid}/children") as file:
            children = [int(word) for word in file.read().split()]
    except OSError:
        return []
    return children + [later for child in children for later in descendants(child)]


def test_check_ends_a_stuck_build(cli, tmp_path):
    job = stuck_build(tmp_path, timeouts={"compile_seconds": 1})
    assert "compile_timeout" in cli.run("check", job, status=2).stderr


def test_interrupted_check_clears_up(cli, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    process = cli.start("check", stuck_build(tmp_path), env={"TMPDIR": str(scratch)})
    family = wait_until(lambda: len(found := descendants(process.pid)) > 1 and found, "the build")
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    wait_until(lambda: not any(map(is_running, family)), "the build to end")
    assert not list(scratch.iterdir())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")
def test_output_that_is_lost_is_an_error(cli, tmp_path):
    with open("/dev/full", "w") as full:
        assert "cannot write" in cli.run("space", write_job(tmp_path), stdout=full, status=1).stderr


def test_check_imports_a_python_job(cli, tmp_path):
    job = {"name": "py", "source": "py_job.py", "kernel": "make", "parameters": {"A": [1]}}
    job |= {"interpreter": sys.executable, "gpu": False}
    source = "def make(config):\n    return lambda: 1\n"
    assert "imports" in cli.run("check", write_job(tmp_path, job, source)).stdout
    broken = write_job(tmp_path, job, "import not_installed_anywhere\n" + source)
    assert "not_installed_anywhere" in cli.run("check", broken, status=2).stderr


@pytest.mark.parametrize("command", ["check", "space"])
def test_a_command_that_needs_no_daemon_lets_one_be_named(cli, tmp_path, command):
    assert cli.json("--socket", "absent", command, write_job(tmp_path))["valid"] == 3


@pytest.mark.parametrize("command", ["check", "space", "results", "explain"])
def test_a_sweep_is_refused_by_name_where_one_problem_is_meant(cli, tmp_path, command):
    refusal = cli.run(command, write_job(tmp_path), "--set", "N=1,2", status=2).stderr
    assert "--set N=1,2: only tune, best and verify take a sweep" in refusal


@pytest.mark.parametrize("build", [{}, {"build": ["true"]}])
@pytest.mark.parametrize(("program", "status"), [("true", 0), ("absent", 2), ("./absent", 2)])
def test_check_looks_for_a_commands_program(cli, tmp_path, build, program, status):
    job = {"name": "job", "command": [program], "parameters": {"T": [1]}, **build}
    run = cli.run("check", write_job(tmp_path, job), status=status)
    assert (f"command: cannot run '{program}'" in run.stderr) == (status == 2)
