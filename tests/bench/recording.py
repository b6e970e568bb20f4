"""Measures every config of a job, in as many sittings as that takes."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

from bench.measuring import Run
from support.daemon import cold_daemon


def _seconds_by_job(export: Path) -> dict[str, float]:
    records = map(json.loads, export.read_text().splitlines())
    return {each["key"]: each["seconds"] for each in records if each.get("type") == "job"}


def record_space(job: Path, keep: Path | None, every_s: float = 30) -> Run:
    """Goes on from the export `keep`, and rewrites it every `every_s` seconds.

    The run's time is this command's wall clock plus what the job had taken before.
    """
    keep = keep and keep.resolve()  # isotune runs in the daemon's folder
    with cold_daemon() as daemon:
        earlier_s = {}
        if keep and keep.exists():
            daemon.cli.run("import", keep)
            earlier_s = _seconds_by_job(keep)
        began = time.monotonic()
        # Progress goes to this process's standard error.
        client = daemon.cli.start("tune", job, "--strategy", "exhaustive", "--json", stderr=None)
        while client.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                printed, _ = client.communicate(timeout=every_s)
            seconds = time.monotonic() - began
            if keep:
                daemon.cli.run("export", "-o", keep)
        assert client.returncode == 0, printed
        answer = json.loads(printed)
        seconds += sum(spent for key, spent in earlier_s.items() if key.startswith(answer["job"]))
        return Run(seconds, answer, daemon.cli.json("results", answer["job"])["candidates"])
