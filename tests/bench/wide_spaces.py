"""Spaces of 20 to 40 parameters, few of which matter, and a search on them.

All but one kind are made from a recorded space, by adding parameters. Each is fixed by its seed.
"""

import csv
import functools
import json
import math
import random
import subprocess
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

Config = Sequence[int]  # a position in each parameter's values

ADDED = 30
SHAPES: list[list[Any]] = [
    [False, True],
    [None, False, True],
    ["", "first", "last"],
    [0, 1, 2, 3, 4],
    [1, 2, 3, 4, 5, 6, 7, 8],
    [1, 2, 4, 8, 16, 32],
]


@dataclass(frozen=True)
class Landscape:
    values: list[list[Any]]
    rows: list[tuple[int, ...]]  # the valid configs of the first few parameters
    time_ms: Callable[[Config], float]  # infinite for a failure
    optimum_ms: float
    noise: float = 0  # the deviation of a measured time's logarithm


def of_table(times_ms: dict[tuple[Any, ...], float]) -> Landscape:
    values = [sorted(set(column)) for column in zip(*times_ms, strict=True)]
    table = {tuple(map(list.index, values, row)): time for row, time in times_ms.items()}
    return Landscape(
        values, list(table), lambda config: table[tuple(config[: len(values)])], min(table.values())
    )


@functools.cache
def read_table(path: Path) -> dict[tuple[Any, ...], float]:
    with path.open(newline="") as file:
        return {
            tuple(int(row[name]) for name in row if name not in ("status", "time_ms")): (
                float(row["time_ms"]) if row["status"] == "ok" else math.inf
            )
            for row in csv.DictReader(file)
        }


def widen(space: Landscape, rng: random.Random, count: int = ADDED) -> Landscape:
    return replace(space, values=space.values + rng.choices(SHAPES, k=count))


def with_no_ops(path: Path, rng: random.Random) -> Landscape:
    return widen(of_table(read_table(path)), rng)


def with_noise(path: Path, rng: random.Random) -> Landscape:
    return replace(with_no_ops(path, rng), noise=0.03)


def with_lists(path: Path, rng: random.Random) -> Landscape:
    """The first four parameters become two lists, and three of those added are lists too."""
    table = {(row[:2], row[2:4], *row[4:]): time for row, time in read_table(path).items()}
    lists = [list(product(shape, repeat=2)) for shape in rng.sample(SHAPES, 3)]
    space = widen(of_table(table), rng, ADDED - 2 * len(lists))
    return replace(space, values=space.values + lists)


def with_conditions(path: Path, rng: random.Random) -> Landscape:
    """Each value of one added parameter brings two others into play, which cost up to 15% each."""
    space = with_no_ops(path, rng)
    switch, *others = rng.sample(range(len(space.values) - ADDED, len(space.values)), 7)
    values = [["a", "b", "c"] if i == switch else each for i, each in enumerate(space.values)]
    floors = rng.sample([1, 1.05, 1.1], 3)
    costs = {i: rng.sample(range(len(values[i])), len(values[i])) for i in others}

    def time_ms(config: Config) -> float:
        active = others[2 * config[switch] :][:2]
        factors = (1 + 0.15 * costs[i][config[i]] / max(costs[i]) for i in active)
        return space.time_ms(config) * floors[config[switch]] * math.prod(factors)

    return replace(space, values=values, time_ms=time_ms)


def with_failing_rules(path: Path, rng: random.Random) -> Landscape:
    """Half fail: by one value of an added parameter, or by a pair of values of two others."""
    space = with_no_ops(path, rng)
    first = len(space.values)

    def time_ms(config: Config) -> float:
        fails = config[first] == 2 or config[first + 1] == config[first + 2] == 1
        return math.inf if fails else space.time_ms(config)

    return replace(space, values=[*space.values, SHAPES[2], SHAPES[0], SHAPES[0]], time_ms=time_ms)


def with_failing_at_random(path: Path, rng: random.Random) -> Landscape:
    """Half of the recorded configs fail, whatever the added parameters are."""
    table = {row: rng.choice([time, math.inf]) for row, time in read_table(path).items()}
    return widen(of_table(table), rng)


def like_helion(rng: random.Random) -> Landscape:
    """A made-up kernel with 24 parameters. Two block sizes and the warps decide most of its time,
    six others a few per cent each, and two more only if it is persistent. Large tiles fail.
    """
    sizes = [[2**i for i in range(count)] for count in (16, 12, 6)]
    rows = [row for row in product(*map(range, map(len, sizes))) if row[0] + row[1] <= 13 + row[2]]
    values = [*sizes, ["flat", "blocked", "interleaved"], *rng.choices(SHAPES, k=20)]
    per_thread, height, warps = rng.uniform(2, 5), rng.uniform(0, 4), rng.uniform(1.5, 4.5)
    costs = {
        i: [1 + most * rng.random() for _ in values[i]]
        for i, most in enumerate([0.5, 0.2, 0.15, 0.1, 0.08, 0.05, 0.03, 0.02], start=4)
    }

    def of_tile(config: Config) -> float:
        log_elements = config[0] + config[1] - config[2] - 5
        if log_elements > 7:
            return math.inf
        idle, spills = 2 ** (per_thread - 3 - log_elements), 3 ** (log_elements - per_thread - 2)
        few_blocks, narrow = 2 ** (config[1] - height - 4), 2 ** (3 - config[0])
        return math.hypot(1 + idle + spills, few_blocks, narrow) + 0.02 * (config[2] - warps) ** 2

    def time_ms(config: Config) -> float:
        active = [i for i in costs if i > 5 or config[3] > 0]
        factors = (costs[i][config[i]] / min(costs[i]) for i in active)
        return of_tile(config) * math.prod(factors) * [1.03, 1, 1.02][config[3]]

    return Landscape(values, rows, time_ms, min(map(of_tile, rows)), noise=0.005)


KINDS: dict[str, Callable[[Path, random.Random], Landscape]] = {
    "30 that do nothing": with_no_ops,
    "and 3% noise": with_noise,
    "and lists": with_lists,
    "and conditions": with_conditions,
    "and half failing by rules": with_failing_rules,
    "and half failing at random": with_failing_at_random,
    "like Helion's": lambda _, rng: like_helion(rng),
}


def make(kind: str, path: Path, seed: int) -> Landscape:
    return KINDS[kind](path, random.Random(zlib.crc32(path.name.encode(), seed)))


@dataclass
class Search:
    scores: list[float]  # after each config: the true speed of the one that looks best
    ask_seconds: list[float]


def search(
    driver: Path, space: Landscape, strategy: str, seed: int, budget: int, in_flight: int
) -> Search:
    found, rng, best_seen, score = Search([], []), random.Random(seed), math.inf, 0.0
    with subprocess.Popen(driver, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdin and run.stdout
        commands: list[Iterable[Any]] = [
            ["space", space.values, space.rows],
            ["start", strategy, seed, budget],
        ]
        flight: deque[Iterable[Any]] = deque()
        for _ in range(budget):
            print(*map(json.dumps, [*commands, ["ask"]]), sep="\n", file=run.stdin, flush=True)
            seconds, *words = run.stdout.readline().split()
            config = list(map(int, words))
            time_ms = space.time_ms(config)
            seen_ms = time_ms * rng.lognormvariate(0, space.noise)
            if seen_ms < best_seen:
                best_seen, score = seen_ms, space.optimum_ms / time_ms
            found.scores.append(score)
            found.ask_seconds.append(float(seconds))
            flight.append(["tell", config, seen_ms if seen_ms < math.inf else None])
            commands = [flight.popleft()] if len(flight) == in_flight else []
    return found
