"""`isotune explain` on real tunings of the host back end."""

import json
import os
from pathlib import Path

from support.daemon import Daemon
from support.jobs import faulty_job, write_job


def test_rules_are_stated_and_their_constraints_exclude_the_failures(
    daemon: Daemon, tmp_path: Path
) -> None:
    job = faulty_job(tmp_path)
    daemon.cli.run("tune", job)
    text = daemon.cli.run("explain", job).stdout
    assert "scale: 10 of 24 configs failed" in text
    assert "out_of_bounds: 8 of 8 with STAGES > 1 and TILE < 32; 0 of 14 others" in text
    assert "compile_error: 2 of 2 with STAGES * TILE > 128; 0 of 14 others" in text
    assert "out of room" in text
    assert "UNUSED never changed the binary or the launch" in text
    assert "Ranking the parameters takes 20 configs that work, and there are 14" in text
    explanation = daemon.cli.json("explain", "scale")
    assert explanation["importance"] == {"results": 14, "parameters": []}
    assert [entry["name"] for entry in explanation["inert"]] == ["UNUSED"]
    pasted = [
        json.loads(line.split(":", 1)[1]) for line in text.splitlines() if "constraint:" in line
    ]
    assert pasted == [group["constraint"] for group in explanation["groups"]]
    mended = faulty_job(tmp_path, constraints=pasted)
    assert daemon.cli.json("tune", mended)["counts"] == {"ok": 14}


def test_a_miss_says_what_changed(daemon: Daemon, tmp_path: Path) -> None:
    job = write_job(tmp_path)
    assert "nothing is stored" in daemon.cli.run("explain", job, status=4).stderr
    daemon.cli.run("tune", job)
    assert daemon.cli.run("explain", job).stdout == "scale: 0 of 3 configs failed\n"
    with (tmp_path / "scale.c").open("a") as source:
        source.write("int more;\n")
    assert "scale.c changed" in daemon.cli.run("explain", job, status=4).stderr


def test_the_sanitizer_shows_the_faulting_line(daemon: Daemon, tmp_path: Path) -> None:
    job = faulty_job(tmp_path)
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    words = ("explain", job, "--sanitize", "--config")
    text = daemon.cli.run(*words, "STAGES=2,TILE=8", env={"TMPDIR": str(scratch)}).stdout
    assert "heap-buffer-overflow" in text
    assert f"{tmp_path}/scale.c:9: out[n] = 0;" in text
    assert not os.listdir(scratch)
    assert daemon.cli.json(*words, "STAGES=1")["clean"]


def test_the_sanitizer_needs_a_config(daemon: Daemon, tmp_path: Path) -> None:
    job = faulty_job(tmp_path)
    assert "--config" in daemon.cli.run("explain", job, "--sanitize", status=2).stderr
    assert "--sanitize" in daemon.cli.run("explain", job, "--config", "TILE=8", status=2).stderr
