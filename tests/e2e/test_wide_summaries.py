"""With 30 parameters, what is printed fits a screen."""

import importlib
import re
from pathlib import Path
from typing import Any

import pytest

from support.daemon import Daemon
from support.programs import BUILD
from support.workloads import entries, write_tiles

NAMES = [f"PARAMETER_{i:02}" for i in range(29)]
USUAL = {"TILE": 4, **dict.fromkeys(NAMES, 0)}


def wide_job(folder: Path, changed: int, script: str = "", **changes: Any) -> Path:
    """Five configs tie at each TILE, and differ from the default in `changed` more values."""
    configs = [
        {**USUAL, "TILE": tile, **dict.fromkeys(NAMES[:changed], value)}
        for tile in (1, 16, 64)
        for value in range(100, 105)
    ]
    usual = {"problem": {"M": 16}, "workload": None, "default": USUAL, "parameters": None}
    return write_tiles(folder, script, configs=[USUAL, *configs], **{**usual, **changes})


def screen(daemon: Daemon, *words: object, status: int = 0) -> str:
    done = daemon.cli.run(*words, "-q", status=status)
    lines = (done.stderr + done.stdout).splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80, "\n".join(lines)
    return "\n".join(lines)


@pytest.mark.parametrize("changed", [2, 28])
def test_a_winner_is_shown_by_all_its_changes(daemon: Daemon, tmp_path: Path, changed: int) -> None:
    job, lock = wide_job(tmp_path, changed, "[ $TILE != 64 ] || exit 1"), tmp_path / "lock"
    for words in [
        ("tune", job, "--lock", lock),
        ("best", "tiles"),
        ("best", job, "--lock", "lock"),
    ]:
        winner = re.search(r"winner  (.*?)\n  time", screen(daemon, *words), re.S)
        assert winner and "the default with" in winner[1] and "TILE=16" in winner[1]
        assert re.findall(r"PARAMETER_\d+", winner[1]) == NAMES[:changed]
    answer = daemon.cli.json("best", job)
    assert len(answer["best"]["config"]) == 30 and "default_config" not in answer
    assert "for example: the default with" in screen(daemon, "explain", job)
    assert len(daemon.cli.json("explain", job)["groups"][0]["config"]) == 30


def test_failures_and_workloads_fit(daemon: Daemon, tmp_path: Path) -> None:
    failing = screen(daemon, "tune", wide_job(tmp_path, 2, "exit 1"), status=3)
    assert "such as the default" in failing and NAMES[2] not in failing
    job = wide_job(tmp_path, 28, workload=entries(*range(1, 64, 7)), budget={"candidates": 16})
    summary = screen(daemon, "tune", job)
    assert "#0  the default with" in summary and NAMES[28] not in summary


def test_the_drop_in_names_the_changes(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.syspath_prepend(BUILD / "share" / "isotune" / "python")
    report = importlib.import_module("isotune._dropin.report")
    configs = [{**USUAL, "TILE": 8}, dict.fromkeys(USUAL, 9), {"A": 1, "B": None}]
    failures = [{"outcome": "crash", "count": 1, "config": config} for config in configs]
    answer = {"name": "k", "job": "1", "tried": 3, "failures": failures}
    text = report.grouped_failures({**answer, "reference": {"config": USUAL}})
    assert re.findall(r"\(as with (.*)\)", text) == [
        "the reference with TILE=8",
        f"the reference with TILE=9, {'=9, '.join(NAMES[:5])}=9 and 24 more",
        "A=1",
    ]
