"""The convolution, where compiling dominates: candidates a second.

isotune runs a random sample of the space, and Kernel Tuner a smaller one. For any other config it
is charged isotune's compile time, scaled so that its sample costs what it really did.
"""

import math
import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import peer, recording
from bench.measuring import Row, Run, describe_speedup, timed_tune
from gpu.tuning import SHIPPED, words
from support.daemon import cold_daemon

JOB = SHIPPED / "convolution" / "job.json"
PEER_SAMPLE = 24
BUDGET = 300

Config = dict[str, Any]


def key(config: Config) -> str:
    return words(dict(sorted(config.items())))


def searched(candidates: list[Config]) -> list[Config]:
    """Without the default, which lies outside the lists."""
    return [each for each in candidates if each["config"]["TILE_X"] > 1]


def working(candidates: list[Config]) -> list[Config]:
    return [each for each in candidates if each["outcome"] == "ok"]


def peer_sample_s(sample: list[Config]) -> float:
    wall_s, results = peer.tune_convolution(JOB, [each["config"] for each in sample])
    assert len(results) == len(sample) and all(each["time"] > 0 for each in results)
    # Its start-up would be multiplied along with the sample, so it is left out.
    sample_s = sum(each["compile_time"] + each["benchmark_time"] for each in results) / 1000
    print(f"(Kernel Tuner's sample took {wall_s:.1f} s, of which {sample_s:.1f} s count)")
    return float(sample_s)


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


def check_recording(space: list[Config], candidates: list[Config], which: str = "configs") -> Row:
    """It is of no use once the kernel, the compiler or the GPU gives other times."""
    times_ms = {key(each["config"]): each["time_ms"] for each in working(space)}
    errors = [
        abs(each["time_ms"] / times_ms.get(key(each["config"]), math.inf) - 1)
        for each in working(searched(candidates))
    ]
    return Row(
        "convolution, median per cent by which this run's times differ from the recorded ones",
        f"{len(errors)} {which}; the most is {100 * max(errors):.1f}; "
        "tuning_speed.py --whole records afresh",
        100 * statistics.median(errors),
        most=2,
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
    yield check_recording(space, run.candidates)
    tried = sorted(searched(run.candidates), key=lambda each: key(each["config"]))
    sample = random.Random(1).sample(tried, PEER_SAMPLE)
    yield measure_rate(run, sample, peer_sample_s(sample))
