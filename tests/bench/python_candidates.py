#!/usr/bin/env python3
"""A Python candidate whose compile is cached, over the context floor. It needs a GPU and Helion."""

import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Row, context_floor_ms, timed_tune
from bench.triton_autotune import print_costs
from gpu.tuning import SHIPPED, variant
from support.daemon import cold_daemon

BLOCKS = [[rows, size, size] for rows in (1, 2, 4) for size in (256, 512, 1024, 2048)]
JOBS = {
    "triton_jsd/fault_free.json": {},
    "helion_rms_norm/job.json": {"parameters": {"block_sizes": BLOCKS}},
}


def measure(name: str, changes: dict[str, Any], floor_ms: float) -> Row:
    with (
        cold_daemon(env={"ISOTUNE_TRACE": "1"}) as daemon,
        tempfile.TemporaryDirectory(dir="/dev/shm") as cache,  # which confined workers can reach
    ):
        own = {"interpreter": sys.executable, "environment": {"TRITON_CACHE_DIR": cache}}
        job = variant(SHIPPED / name, daemon.folder, **own, **changes)
        timed_tune(daemon, job)
        run = timed_tune(daemon, job, "--force")
    print_costs(run.candidates)
    each_ms = 1000 * run.search_s() / run.runs()
    evidence = f"{each_ms:.0f} ms each of {run.runs()}; floor {floor_ms:.1f} ms"
    return Row(f"a candidate of {name} over the floor", evidence, each_ms / floor_ms, most=2)


def main() -> int:
    floor_ms = context_floor_ms()
    rows = [measure(name, changes, floor_ms) for name, changes in JOBS.items()]
    print(*rows, sep="\n")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
