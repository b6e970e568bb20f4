"""The convolution, where compiling dominates: candidates a second, and time to a good config.

Both tuners get the same space: one part of the shipped one, or all of it, which is 11 times the
size. isotune first measures every config. Kernel Tuner runs a random sample; any other config is
charged isotune's compile time for it, scaled so that the sample costs what it really did. Its time
to a good config is computed, by replaying its own strategies on those measurements with those
charges. isotune's is the wall clock of real runs.
"""

import itertools
import math
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import peer
from bench.measuring import Row, Run, describe_speedup
from bench.recording import record_space
from gpu.tuning import SHIPPED, variant, words
from support.daemon import cold_daemon

JOB = SHIPPED / "convolution" / "job.json"
PART = {"READ_ONLY": [1], "PAD": [0], "TILE_Y": [2, 4, 8]}
GOOD_ENOUGH = 1.05
PEER_SAMPLE = 6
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
PEER_SEEDS, OWN_SEEDS, BUDGET = 101, 5, 300

Config = dict[str, Any]


def key(config: Config) -> str:
    return words(dict(sorted(config.items())))


def searched(candidates: list[Config]) -> list[Config]:
    """Without the default, which lies outside the lists."""
    return [each for each in candidates if each["config"]["TILE_X"] > 1]


def working(candidates: list[Config]) -> list[Config]:
    return [each for each in candidates if each["outcome"] == "ok"]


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


def measure_rate(job: Path, whole: Run) -> tuple[Row, float]:
    """Also returns Kernel Tuner's seconds for each millisecond of a compile of isotune's."""
    sample = random.Random(1).sample(working(searched(whole.candidates)), PEER_SAMPLE)
    seconds, results = peer.tune_convolution(job, [each["config"] for each in sample])
    assert len(results) == PEER_SAMPLE
    scale = seconds / sum(each["compile_ms"] for each in sample)
    count = len(whole.candidates)
    peer_s = scale * sum(each["compile_ms"] for each in whole.candidates)
    rate = Row(
        "convolution, times Kernel Tuner's candidates a second",
        f"{1000 * whole.seconds / count:.0f} ms each of {count} ({whole.costs()}); "
        f"{peer.version()} {1000 * peer_s / count:.0f} ms, from {seconds:.1f} s for {PEER_SAMPLE}, "
        f"which is {1000 * scale:.3f} times their compiles here",
        peer_s / whole.seconds,
        least=10,
    )
    return rate, scale


def measure_time_to_good(job: Path, space: list[Config], scale: float) -> Row:
    times_ms = {key(each["config"]): each["time_ms"] for each in working(space)}
    good_ms = GOOD_ENOUGH * min(times_ms.values())
    good = {config for config, time_ms in times_ms.items() if time_ms <= good_ms}
    cost_s = {key(each["config"]): scale * each["compile_ms"] for each in space}
    by_strategy = replay_peer(job, space, good, cost_s)
    print(f"({len(good)} of {len(space)} are good; Kernel Tuner's seconds: {by_strategy})")
    strategy, peer_s = min(by_strategy.items(), key=lambda item: item[1])
    own = []
    for seed in range(OWN_SEEDS):
        seconds, tried = own_seconds_until(job, good, seed)
        print(f"(seed {seed}: {seconds:.1f} s, {tried} configs)", flush=True)
        own.append(seconds)
    own_s = statistics.median(own)
    return Row(
        "convolution, times sooner within 5% of the best",
        f"median {own_s:.1f} s of {OWN_SEEDS} runs; {strategy} {peer_s:.0f} s (computed)",
        peer_s / own_s,
        least=20,
    )


def measure(whole_space: bool, keep: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        job = variant(JOB, Path(folder), parameters={} if whole_space else PART)
        whole = record_space(job, keep)
        assert whole_space or whole.answer["counts"] == {"ok": len(whole.candidates)}
        yield describe_speedup("convolution", whole)
        rate, scale = measure_rate(job, whole)
        yield rate
        yield measure_time_to_good(job, searched(whole.candidates), scale)
