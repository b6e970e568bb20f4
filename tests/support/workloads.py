"""A command job over sizes M, whose times are scripted and which needs no compiler."""

from pathlib import Path
from typing import Any

from support.jobs import write_job

# Each TILE is best at the M that equals it, and takes 10 ms more for each factor of four away.
SCRIPT = """\
TILE=$1 M=$2
%s
ms=10 a=$TILE b=$M
while [ $a -lt $b ]; do a=$((a * 4)) ms=$((ms + 10)); done
while [ $b -lt $TILE ]; do b=$((b * 4)) ms=$((ms + 10)); done
echo "{\\"time_ms\\": $ms}"
"""
# Its best two configs are the TILEs 1 and 16.
WEIGHTED = [
    {"problem": {"M": size}, "weight": weight} for size, weight in ((1, 5), (4, 1), (16, 2))
]


def entries(*sizes: int) -> list[dict[str, Any]]:
    return [{"problem": {"M": size}} for size in sizes]


def write_tiles(folder: Path, script: str = "", **changes: Any) -> Path:
    """Writes tiles.json. `script` runs before the time is told; a change to None removes a key."""
    job = {
        "name": "tiles",
        "language": "command",
        "files": ["run.sh"],
        "gpu": False,
        "command": ["sh", "run.sh", "{TILE}", "{M}"],
        "problem": {"M": 4, "K": 8},
        "parameters": {"TILE": [1, 4, 16]},
        "default": {"TILE": 4},
        "search": {"strategy": "exhaustive"},
        "workload": WEIGHTED,
        **changes,
    }
    job = {key: value for key, value in job.items() if value is not None}
    return write_job(folder, job, files={"run.sh": SCRIPT % script})


def served(answer: dict[str, Any]) -> list[tuple[int, int]]:
    """Each entry's M, and the TILE that serves it."""
    return [(entry["problem"]["M"], entry["config"]["TILE"]) for entry in answer["workload"]]
