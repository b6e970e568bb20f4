#!/usr/bin/env python3
"""Scores the search strategies on recorded spaces with `isotune replay`.

FOLDER holds one KERNEL_GPU.csv for each space, with columns `status` and `time_ms`, and optionally
peer/kernel_tuner.csv with Kernel Tuner's scores. A score is the optimum's time over the best time
found, averaged over seeds and spaces. `auto` is also scored on the wide spaces that wide_spaces.py
makes of them, which needs `make bench-programs`. The exit status is 1 if a target is missed.
"""

import argparse
import csv
import json
import math
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import wide_spaces

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("ISOTUNE_BUILD", "build")
ISOTUNE, DRIVER = BUILD / "bin" / "isotune", BUILD / "bench" / "search-driver"
BUDGETS = (50, 100, 200)
TARGETS = {("auto", 50): 0.905, ("auto", 100): 0.962, ("auto", 200): 0.994, ("warm", 50): 0.955}
# At each budget. Past the first row they guard against a decline, about 0.02 below the scores.
WIDE_TARGETS = {
    "30 that do nothing": (0.88, 0.935, 0.98),
    "and 3% noise": (0.87, 0.93, 0.96),
    "and lists": (0.88, 0.94, 0.96),
    "and conditions": (0.82, 0.9, 0.935),
    "and half failing by rules": (0.855, 0.92, 0.95),
    "and half failing at random": (0.79, 0.86, 0.91),
    "like Helion's": (0.825, 0.88, 0.91),
}
PEER = "peer"
LEGEND = {
    "warm": ("auto, warm start", "#009e73"),
    "auto": ("auto", "#0072b2"),
    PEER: ("Kernel Tuner's best (recorded)", "#d55e00"),
    "evolution": ("evolution", "#cc79a7"),
    "random": ("random", "#777777"),
}

Curve = dict[int, float]  # the score after each number of configs


@dataclass
class Space:
    path: Path
    times_ms: list[float]

    @property
    def kernel(self) -> str:
        return self.path.stem.rpartition("_")[0]


def read_space(path: Path) -> Space:
    with path.open(newline="") as file:
        rows = csv.DictReader(file)
        return Space(path, [float(r["time_ms"]) if r["status"] == "ok" else math.inf for r in rows])


def replay(space: Space, words: list[str]) -> list[float]:
    """The score after each config of one run."""
    command = [str(ISOTUNE), "replay", str(space.path), "--json", f"--candidates={BUDGETS[-1]}"]
    output = subprocess.run(command + words, stdout=subprocess.PIPE, check=True).stdout
    optimum = min(space.times_ms)
    times = (space.times_ms[row] for row in json.loads(output)["tried"])
    scores = [optimum / best for best in accumulate(times, min)]
    return scores + scores[-1:] * (BUDGETS[-1] - len(scores))


def mean_curve(scores: list[list[float]]) -> Curve:
    return dict(enumerate(map(statistics.fmean, zip(*scores, strict=True)), start=1))


def measure(name: str, spaces: list[Space], options: argparse.Namespace) -> Curve:
    """A warm start comes from the same kernel on each of the other GPUs in turn."""
    runs = []
    for space in spaces:
        others = [other for other in spaces if other.kernel == space.kernel and other is not space]
        for seed in range(options.seeds):
            words = [f"--seed={seed}", f"--in-flight={options.in_flight}"]
            if name != "warm":
                runs.append((space, [*words, f"--strategy={name}"]))
            elif others:
                runs.append((space, [*words, f"--warm-start={others[seed % len(others)].path}"]))
    with ThreadPoolExecutor(options.jobs) as pool:
        scores = list(pool.map(lambda run: replay(*run), runs))
    return mean_curve(scores)


def measure_wide(
    kind: str, strategy: str, spaces: list[Space], options: argparse.Namespace
) -> tuple[Curve, list[float]]:
    """Also gives the processor seconds of each proposal."""

    def run(space: Space, seed: int) -> wide_spaces.Search:
        wide = wide_spaces.make(kind, space.path, seed)
        return wide_spaces.search(DRIVER, wide, strategy, seed, BUDGETS[-1], options.in_flight)

    with ThreadPoolExecutor(options.jobs) as pool:
        runs = list(pool.map(lambda each: run(*each), product(spaces, range(options.wide_seeds))))
    return mean_curve([run.scores for run in runs]), [s for run in runs for s in run.ask_seconds]


def score_wide(spaces: list[Space], options: argparse.Namespace) -> list[str]:
    """Prints a row for each kind, and returns the targets that are missed."""
    missed = []
    print(f"\n{'wide spaces':32}{'auto':>24}{'random':>24}  a proposal's mean and longest time")
    for kind, targets in WIDE_TARGETS.items():
        curve, seconds = measure_wide(kind, "auto", spaces, options)
        chance, _ = measure_wide(kind, "random", spaces, options)
        cost = f"{1000 * statistics.fmean(seconds):.1f} ms, {1000 * max(seconds):.0f} ms"
        print(f"{kind:32}{format_scores(curve)}{format_scores(chance)}  {cost}", flush=True)
        missed += [
            f"missed: '{kind}' at {budget} configs is below {target}"
            for budget, target in zip(BUDGETS, targets, strict=True)
            if curve[budget] < target
        ]
    return missed


def format_scores(curve: Curve) -> str:
    return "".join(f"{curve[budget]:8.4f}" for budget in BUDGETS)


def read_peer(path: Path) -> Curve:
    """At each budget, the mean of whichever strategy is best there."""
    if not path.exists():
        return {}
    by_strategy = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            by_strategy[row["strategy"]].append(row)
    return {
        budget: max(
            statistics.fmean(float(row[f"at{budget}"]) for row in rows)
            for rows in by_strategy.values()
        )
        for budget in BUDGETS
    }


def draw(curves: dict[str, Curve], caption: str) -> str:
    left, right, top, bottom, lowest = 64, 700, 44, 364, 0.7

    def x(configs: float) -> float:
        return round(left + (right - left) * configs / BUDGETS[-1], 1)

    def y(score: float) -> float:
        return round(bottom - (bottom - top) * (score - lowest) / (1 - lowest), 1)

    def text(at_x: float, at_y: float, words: object, anchor: str = "middle") -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}">{words}</text>'

    def line(points: list[tuple[float, float]], colour: str, width: int) -> str:
        path = " ".join(f"{a},{b}" for a, b in points)
        return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'

    def dot(at_x: float, at_y: float, colour: str) -> str:
        return f'<circle cx="{at_x}" cy="{at_y}" r="5" fill="{colour}"/>'

    parts = ['<rect width="730" height="416" fill="white"/>', text(left, 24, caption, "start")]
    for percent in range(70, 101, 5):
        level = y(percent / 100)
        parts.append(line([(left, level), (right, level)], "#e3e3e3", 1))
        parts.append(text(left - 8, level + 4, f"{percent}%", "end"))
    parts += [text(x(n), bottom + 20, n) for n in range(0, BUDGETS[-1] + 1, 25)]
    parts.append(text(x(BUDGETS[-1] / 2), bottom + 42, "configs tried"))
    for place, (name, curve) in enumerate(curves.items()):
        label, colour = LEGEND[name]
        points = [(x(n), y(score)) for n, score in curve.items() if score >= lowest]
        level = bottom - 96 + 20 * place
        if name == PEER:
            parts += [dot(*point, colour) for point in [*points, (472, level)]]
        else:
            parts += [line(points, colour, 2), line([(460, level), (484, level)], colour, 2)]
        parts.append(text(492, level + 4, label, "start"))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="730" height="416" viewBox="0 0 730 416" '
        f'font-family="sans-serif" font-size="13" fill="#222">\n<title>{caption}</title>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        type=Path,
        metavar="FOLDER",
        nargs="?",
        default=os.environ.get("ISOTUNE_SPACES"),
        help="default: $ISOTUNE_SPACES",
    )
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--wide-seeds", type=int, default=10, help="0 leaves out the wide spaces")
    parser.add_argument("--in-flight", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="replays at a time")
    parser.add_argument("--plot", type=Path, help="write the convergence plot here, as SVG")
    options = parser.parse_args()
    if not options.folder:
        print("skipped: name a folder of recorded spaces, or set ISOTUNE_SPACES")
        return 0
    spaces = [read_space(path) for path in sorted(options.folder.glob("*.csv"))]
    if not spaces:
        parser.error(f"there is no .csv file in {options.folder}")

    curves = {}
    print(f"{'configs':32}" + "".join(f"{budget:8}" for budget in BUDGETS))
    for name, (label, _) in LEGEND.items():
        peer_file = options.folder / "peer" / "kernel_tuner.csv"
        if curve := read_peer(peer_file) if name == PEER else measure(name, spaces, options):
            curves[name] = curve
            print(f"{label:32}" + format_scores(curve), flush=True)
    if options.plot:
        caption = (
            f"Share of the optimum's speed: mean of {len(spaces)} recorded spaces, "
            f"{options.seeds} seeds, {options.in_flight} in flight"
        )
        options.plot.write_text(draw(curves, caption))
    missed = [
        f"missed: {name} at {budget} configs is below {target}"
        for (name, budget), target in TARGETS.items()
        if name in curves and curves[name][budget] < target
    ]
    if options.wide_seeds:
        missed += score_wide(spaces, options)
    print("\n".join(missed) or "all targets met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
