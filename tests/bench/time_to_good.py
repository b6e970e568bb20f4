#!/usr/bin/env python3
"""How soon isotune has a good config, beside Kernel Tuner and Helion. It needs a GPU, and both.

A recording of the convolution's whole space says which configs are good; another GPU's will do if
this one's times agree with it. Kernel Tuner's time to a good config is computed, by replaying its
own strategies on that recording. Each config is charged its recorded compile time, scaled so that
a sample costs what it really did. Helion's time is that of its whole search, since it gives nothing
sooner. isotune's times are the wall clock of real runs.
"""

import argparse
import collections
import itertools
import json
import math
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import drop_in, peer, recording
from bench.costly_candidates import (
    BUDGET,
    JOB,
    Config,
    check_recording,
    key,
    peer_sample_s,
    working,
)
from bench.measuring import Row, kept
from gpu.tuning import Tuned, candidates_of
from support.daemon import cold_daemon

GOOD_ENOUGH = 1.05
PEER_SAMPLE = 12
PEER_STRATEGIES = [
    "adaptive_tabu_greywolf",
    "diff_evo",
    "dual_annealing",
    "genetic_algorithm",
    "hybrid_vndx",
    "pso",
    "random_sample",
    "simulated_annealing",
]
PEER_SEEDS, OWN_SEEDS = 101, 21
# Some strategies pace themselves by their budget, and start better with a small one.
PEER_BUDGETS = [50, BUDGET]


def own_seconds_until(good: set[str], seed: int) -> tuple[float, list[Config]]:
    """From the start of the command until a good config's result is stored."""
    with cold_daemon() as daemon:
        began = time.monotonic()
        client = daemon.cli.start("tune", JOB, "--seed", seed, "--candidates", BUDGET)
        tried = []
        while client.poll() is None:
            time.sleep(0.05)
            for running in daemon.call("status")["jobs"]:
                tried = daemon.call("results", job=running["job"])["candidates"]
                if any(key(each["config"]) in good for each in working(tried)):
                    return time.monotonic() - began, tried
    return math.inf, tried


def peer_seconds_until(tried: list[Config], good: set[str], cost_s: dict[str, float]) -> float:
    spent = 0.0
    for config in dict.fromkeys(map(key, tried)):
        spent += cost_s.get(config, 0)
        if config in good:
            return spent
    return math.inf


def replay_peer(space: list[Config], good_ms: float, good: set[str]) -> dict[str, float]:
    """The median seconds for each strategy and budget."""
    sample = random.Random(1).sample(space, PEER_SAMPLE)
    scale = peer_sample_s(sample) / sum(each["compile_ms"] for each in sample)
    cost_s = {key(each["config"]): scale * each["compile_ms"] for each in space}
    runs = list(itertools.product(PEER_STRATEGIES, range(PEER_SEEDS), PEER_BUDGETS))
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool() as pool,
    ):
        cache = Path(folder) / "recorded.json"
        peer.write_cache(JOB, space, cache)
        searches = pool.starmap(peer.replay, [(JOB, cache, good_ms, *run) for run in runs])
    seconds: dict[str, list[float]] = collections.defaultdict(list)
    for (strategy, _, budget), tried in zip(runs, searches, strict=True):
        seconds[f"{strategy} of {budget}"].append(peer_seconds_until(tried, good, cost_s))
    return {strategy: statistics.median(spent) for strategy, spent in seconds.items()}


def convolution(peers: Path | None) -> list[Row]:
    recorded = recording.of_convolution()
    recorded = recorded if recorded.exists() else recording.SHIPPED
    space = recording.read(recorded)
    times_ms = {key(each["config"]): each["time_ms"] for each in working(space)}
    good_ms = GOOD_ENOUGH * min(times_ms.values())
    good = {config for config, time_ms in times_ms.items() if time_ms <= good_ms}
    by_strategy = kept(peers, recorded.stem, lambda: replay_peer(space, good_ms, good))
    print(f"({len(good)} of {len(space)} are good in {recorded.name})")
    print(f"(Kernel Tuner's seconds: {by_strategy})")
    strategy, peer_s = min(by_strategy.items(), key=lambda item: item[1])
    own, timed = [], []
    for seed in range(OWN_SEEDS):
        seconds, tried = own_seconds_until(good, seed)
        print(f"(seed {seed}: {seconds:.2f} s, {len(tried)} configs)", flush=True)
        own.append(seconds)
        timed += tried
    own_s = statistics.median(own)
    evidence = f"median {own_s:.2f} s of {OWN_SEEDS} runs; {strategy} {peer_s:.1f} s (computed)"
    return [
        check_recording(space, timed),
        check_recording(
            space, [each for each in timed if key(each["config"]) in good], "good ones"
        ),
        Row("convolution, times sooner within 5% of the best", evidence, peer_s / own_s, least=20),
    ]


def jsd(peers: Path | None) -> list[Row]:
    program = drop_in.PROGRAMS / "helion_jsd.py"
    with tempfile.TemporaryDirectory(prefix="iso-", dir="/tmp") as name:
        folder = Path(name)
        with drop_in.tuning(folder) as (daemon, run):
            ours = run(program)
            (job,) = daemon.call("list")["jobs"]
            answer = daemon.call("best", job=job["job"])
            tuned = Tuned(answer, candidates_of(daemon, job["job"]))
        theirs = kept(peers, program.name, lambda: drop_in.run(folder / "theirs", [program]))
        configs = [json.dumps(each["config"]) for each in (ours, theirs)]
        our_ms, their_ms = drop_in.run(folder / "ours", [program, *configs])
    # In the search's own timings, by which our winner took `time_ms`.
    good_ms = 1.02 * their_ms / our_ms * tuned.candidate(**tuned.winner)["time_ms"]
    found = [each["at_s"] for each in working(tuned.candidates) if each["time_ms"] <= good_ms]
    own_s = ours["tuning_s"] - tuned.answer["seconds"] + min(found, default=math.inf)
    peer_s, ended = theirs["tuning_s"], f"{ours['tuning_s']:.1f} s, {len(tuned.candidates)} configs"
    return [
        Row(
            "JSD, times sooner within 2% of Helion's best",
            f"{own_s:.1f} s against {peer_s:.1f} s",
            peer_s / own_s,
            least=10,
        ),
        Row("JSD, the whole search over Helion's", ended, ours["tuning_s"] / peer_s, most=0.2),
        Row(
            "JSD, the winner over Helion's",
            f"{our_ms:.4f} against {their_ms:.4f} ms",
            our_ms / their_ms,
            most=1.02,
        ),
    ]


def main() -> int:
    parts = {"convolution": convolution, "jsd": jsd}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--peers", type=Path, help="keeps the other tuners' results for later runs")
    options = parser.parse_args()
    rows = []
    for name in options.only:
        rows += parts[name](options.peers)
    print(*rows, sep="\n")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
