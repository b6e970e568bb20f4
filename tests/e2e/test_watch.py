"""`watch`, `cancel` and `report` on jobs that a gate file holds back."""

import json
import signal
from pathlib import Path
from typing import Any

import pytest

from support.daemon import Daemon
from support.programs import PATIENCE_S, wait_until
from support.workloads import served, write_tiles


def gated(folder: Path, script: str = "", **changes: Any) -> Path:
    """A job that cannot end before `folder`/gate exists."""
    wait = f"until [ -e {folder}/gate ]; do sleep 0.02; done\n{script}"
    return write_tiles(folder, wait, **{"workload": None, **changes})


def start_watching(daemon: Daemon, *words: object) -> Any:
    """Returns once the first progress has come."""
    watcher = daemon.cli.start("watch", *words, "--json")
    assert watcher.stderr and "tiles: tuning" in watcher.stderr.readline()
    return watcher


def ending(process: Any) -> tuple[int, Any]:
    out, _ = process.communicate(timeout=PATIENCE_S)
    return process.returncode, json.loads(out)


def running(daemon: Daemon) -> list[str]:
    return [job["job"] for job in daemon.call("status")["jobs"]]


def test_a_job_is_followed_by_file_name_and_id(daemon: Daemon, tmp_path: Path) -> None:
    job = gated(tmp_path)
    assert "nothing is stored" in daemon.cli.run("watch", job, status=4).stderr
    assert daemon.call("list")["jobs"] == []
    started = daemon.cli.json("tune", job, "--detach")["job"]
    names = (job, "tiles", started[:8])
    leaver, *watchers = (start_watching(daemon, name) for name in (job, *names))
    leaver.send_signal(signal.SIGINT)
    assert ending(leaver)[0] == 130 and running(daemon) == [started]
    (tmp_path / "gate").touch()
    for status, answer in map(ending, watchers):
        assert (status, answer["best"]["config"], answer["cached"]) == (0, {"TILE": 4}, False)
    for name in names:
        assert daemon.cli.run("watch", name).stdout == daemon.cli.run("tune", job).stdout
    assert "tiles is not running" in daemon.cli.run("cancel", job, status=2).stderr


def test_a_watcher_keeps_no_job_going(daemon: Daemon, tmp_path: Path) -> None:
    job = gated(tmp_path)
    tuner = daemon.cli.start("tune", job)
    wait_until(lambda: running(daemon), "the job")
    watcher = start_watching(daemon, job)
    tuner.terminate()
    assert ending(watcher)[0] == 1
    assert "its tuning is stopped" in daemon.cli.run("watch", job, status=4).stderr
    assert running(daemon) == []


def test_it_outlasts_a_restart_and_a_request_for_more(daemon: Daemon, tmp_path: Path) -> None:
    job = gated(tmp_path)
    tuner = daemon.cli.start("tune", job, "--candidates", 1)
    wait_until(lambda: running(daemon), "the job")
    watcher = start_watching(daemon, job)
    tuner.send_signal(signal.SIGSTOP)
    daemon.restart(signal.SIGKILL)
    wait_until(lambda: daemon.call("status")["connections"] > 1, "the watcher")
    tuner.send_signal(signal.SIGCONT)
    wait_until(lambda: running(daemon), "the job again")
    daemon.cli.run("tune", job, "--candidates", 3, "--detach")
    (tmp_path / "gate").touch()
    status, answer = ending(watcher)
    assert (status, answer["tried"]) == (0, 3)


def test_it_fails_as_tune_does(daemon: Daemon, tmp_path: Path) -> None:
    job = gated(tmp_path, "exit 1")
    daemon.cli.run("tune", job, "--detach")
    watcher = start_watching(daemon, "tiles")
    (tmp_path / "gate").touch()
    status, answer = ending(watcher)
    assert (status, sum(answer["counts"].values())) == (3, 3)
    assert "of 3 tried\n     3 crash, such as" in daemon.cli.run("watch", job, status=3).stderr


def test_a_shared_name_lists_the_choices(daemon: Daemon, tmp_path: Path) -> None:
    job = gated(tmp_path)
    sweep = daemon.cli.json("tune", job, "--set", "M=1,16,64,256", "--detach")["sweep"]
    ids = [each["job"] for each in sweep]
    for command, name, status in [("watch", "tiles", 2), ("cancel", "tiles", 2), ("watch", job, 4)]:
        refusal = daemon.cli.run(command, name, status=status).stderr
        assert f"{ids[0][:12]}  K=8,M=1 on " in refusal and ids[3][:12] in refusal
    assert daemon.cli.json("cancel", "tiles", "--set", "M=64")["job"] == ids[2]
    cancelled = daemon.cli.json("cancel", job, "--set", "M=4,64,256")["sweep"]
    assert [each["job"] for each in cancelled] == ids[3:] and sorted(running(daemon)) == sorted(
        ids[:2]
    )
    watcher = start_watching(daemon, "tiles", "--set", "M=1,16")
    (tmp_path / "gate").touch()
    status, answer = ending(watcher)
    assert (status, [each["best"]["config"]["TILE"] for each in answer["sweep"]]) == (0, [1, 16])


def test_a_sweep_is_followed_from_one_problem_to_the_next(daemon: Daemon, tmp_path: Path) -> None:
    words = (gated(tmp_path), "--set", "M=1,16")
    tuner = daemon.cli.start("tune", *words, "--json")
    wait_until(lambda: running(daemon), "the job")
    watcher = start_watching(daemon, *words)
    (tmp_path / "gate").touch()
    (_, tuned), (status, watched) = ending(tuner), ending(watcher)
    assert status == 0
    assert [each["best"] for each in watched["sweep"]] == [each["best"] for each in tuned["sweep"]]


def test_a_workload_is_one_job(daemon: Daemon, tmp_path: Path) -> None:
    job = write_tiles(tmp_path, f"until [ -e {tmp_path}/gate ]; do sleep 0.02; done")
    for name in (job, "tiles"):
        daemon.cli.run("tune", job, "--detach")
        daemon.cli.run("cancel", name)
        assert running(daemon) == []
    daemon.cli.run("watch", job, status=4)
    daemon.cli.run("tune", job, "--max-configs", 2, "--detach")
    whole, named = start_watching(daemon, job), start_watching(daemon, "tiles")
    (tmp_path / "alone").mkdir()
    alone = write_tiles(tmp_path / "alone", workload=None)
    (tmp_path / "alone/run.sh").write_text((tmp_path / "run.sh").read_text())
    part = start_watching(daemon, alone)
    (tmp_path / "gate").touch()
    answers = [
        ending(whole)[1],
        ending(named)[1],
        daemon.cli.json("watch", job, "--max-configs", 2),
    ]
    assert [served(answer) for answer in answers] == [[(1, 1), (4, 1), (16, 16)]] * 3
    assert ending(part)[1]["best"]["config"] == {"TILE": 4}


@pytest.mark.parametrize("changes", [{"workload": None}, {}], ids=["problem", "workload"])
def test_report_writes_the_page_of_results(
    daemon: Daemon, tmp_path: Path, changes: dict[str, Any]
) -> None:
    job, page = write_tiles(tmp_path, **changes), tmp_path / "page.html"
    daemon.cli.run("report", job, "-o", page, "--watch", status=4)
    assert not page.exists()
    daemon.cli.run("tune", job)
    assert "--format html" in daemon.cli.run("results", job, "-o", page).stderr
    assert json.loads(page.read_text())["candidates"]
    assert daemon.cli.run("results", job, "-o", page, "--format", "json").stderr == ""
    assert daemon.cli.json("report", job, "-o", page) == {"report": str(page)}
    text = page.read_text()
    assert text.replace('"match":"id"', '"match":"exact"') == (
        daemon.cli.run("results", job, "--format", "html").stdout
    )
    daemon.cli.run("report", job, "-o", page, "--watch")
    assert page.read_text() == text
    for words, cause in [
        ((), "needs -o FILE"),
        (("-o", "-", "--watch"), "an ordinary file"),
        (("-o", job), "would overwrite"),
    ]:
        assert cause in daemon.cli.run("report", job, *words, status=2).stderr
