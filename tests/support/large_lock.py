"""A workload with a made-up lock file, for sizes that would take too long to tune."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from support.cli import Cli
from support.workloads import entries, write_tiles

PARAMETERS = {"TILE": [1, 4, 16], **{f"OPTION_{number}": [0, 1] for number in range(19)}}
DEFAULT = {name: values[0] for name, values in PARAMETERS.items()}


def config_of(number: int) -> dict[str, int]:
    return {**DEFAULT, **{f"OPTION_{bit}": number >> bit & 1 for bit in range(19)}}


def write_wide_job(folder: Path, workload: object) -> Path:
    return write_tiles(
        folder, parameters=PARAMETERS, default=DEFAULT, budget={"candidates": 1}, workload=workload
    )


def tune_seed(cli: Cli, folder: Path) -> dict[str, Any]:
    """A real lock file with one entry for the wide job."""
    cli.run("tune", write_wide_job(folder, entries(1)), "--lock", folder / "seed.lock")
    return dict(json.loads((folder / "seed.lock").read_text()))


def write_lock(path: Path, seed: dict[str, Any], sizes: Iterable[int], models: int = 1) -> Path:
    """Eight configs serve the sizes, and each size has a best config of its own."""
    (entry,) = seed["entries"]
    locked = [
        {
            **entry,
            "problem": {**entry["problem"], "M": size},
            "config": config_of(size % 8),
            "best_config": config_of(size + 8),
            "best_time_ms": entry["time_ms"] * 0.9,
            "device": {**entry["device"], "name": entry["device"]["name"] + " II" * model},
        }
        for size in sizes
        for model in range(models)
    ]
    path.write_text(json.dumps({**seed, "entries": locked}))
    return path
