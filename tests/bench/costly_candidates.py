"""The convolution, where compiling dominates: candidates a second, and time to a good config.

isotune runs a random sample of the space, and Kernel Tuner a smaller one. For any other config it
is charged isotune's compile time, scaled so that its sample costs what it really did.

A recording of the whole space says which configs are good. Kernel Tuner's time to one is computed,
by replaying its own strategies on that recording with those charges. isotune's is the wall clock
of real runs.
"""

import collections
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

from bench import peer, recording
from bench.measuring import Row, Run, describe_speedup, timed_tune
from gpu.tuning import SHIPPED, words
from support.daemon import cold_daemon

JOB = SHIPPED / "convolution" / "job.json"
GOOD_ENOUGH = 1.05
PEER_SAMPLE = 24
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
PEER_SEEDS, OWN_SEEDS, BUDGET = 101, 31, 300
# Some strategies pace themselves by their budget, and start better with a small one.
PEER_BUDGETS = [50, BUDGET]

Config = dict[str, Any]


def key(config: Config) -> str:
    return words(dict(sorted(config.items())))


def searched(candidates: list[Config]) -> list[Config]:
    """Without the default, which lies outside the lists."""
    return [each for each in candidates if each["config"]["TILE_X"] > 1]


def working(candidates: list[Config]) -> list[Config]:
    return [each for each in candidates if each["outcome"] == "ok"]


def own_seconds_until(good: set[str], seed: int) -> tuple[float, int]:
    """From the start of the command until a good config's result is stored."""
    with cold_daemon() as daemon:
        began = time.monotonic()
        client = daemon.cli.start("tune", JOB, "--seed", seed, "--candidates", BUDGET)
        while client.poll() is None:
            time.sleep(0.05)
            for running in daemon.call("status")["jobs"]:
                tried = daemon.call("results", job=running["job"])["candidates"]
                if any(key(each["config"]) in good for each in working(tried)):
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
    space: list[Config], good_ms: float, good: set[str], cost_s: dict[str, float]
) -> dict[str, float]:
    """The median seconds for each strategy and budget."""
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


def measure_rate(run: Run, sample: list[Config], sample_s: float) -> Row:
    scale = sample_s / sum(each["compile_ms"] for each in sample)
    count = len(run.candidates)
    peer_s = scale * sum(each["compile_ms"] for each in run.candidates)
    mean_ms = statistics.mean(each["compile_ms"] for each in run.candidates)
    return Row(
        "convolution, times Kernel Tuner's candidates a second",
        f"{1000 * run.seconds / count:.0f} ms each of {count} ({run.costs()}, mean compile "
        f"{mean_ms:.0f} ms); {peer.version()} {1000 * peer_s / count:.0f} ms, from "
        f"{sample_s:.1f} s for {len(sample)}: {1000 * scale:.3f} times their compiles here",
        peer_s / run.seconds,
        least=10,
    )


def check_recording(space: list[Config], run: Run) -> Row:
    """It is of no use once the kernel, the compiler or the GPU gives other times."""
    times_ms = {key(each["config"]): each["time_ms"] for each in working(space)}
    errors = [
        abs(each["time_ms"] / times_ms.get(key(each["config"]), math.inf) - 1)
        for each in working(searched(run.candidates))
    ]
    return Row(
        "convolution, median per cent by which this run's times differ from the recorded ones",
        f"{len(errors)} configs; the most is {100 * max(errors):.1f}; --whole records afresh",
        100 * statistics.median(errors),
        most=2,
    )


def measure_time_to_good(space: list[Config], sample: list[Config], sample_s: float) -> Row:
    times_ms = {key(each["config"]): each["time_ms"] for each in working(space)}
    good_ms = GOOD_ENOUGH * min(times_ms.values())
    good = {config for config, time_ms in times_ms.items() if time_ms <= good_ms}
    compile_ms = {key(each["config"]): each["compile_ms"] for each in space}
    scale = sample_s / sum(compile_ms[key(each["config"])] for each in sample)
    cost_s = {name: scale * ms for name, ms in compile_ms.items()}
    by_strategy = replay_peer(space, good_ms, good, cost_s)
    print(f"({len(good)} of {len(space)} are good; Kernel Tuner's seconds: {by_strategy})")
    strategy, peer_s = min(by_strategy.items(), key=lambda item: item[1])
    own = []
    for seed in range(OWN_SEEDS):
        seconds, tried = own_seconds_until(good, seed)
        print(f"(seed {seed}: {seconds:.2f} s, {tried} configs)", flush=True)
        own.append(seconds)
    own_s = statistics.median(own)
    return Row(
        "convolution, times sooner within 5% of the best",
        f"median {own_s:.2f} s of {OWN_SEEDS} runs; {strategy} {peer_s:.1f} s (computed, at "
        f"{1000 * scale:.3f} times the recorded compiles)",
        peer_s / own_s,
        least=20,
    )


def measure(recorded: Path, afresh: bool, keep: Path | None) -> Iterator[Row]:
    if afresh or not recorded.exists():
        print(f"(measuring every config for {recorded}, which takes about half an hour)")
        recording.write(recorded, searched(recording.measure(JOB, keep)))
    space = recording.read(recorded)
    assert working(space) == space, f"{recorded} has failed configs, which replays do not charge"
    with cold_daemon() as daemon:
        run = timed_tune(daemon, JOB, "--strategy", "random", "--seed", 1, "--candidates", BUDGET)
    assert run.answer["counts"] == {"ok": len(run.candidates)}
    yield describe_speedup("convolution", run)
    yield check_recording(space, run)
    tried = sorted(searched(run.candidates), key=lambda each: key(each["config"]))
    sample = random.Random(1).sample(tried, PEER_SAMPLE)
    wall_s, results = peer.tune_convolution(JOB, [each["config"] for each in sample])
    assert len(results) == PEER_SAMPLE and all(each["time"] > 0 for each in results)
    # Its start-up would be multiplied along with the sample, so it is left out.
    sample_s = sum(each["compile_time"] + each["benchmark_time"] for each in results) / 1000
    print(f"(Kernel Tuner's sample took {wall_s:.1f} s, of which {sample_s:.1f} s count)")
    yield measure_rate(run, sample, sample_s)
    yield measure_time_to_good(space, sample, sample_s)
