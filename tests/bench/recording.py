"""Every config of a job with its time and its compile's, as a CSV file that `replay` reads too."""

import contextlib
import csv
import json
import subprocess
from pathlib import Path
from typing import Any

from gpu.card import query
from support.daemon import cold_daemon

FOLDER = Path(__file__).parent / "recorded"
SHIPPED = FOLDER / "convolution-NVIDIA-H200.csv"
TIMES = ["time_ms", "compile_ms"]

Candidate = dict[str, Any]


def of_convolution() -> Path:
    return FOLDER / f"convolution-{'-'.join(dict.fromkeys(' '.join(query('name')).split()))}.csv"


def measure(job: Path, keep: Path | None, every_s: float = 30) -> list[Candidate]:
    """Goes on from the export `keep`, and rewrites it every `every_s` seconds."""
    keep = keep and keep.resolve()  # isotune runs in the daemon's folder
    with cold_daemon() as daemon:
        if keep and keep.exists():
            daemon.cli.run("import", keep)
        # Progress goes to this process's standard error.
        client = daemon.cli.start("tune", job, "--strategy", "exhaustive", "--json", stderr=None)
        while client.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                printed, _ = client.communicate(timeout=every_s)
            if keep:
                daemon.cli.run("export", "-o", keep)
        assert client.returncode == 0, printed
        return list(daemon.cli.json("results", json.loads(printed)["job"])["candidates"])


def write(path: Path, candidates: list[Candidate]) -> None:
    rows = sorted(
        [*each["config"].values(), each["outcome"], *(round(each.get(ms, 0), 5) for ms in TIMES)]
        for each in candidates
    )
    with path.open("w", newline="") as file:
        header = [*candidates[0]["config"], "outcome", *TIMES]
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def read(path: Path) -> list[Candidate]:
    """The parameters' values must be integers."""
    candidates = []
    for row in csv.DictReader(path.read_text().splitlines()):
        candidate = {"outcome": row.pop("outcome"), **{ms: float(row.pop(ms)) for ms in TIMES}}
        if candidate["outcome"] != "ok":
            del candidate["time_ms"]
        candidates.append({**candidate, "config": {name: int(text) for name, text in row.items()}})
    return candidates
