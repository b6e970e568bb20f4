"""isotune against triton.autotune on one fault-free space, each from cold caches.

Both are timed as whole processes, imports included. Run it with a Python that has torch and Triton;
the exit status is 1 if a target is missed.
"""

from __future__ import annotations

import collections
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpu.tuning import SHIPPED, report, variant
from support.daemon import Daemon

JOB = SHIPPED / "triton_jsd" / "fault_free.json"
FEWEST_CONFIGS = 60
MOST_WALL_RATIO = 0.5
MOST_WINNER_RATIO = 1.02


def run_isotune(folder: Path) -> tuple[float, dict[str, Any]]:
    job = variant(JOB, folder, interpreter=sys.executable)
    daemon = Daemon(folder / "daemon", folder, env={"ISOTUNE_TRACE": "1"})
    try:
        began = time.monotonic()
        done = daemon.start().cli.run("tune", job, "--json", timeout=120)
        seconds = time.monotonic() - began
        tuned = report(daemon, done.stdout)
        print_costs(tuned.candidates)
        return seconds, tuned.answer
    finally:
        print(daemon.log[-2000:])
        daemon.close()


def print_costs(candidates: list[dict[str, Any]]) -> None:
    """Where a candidate's time goes. The steps in `log` come from the Python worker."""
    steps = collections.defaultdict(list)
    for each in candidates:
        for name in each.keys() & {"compile_ms", "context_ms", "run_ms"}:
            steps[name].append(each[name])
        if each.get("log", "").startswith("ms: "):
            for name, _, spent in (word.partition("=") for word in each["log"].split()[1:]):
                steps[name].append(float(spent))
    for name, spent in steps.items():
        print(f"{name:>14}: median {statistics.median(spent):8.1f} ms, most {max(spent):8.1f} ms")
    if ends := sorted(each["at_s"] for each in candidates if "at_s" in each):
        quartiles = [round(ends[(len(ends) - 1) * part // 4], 1) for part in range(5)]
        print(f"the first candidate, each quarter and the last had ended after {quartiles} s")


def run_autotune(folder: Path, other: dict[str, Any]) -> tuple[float, dict[str, Any]]:
    """The clock stops at the winner's line: the comparison of winners and the exit are free."""
    command = [sys.executable, str(JOB.with_name("autotune.py")), str(JOB), json.dumps(other)]
    environment = {**os.environ, "TRITON_CACHE_DIR": str(folder / "triton")}
    began = time.monotonic()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        winner = process.stdout.readline()
        seconds = time.monotonic() - began
        times = process.stdout.readline()
    assert process.returncode == 0, "triton.autotune failed"
    return seconds, {**json.loads(winner), **json.loads(times)}


def main() -> int:
    # Spares both sides the first reading of what the imports need. isotune pays for the rest.
    subprocess.run([sys.executable, "-c", "import torch, triton"], check=True)
    with tempfile.TemporaryDirectory(prefix="iso-", dir="/tmp") as folder:
        our_seconds, ours = run_isotune(Path(folder))
        their_seconds, theirs = run_autotune(Path(folder), ours["best"]["config"])
    wall_ratio = our_seconds / their_seconds
    winner_ratio = theirs["other_ms"] / theirs["winner_ms"]
    print(f"{ours['device']['name']}, {os.cpu_count()} cores, outcomes {ours['counts']}")
    for name, seconds, config, time_ms in (
        ("isotune", our_seconds, ours["best"]["config"], theirs["other_ms"]),
        ("triton.autotune", their_seconds, theirs["config"], theirs["winner_ms"]),
    ):
        print(f"{name:>15}: {seconds:5.1f} s, winner {time_ms:.4f} ms, {config}")
    targets = {
        f"both ran all {theirs['tried']} configs": ours["counts"].get("ok") == theirs["tried"],
        f"that is at least {FEWEST_CONFIGS}": theirs["tried"] >= FEWEST_CONFIGS,
        f"wall time ratio {wall_ratio:.2f} <= {MOST_WALL_RATIO}": wall_ratio <= MOST_WALL_RATIO,
        f"winner ratio {winner_ratio:.3f} <= {MOST_WINNER_RATIO}": winner_ratio
        <= MOST_WINNER_RATIO,
    }
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
