"""`python -m isotune PROGRAM` against `python PROGRAM`, each from cold caches.

    drop_in.py [--peers FOLDER] [list] [library]

It needs torch and Triton; `library` needs flash-linear-attention. Times are
those of the call that tunes. The libraries' own tuners take minutes, so --peers keeps their results
for later runs on the same machine. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import kept
from bench.triton_autotune import print_costs
from gpu.tuning import candidates_of
from support.daemon import Daemon, cold_daemon
from support.programs import BUILD

PROGRAMS = Path(__file__).with_name("programs")
HELION = {"HELION_AUTOTUNE_COMPILE_TIMEOUT": "15", "HELION_AUTOTUNE_BUDGET_SECONDS": "240"}

Measured = dict[str, Any]
Targets = dict[str, bool]


def run(folder: Path, words: list[Any], **variables: str) -> Any:
    """What the program printed as JSON."""
    caches = ("TRITON_CACHE_DIR", "HELION_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
    environment = {**os.environ, **HELION, **{name: str(folder / name) for name in caches}}
    began = time.time()
    done = subprocess.run(
        [sys.executable, *words], env={**environment, **variables}, capture_output=True, text=True
    )
    print(done.stderr[-6000:], end="", flush=True)
    done.check_returncode()
    measured = json.loads(done.stdout.splitlines()[-1])
    if "tuned_at" in measured:
        measured["from_start_s"] = measured.pop("tuned_at") - began
    return measured


@contextlib.contextmanager
def tuning(folder: Path) -> Iterator[tuple[Daemon, Callable[..., Any]]]:
    """A new daemon, and a way to run programs with it. The frameworks' caches stay in `folder`."""
    with cold_daemon({"ISOTUNE_TRACE": "1"}) as daemon:
        path = os.pathsep.join([str(BUILD / "share/isotune/python"), os.getenv("PYTHONPATH", "")])
        own = {"ISOTUNE_SOCKET": str(daemon.socket), "ISOTUNE_STRICT": "1", "PYTHONPATH": path}
        yield daemon, lambda *words: run(folder / "ours", ["-m", "isotune", *words], **own)
        jobs = [job["job"] for job in daemon.call("list")["jobs"]]
        print_costs([each for job in jobs for each in candidates_of(daemon, job)])


def compare(
    folder: Path, peers: Path | None, program: str, most: float
) -> tuple[Measured, Measured, Targets]:
    with tuning(folder) as (daemon, run_ours):
        ours = run_ours(PROGRAMS / program)
        tunings = daemon.log.count(": tuning on")
        again = run_ours(PROGRAMS / program)
        is_stored = daemon.log.count(": tuning on") == tunings > 0
    print("isotune:", {name: ours[name] for name in ours.keys() - {"outputs"}}, flush=True)
    theirs = kept(peers, program, lambda: run(folder / "theirs", [PROGRAMS / program]))
    print("by itself:", {name: theirs[name] for name in theirs.keys() - {"outputs"}}, flush=True)
    ratio = ours["tuning_s"] / theirs["tuning_s"]
    return (
        ours,
        theirs,
        {
            f"tuning time ratio {ratio:.2f} <= {most:.2f}": ratio <= most,
            f"a second run tunes nothing ({again['tuning_s']:.1f} s)": is_stored,
        },
    )


def short_list(folder: Path, peers: Path | None) -> Targets:
    ours, theirs, targets = compare(folder, peers, "matmul16.py", 1)
    ratio = ours["call_us"] / theirs["call_us"]
    return {**targets, f"cost of a tuned call, ratio {ratio:.2f} <= 1": ratio <= 1}


def library(folder: Path, peers: Path | None) -> Targets:
    ours, theirs, targets = compare(folder, peers, "linear_attention.py", 1 / 3)
    pairs = zip(ours["outputs"], theirs["outputs"], strict=True)
    error = max(math.dist(got, expected) / math.hypot(*expected) for got, expected in pairs)
    return {**targets, f"output and gradient differ by {error:.1e} <= 1e-2": error <= 1e-2}


def main() -> int:
    cases = {"list": short_list, "library": library}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("cases", nargs="*")
    options = parser.parse_args()
    # Spares both sides the first reading of what the imports need.
    subprocess.run([sys.executable, "-c", "import torch, triton"], check=True)
    met = []
    for name in options.cases or cases:
        with tempfile.TemporaryDirectory(prefix="iso-", dir="/tmp") as folder:
            for target, is_met in cases[name](Path(folder), options.peers).items():
                print("met   " if is_met else "MISSED", f"{name}: {target}", flush=True)
                met.append(is_met)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
