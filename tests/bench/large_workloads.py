#!/usr/bin/env python3
"""How the commands that a build runs grow with a workload's problems. It needs no GPU."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Row, medians, running
from support.daemon import Daemon, cold_daemon
from support.large_lock import PARAMETERS, tune_seed, write_lock, write_wide_job
from support.workloads import entries

SIZES = (1000, 10_000)
REPEATS = 3
MOST = 20  # linear time gives 10, and quadratic time 100


def commands(daemon: Daemon, count: int) -> dict[str, Callable[[], object]]:
    folder = daemon.folder / str(count)
    sizes = range(1, count + 1)
    seed = tune_seed(daemon.cli, folder)
    whole = write_lock(folder / "whole.lock", seed, sizes)
    half = write_lock(folder / "half.lock", seed, sizes[: count // 2])
    best = ("best", write_wide_job(folder, entries(*sizes)), "--lock")
    files = [f"--{kind}={folder / kind}" for kind in ("header", "table", "module")]
    return {
        "best --lock, with a header, table and module": partial(
            daemon.cli.run, *best, whole, *files
        ),
        "best --lock --nearest, with half of them locked": partial(
            daemon.cli.run, *best, half, "--nearest"
        ),
        "cc of that header": running(daemon, "cc", "-fsyntax-only", "-xc", folder / "header"),
    }


def main() -> int:
    rows = []
    with cold_daemon() as daemon:
        few, many = (commands(daemon, count) for count in SIZES)
        for what in few:
            short, long = medians(REPEATS, few[what], many[what])
            evidence = f"{long:.2f} s against {short:.2f} s, with {len(PARAMETERS)} parameters"
            measure = f"{what}, {SIZES[1]} problems over {SIZES[0]}"
            rows.append(Row(measure, evidence, long / short, most=MOST))
    print(*rows, sep="\n")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
