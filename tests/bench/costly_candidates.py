"""The convolution, where compiling dominates: candidates a second, and time to a good config.

Both tuners search one part of its space, which is first measured whole. Kernel Tuner then runs a
random sample for its costs. Its time to a good config is computed: its own strategies are replayed
on the measured space, and each config is charged isotune's compile time for it, scaled so that the
sample costs what it really did. isotune's time is the wall clock of real runs.
"""

import itertools
import json
import math
import multiprocessing
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from bench import peer
from bench.measuring import Row, Run, cold_daemon, timed_tune
from gpu.tuning import SHIPPED, variant, words

PART = {"READ_ONLY": [1], "PAD": [0, 4]}
GOOD_ENOUGH = 1.05
PEER_SAMPLE = 16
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
PEER_SEEDS, OWN_SEEDS, BUDGET = 101, 7, 300

Config = dict[str, Any]


def key(config: Config) -> str:
    return words(dict(sorted(config.items())))


def own_seconds_until(job: Path, good: set[str], seed: int) -> tuple[float, int]:
    """From the start of the command until a good config's result is stored."""
    with cold_daemon() as daemon:
        began = time.monotonic()
        client = daemon.cli.start("tune", job, "--seed", seed, "--candidates", BUDGET)
        while client.poll() is None:
            time.sleep(0.05)
            for running in daemon.call("status")["jobs"]:
                tried = daemon.call("results", job=running["job"])["candidates"]
                if any(key(each["config"]) in good for each in tried):
                    return time.monotonic() - began, len(tried)
    return math.inf, BUDGET


def peer_seconds_until(tried: list[Config], good: set[str], cost_s: dict[str, float]) -> float:
    spent = 0.0
    for config in dict.fromkeys(map(key, tried)):
        spent += cost_s.get(config, 0)
        if config in good:
            return spent
    return math.inf


def replay_peer(
    job: Path, space: list[Config], good: set[str], cost_s: dict[str, float]
) -> dict[str, float]:
    """The median seconds for each strategy."""
    cache = job.with_name("recorded.json")
    peer.write_cache(job, space, cache)
    runs = list(itertools.product(PEER_STRATEGIES, range(PEER_SEEDS)))
    with multiprocessing.get_context("spawn").Pool() as pool:
        searches = pool.starmap(peer.replay, [(job, cache, *run, BUDGET) for run in runs])
    seconds: dict[str, list[float]] = {strategy: [] for strategy in PEER_STRATEGIES}
    for (strategy, _), tried in zip(runs, searches, strict=True):
        seconds[strategy].append(peer_seconds_until(tried, good, cost_s))
    return {strategy: statistics.median(spent) for strategy, spent in seconds.items()}


def compare(job: Path, whole: Run) -> list[Row]:
    space = [each for each in whole.candidates if each["config"]["TILE_X"] > 1]  # not the default
    best_ms = min(each["time_ms"] for each in space)
    good = {key(each["config"]) for each in space if each["time_ms"] <= GOOD_ENOUGH * best_ms}
    ours = [own_seconds_until(job, good, seed) for seed in range(OWN_SEEDS)]
    own_s = statistics.median(seconds for seconds, _ in ours)
    print(f"{len(good)} of {len(space)} are good; isotune's seconds and configs: {ours}")

    sample = random.Random(1).sample(space, PEER_SAMPLE)
    seconds, results = peer.tune_convolution(job, [each["config"] for each in sample])
    assert len(results) == PEER_SAMPLE
    scale = seconds / sum(each["compile_ms"] for each in sample)
    cost_s = {key(each["config"]): scale * each["compile_ms"] for each in space}
    own_each_s, peer_each_s = (
        whole.seconds / len(whole.candidates),
        statistics.mean(cost_s.values()),
    )
    print(f"{peer.version()} took {seconds:.1f} s for the sample: {scale:.6f} s a compile ms")

    by_strategy = replay_peer(job, space, good, cost_s)
    strategy, peer_s = min(by_strategy.items(), key=lambda item: item[1])
    return [
        Row(
            "convolution, times Kernel Tuner's candidates a second",
            f"{1000 * own_each_s:.0f} ms each of {len(whole.candidates)} ({whole.costs()}); "
            f"{peer.version()} {1000 * peer_each_s:.0f} ms, from {seconds / PEER_SAMPLE:.2f} s "
            f"each of {PEER_SAMPLE} weighted by compile time",
            peer_each_s / own_each_s,
            least=10,
        ),
        Row(
            "convolution, times sooner within 5% of the best",
            f"median {own_s:.1f} s of {OWN_SEEDS} runs; {strategy} {peer_s:.0f} s (computed), "
            f"the best of { ({name: round(s, 1) for name, s in by_strategy.items()}) }",
            peer_s / own_s,
            least=20,
        ),
    ]


def measure(keep: Path | None) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        job = variant(SHIPPED / "convolution" / "job.json", Path(folder), parameters=PART)
        with cold_daemon() as daemon:
            whole = timed_tune(daemon, job, "--strategy", "exhaustive")
        if keep:
            (keep / "convolution.json").write_text(json.dumps(vars(whole)))
        assert whole.answer["counts"] == {"ok": len(whole.candidates)}
        return compare(job, whole)
