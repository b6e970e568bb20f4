"""`python -m isotune PROGRAM` against `python PROGRAM`, each from cold caches.

    drop_in.py [--peers FOLDER] [list] [helion] [library]

It needs torch and Triton; `helion` needs Helion, and `library` flash-linear-attention. Times are
those of the call that tunes. The libraries' own tuners take minutes, so --peers keeps their results
for later runs on the same machine. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.triton_autotune import print_costs
from support.daemon import Daemon
from support.programs import BUILD

PROGRAMS = Path(__file__).with_name("programs")
HELION = {"HELION_AUTOTUNE_COMPILE_TIMEOUT": "15", "HELION_AUTOTUNE_BUDGET_SECONDS": "240"}

Measured = dict[str, Any]
Targets = dict[str, bool]


def run(folder: Path, words: list[Any], **variables: str) -> tuple[Any, str]:
    """What the program printed as JSON, and its standard error."""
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
    return measured, done.stderr


def with_isotune(folder: Path, program: str) -> tuple[Measured, Targets]:
    daemon = Daemon(folder / "daemon", folder, env={"ISOTUNE_TRACE": "1"})
    path = os.pathsep.join([str(BUILD / "share/isotune/python"), os.getenv("PYTHONPATH", "")])
    variables = {"ISOTUNE_SOCKET": str(daemon.socket), "ISOTUNE_STRICT": "1", "PYTHONPATH": path}
    words = ["-m", "isotune", PROGRAMS / program]
    try:
        daemon.start()
        measured, _ = run(folder / "ours", words, **variables)
        jobs = [job["job"] for job in daemon.call("list")["jobs"]]
        print_costs(
            [each for job in jobs for each in daemon.call("results", job=job)["candidates"]]
        )
        tunings = daemon.log.count(": tuning on")
        again, _ = run(folder / "ours", words, **variables)
        is_stored = daemon.log.count(": tuning on") == tunings > 0
        return measured, {f"a second run tunes nothing ({again['tuning_s']:.1f} s)": is_stored}
    finally:
        daemon.close()


def compare(
    folder: Path, peers: Path, program: str, most: float
) -> tuple[Measured, Measured, Targets]:
    ours, targets = with_isotune(folder, program)
    print("isotune:", {name: ours[name] for name in ours.keys() - {"outputs"}}, flush=True)
    kept = peers / f"{program}.json"
    if not kept.exists():
        kept.write_text(json.dumps(run(folder / "theirs", [PROGRAMS / program])[0]))
    theirs = json.loads(kept.read_text())
    print("by itself:", {name: theirs[name] for name in theirs.keys() - {"outputs"}}, flush=True)
    ratio = ours["tuning_s"] / theirs["tuning_s"]
    return ours, theirs, {f"tuning time ratio {ratio:.2f} <= {most:.2f}": ratio <= most, **targets}


def short_list(folder: Path, peers: Path) -> Targets:
    ours, theirs, targets = compare(folder, peers, "matmul16.py", 1)
    ratio = ours["call_us"] / theirs["call_us"]
    return {**targets, f"cost of a tuned call, ratio {ratio:.2f} <= 1": ratio <= 1}


def helion(folder: Path, peers: Path) -> Targets:
    ours, theirs, targets = compare(folder, peers, "helion_jsd.py", 1 / 5)
    configs = [json.dumps(each["config"]) for each in (ours, theirs)]
    (our_ms, their_ms), _ = run(folder / "ours", [PROGRAMS / "helion_jsd.py", *configs])
    winners = f"winners {our_ms:.4f} and {their_ms:.4f} ms, ratio {our_ms / their_ms:.3f} <= 1.02"
    return {**targets, winners: our_ms <= 1.02 * their_ms}


def library(folder: Path, peers: Path) -> Targets:
    ours, theirs, targets = compare(folder, peers, "linear_attention.py", 1 / 3)
    pairs = zip(ours["outputs"], theirs["outputs"], strict=True)
    error = max(math.dist(got, expected) / math.hypot(*expected) for got, expected in pairs)
    return {**targets, f"output and gradient differ by {error:.1e} <= 1e-2": error <= 1e-2}


def main() -> int:
    cases = {"list": short_list, "helion": helion, "library": library}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("cases", nargs="*")
    options = parser.parse_args()
    # Spares both sides the first reading of what the imports need.
    subprocess.run([sys.executable, "-c", "import torch, triton"], check=True)
    met = []
    for name in options.cases or cases:
        with tempfile.TemporaryDirectory(prefix="iso-", dir="/tmp") as folder:
            for target, is_met in cases[name](Path(folder), options.peers or Path(folder)).items():
                print("met   " if is_met else "MISSED", f"{name}: {target}", flush=True)
                met.append(is_met)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
