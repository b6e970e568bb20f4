#!/usr/bin/env python3
"""A Helion candidate over the context floor. It needs a GPU and Helion.

The drop-in keeps no compiles of Helion's configs, so they are included.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import drop_in
from bench.measuring import Row, Run, context_floor_ms
from gpu.tuning import candidates_of


def tune(folder: Path) -> Run:
    with drop_in.tuning(folder) as (daemon, run):
        seconds = run(drop_in.PROGRAMS / "helion_listed.py")["tuning_s"]
        (job,) = daemon.call("list")["jobs"]
        return Run(seconds, job, candidates_of(daemon, job["job"]))


def main() -> int:
    floor_ms = context_floor_ms()
    with tempfile.TemporaryDirectory(prefix="iso-", dir="/tmp") as folder:
        run = tune(Path(folder))
    each_ms = 1000 * run.search_s() / run.runs()
    evidence = (
        f"{each_ms:.0f} ms each of {run.runs()}, in {run.seconds:.1f} s; floor {floor_ms:.1f} ms"
    )
    row = Row("a Helion candidate over the floor", evidence, each_ms / floor_ms, most=2)
    print(row)
    return int(not row.met)


if __name__ == "__main__":
    sys.exit(main())
