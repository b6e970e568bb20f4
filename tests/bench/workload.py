#!/usr/bin/env python3
"""A matmul at 16 shapes: as one workload, as a sweep, and as separate jobs from cold caches.

    workload.py [--separate N] [--keep FOLDER]

--separate tunes only N evenly spread shapes as separate jobs, and scales their time to all 16.
--keep writes the workload's lock file and report there.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Row
from support.daemon import Daemon, cold_daemon
from support.programs import ROOT

JOB = ROOT / "examples/dispatch/matmul.json"
SIZES = [entry["problem"]["M"] for entry in json.loads(JOB.read_text())["workload"]]


def timed(daemon: Daemon, *flags: object) -> tuple[float, Any]:
    began = time.monotonic()
    answer = daemon.cli.json("tune", JOB, *flags, timeout=1800)
    return time.monotonic() - began, answer


def tune_workload(keep: Path | None) -> tuple[float, Any]:
    with cold_daemon() as daemon:
        seconds, answer = timed(daemon)
        print(daemon.cli.run("best", JOB).stdout, flush=True)
        if keep:
            daemon.cli.run("tune", JOB, "--lock", keep / "isotune.lock")
            daemon.cli.run("results", JOB, "--format", "html", "-o", keep / "report.html")
            daemon.cli.run("results", JOB, "--format", "csv", "-o", keep / "results.csv")
    return seconds, answer


def tune_separately(count: int) -> float:
    spent = []
    for i in range(count):
        with cold_daemon() as daemon:
            spent.append(timed(daemon, "--set", f"M={SIZES[(2 * i + 1) * 16 // (2 * count)]}")[0])
    return statistics.mean(spent) * len(SIZES)


def report(row: Row) -> bool:
    print(row, flush=True)
    return row.met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--separate", type=int, default=len(SIZES))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    seconds, answer = tune_workload(options.keep)
    evidence = f"{answer['tried']} configs, {answer['runs']} runs, {seconds:.1f} s"
    proof = "the best four" if answer["proven"] else "not proven to be the best"
    met = [report(Row("loss of four configs", f"{evidence}; {proof}", answer["loss"], most=0.05))]

    with cold_daemon() as daemon:
        sweep_s, sweep = timed(daemon, "--set", f"M={','.join(map(str, SIZES))}")
    pairs = zip(answer["workload"], sweep["sweep"], strict=True)
    ratios = [ours["best_time_ms"] / theirs["best"]["time_ms"] for ours, theirs in pairs]
    mean, spread = statistics.geometric_mean(ratios), f"{min(ratios):.3f} to {max(ratios):.3f}"
    met.append(report(Row("time over a sweep's", f"{sweep_s:.1f} s", seconds / sweep_s, most=0.5)))
    met.append(report(Row("winners' times over a sweep's", spread, mean, most=1.02)))

    separate_s = tune_separately(options.separate)
    evidence = f"{separate_s:.1f} s, from {options.separate} of {len(SIZES)}"
    met.append(report(Row("time over separate jobs'", evidence, seconds / separate_s, most=0.25)))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
