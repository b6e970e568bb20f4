#!/usr/bin/env python3
"""A Helion candidate over the context floor. It needs a GPU and Helion.

The drop-in keeps no compiles of Helion's configs, so the cold row is what its users get. The other
is the cost of a candidate without its compile, in a job that this benchmark gives a lasting cache.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import drop_in
from bench.measuring import Row, Run, context_floor_ms
from gpu.tuning import candidates_of


def tune_twice(folder: Path) -> list[Run]:
    runs = []
    with drop_in.tuning(folder) as (daemon, run):
        for _ in range(2):
            seconds = run(drop_in.PROGRAMS / "helion_listed.py")["tuning_s"]
            (job,) = daemon.call("list")["jobs"]
            runs.append(Run(seconds, job, candidates_of(daemon, job["job"])))
    return runs


def over_floor(caches: str, run: Run, floor_ms: float) -> Row:
    each_ms = 1000 * run.search_s() / run.runs()
    evidence = f"{each_ms:.0f} ms each of {run.runs()}; floor {floor_ms:.1f} ms; {run.costs()}"
    return Row(f"a Helion candidate over the floor, {caches}", evidence, each_ms / floor_ms, most=2)


def main() -> int:
    floor_ms = context_floor_ms()
    with tempfile.TemporaryDirectory(prefix="iso-", dir="/tmp") as folder:
        cold, cached = tune_twice(Path(folder))
    rows = [
        over_floor("cold", cold, floor_ms),
        over_floor("given a cache of compiles", cached, floor_ms),
    ]
    print(*rows, sep="\n")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
