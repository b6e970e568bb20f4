"""Jobs that are no files, and what `isotune.tune` tells its caller."""

import contextlib
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.jobs import scale_job, write_job
from support.programs import BUILD
from support.scenes import shell

PACKAGE = BUILD / "share" / "isotune" / "python"
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def isotune(daemon, monkeypatch, tmp_path):
    for name, value in daemon.cli.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(PACKAGE)
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("isotune")


def script_job(folder, *arguments, **changes):
    request = shell(*arguments, **changes)
    (folder / "run.sh").write_text(request["files"]["run.sh"])
    return request["job"]


def test_a_dict_is_the_same_job_as_a_file_in_the_current_folder(isotune, tmp_path, capfd):
    job = {**script_job(tmp_path, [3, 1, 2], problem={"N": 1}), "files": [Path("run.sh")]}
    with pytest.raises(isotune.NotStoredError):
        isotune.best(job)
    answer = isotune.tune(job, {"N": 2})
    assert (answer["best"]["config"], answer["problem"]) == ({"ID": 1}, {"N": 2})
    assert len(isotune.results(job, {"N": 2})["candidates"]) == 3
    assert os.listdir() == ["run.sh"] and capfd.readouterr().err == ""
    path = write_job(tmp_path, {**job, "files": ["run.sh"]})
    assert isotune.best(path, {"N": 2})["job"] == answer["job"]


def test_text_in_a_dict_arrives_unchanged(isotune, tmp_path):
    text = "a,b $(x) '{N}' \"\\ é\n-"
    (tmp_path / "expected").write_text(text)
    script = 'printf %s "$TEXT" | cmp - expected || exit 1'
    job = script_job(tmp_path, [0], script, environment={"TEXT": text})
    assert isotune.tune({**job, "files": ["run.sh", "expected"]})["counts"] == {"ok": 1}


def test_a_fault_in_a_dict_is_named_by_its_place(isotune, tmp_path):
    with pytest.raises(isotune.BadJobError) as caught:
        isotune.tune(script_job(tmp_path, [0], configs=[{"ID": 4}]))
    assert str(caught.value) == "isotune: configs[0].ID: 4 is not among the values of parameters.ID"


def test_the_loader_s_and_the_daemon_s_warnings_point_at_the_caller(isotune, tmp_path):
    search = {"strategy": "evolution", "population": 4, "generations": 1}
    job = script_job(tmp_path, range(9), default={"ID": 0}, constraints="ID > 0", search=search)
    with pytest.warns(isotune.TuningWarning) as caught:
        isotune.tune(job, seconds=1000)
    first, second = (str(each.message) for each in caught)
    assert first == 'the default breaks "ID > 0", so it is tried but cannot win'
    assert second.startswith("k: the search stopped at the default limit of 4 candidates")
    assert {each.filename for each in caught} == {__file__}


@pytest.mark.parametrize("quiet", [False, True])
def test_progress_shows_on_a_terminal_and_a_warning_only_once(daemon, tmp_path, quiet):
    job = script_job(tmp_path, range(3), default={"ID": 0}, constraints="ID > 0")
    program = f"import isotune\nprint(isotune.tune({job!r}, quiet={quiet})['tried'])"
    ours, theirs = os.openpty()
    environment = {**daemon.cli.environment, "PYTHONPATH": str(PACKAGE), "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(
        [sys.executable, "-c", program],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=environment,
        cwd=tmp_path,
    ) as process:
        os.close(theirs)
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
        assert process.communicate()[0] == b"3\n"
    assert (b"\rk [" in shown) != quiet
    assert shown.count(b"the default breaks") == shown.count(b"TuningWarning: the default") == 1


def test_the_command_sweeps_a_job_from_a_pipe(daemon, tmp_path):
    path = write_job(tmp_path, scale_job(parameters={"WORK": [1]}, default=None))
    words = ("tune", "-", "--set", "N=8,16", "--json", "--header=h.h", "--depfile=h.d")
    process = daemon.cli.start(*words, stdin=subprocess.PIPE)
    sweep = json.loads(process.communicate(path.read_text())[0])["sweep"]
    assert [each["problem"] for each in sweep] == [{"N": 8}, {"N": 16}]
    needed = (tmp_path / "h.d").read_text()
    assert f"{tmp_path}/scale.c" in needed and f"{tmp_path}/-" not in needed
    assert "-:1:1: " in daemon.cli.run("space", "-", status=2).stderr
