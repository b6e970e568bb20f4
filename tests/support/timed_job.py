"""Command jobs whose times at each size are given by a table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from support.jobs import write_job
from support.scenes import shell

Times = Mapping[int, Sequence[int | None]]

# Each config wins at one size, and the last fails at the smallest.
SPECIALISTS: Times = {16: [10, 12, None], 512: [30, 20, 25], 4096: [160, 48, 40]}


def write_timed_job(folder: Path, times: Times = SPECIALISTS, **changes: Any) -> Path:
    """`times[M][ID]` is in milliseconds, and None fails."""
    cases = "".join(
        f"{m}.{config}) {'echo too small >&2; exit 1' if time is None else f'T={time}'};;\n"
        for m, row in times.items()
        for config, time in enumerate(row)
    )
    first = next(iter(times))
    request = shell(range(len(times[first])), f"case $2.$ID in\n{cases}esac", "$T")
    job = {
        **request["job"],
        "name": "gemm",
        "command": ["sh", "run.sh", "{ID}", "{M}"],
        "problem": {"M": first, "K": 64},
        **changes,
    }
    return write_job(folder, job, files=request["files"])


def workload(*sizes: int) -> list[dict[str, Any]]:
    return [{"problem": {"M": m}} for m in sizes]
