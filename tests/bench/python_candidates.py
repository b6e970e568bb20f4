#!/usr/bin/env python3
"""A Python candidate whose compile is cached, over the context floor. It needs a GPU and Helion."""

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
        cold, cached = tune(Path(folder)), tune(Path(folder))
    cold_ms, cached_ms = (1000 * run.search_s() / run.runs() for run in (cold, cached))
    evidence = f"{cached_ms:.0f} ms each, {cold_ms:.0f} with compiles; floor {floor_ms:.1f} ms"
    row = Row("a Helion candidate over the floor", evidence, cached_ms / floor_ms, most=2)
    print(row)
    return int(not row.met)


if __name__ == "__main__":
    sys.exit(main())
