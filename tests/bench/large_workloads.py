#!/usr/bin/env python3
"""How the commands that a build runs grow with a workload's problems. It needs no GPU.

With --tune it also tunes and shards the workloads, which takes minutes.
"""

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


def tuning_s(count: int, *flags: str) -> float:
    with cold_daemon() as daemon:
        job = write_wide_job(daemon.folder, entries(*range(1, count + 1)))
        return medians(1, partial(daemon.cli.run, "tune", job, *flags, timeout=3600))[0]


def growth(what: str, short: float, long: float) -> Row:
    evidence = f"{long:.2f} s against {short:.2f} s, with {len(PARAMETERS)} parameters"
    return Row(f"{what}, {SIZES[1]} problems over {SIZES[0]}", evidence, long / short, most=MOST)


def main() -> int:
    rows = []
    with cold_daemon() as daemon:
        few, many = (commands(daemon, count) for count in SIZES)
        for what in few:
            rows.append(growth(what, *medians(REPEATS, few[what], many[what])))
    for flags in ([], ["--shard", "1/2"]) if "--tune" in sys.argv else ():
        rows.append(growth(" ".join(["tune", *flags]), *(tuning_s(n, *flags) for n in SIZES)))
    print(*rows, sep="\n")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
