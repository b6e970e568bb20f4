"""Kernel Tuner on the job files of isotune. Its import and the making of inputs are not timed."""

import contextlib
import io
import json
import os
import random
import time
import warnings
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy
from kernel_tuner.searchspace import Searchspace

Config = dict[str, Any]

# The driver's cache of compiled PTX would make a second run of this benchmark warm.
os.environ["CUDA_CACHE_DISABLE"] = "1"
warnings.filterwarnings("ignore")


def version() -> str:
    return f"Kernel Tuner {kernel_tuner.__version__}"


def values_of(listed: Any) -> list[Any]:
    return list(eval(listed) if isinstance(listed, str) else listed)


def space_of(job: Path) -> tuple[dict[str, list[Any]], list[str]]:
    spec = json.loads(job.read_text())
    constraints = spec.get("constraints", [])
    for name, value in spec["problem"].items():
        constraints = [constraint.replace(name, str(value)) for constraint in constraints]
    return {name: values_of(listed) for name, listed in spec["parameters"].items()}, constraints


def _tune(job: Path, restrictions: Any, **settings: Any) -> tuple[float, list[Config]]:
    spec = json.loads(job.read_text())
    began = time.monotonic()
    results, _ = kernel_tuner.tune_kernel(
        spec["kernel"],
        job.with_name(spec["source"]).read_text(),
        tune_params=space_of(job)[0],
        restrictions=restrictions,
        lang="nvcuda",
        quiet=True,
        **settings,
    )
    return time.monotonic() - began, results


def _normal(count: int) -> Any:
    return numpy.random.default_rng(1).standard_normal(count, dtype=numpy.float32)


def tune_scale(job: Path) -> tuple[float, list[Config]]:
    """Without an answer to check against, which is its quickest setting."""
    count = json.loads(job.read_text())["problem"]["N"]
    arguments = [numpy.zeros(count, numpy.float32), _normal(count), numpy.int32(count)]
    return _tune(
        job,
        None,
        problem_size=count,
        arguments=arguments,
        block_size_names=["BLOCK"],
        grid_div_x=["BLOCK", "ITEMS"],
    )


CONVOLUTION: dict[str, Any] = {
    "block_size_names": ["BLOCK_X", "BLOCK_Y"],
    "grid_div_x": ["BLOCK_X", "TILE_X"],
    "grid_div_y": ["BLOCK_Y", "TILE_Y"],
}


def _size_of(job: Path) -> tuple[int, int]:
    problem = json.loads(job.read_text())["problem"]
    return problem["WIDTH"], problem["HEIGHT"]


def tune_convolution(job: Path, configs: list[Config]) -> tuple[float, list[Config]]:
    width, height = _size_of(job)
    arguments = [
        numpy.zeros(width * height, numpy.float32),
        _normal((width + 16) * (height + 16)),
        numpy.int32(width),
        numpy.int32(height),
    ]
    choices = [" and ".join(f"{name} == {value}" for name, value in c.items()) for c in configs]
    return _tune(
        job,
        [" or ".join(f"({choice})" for choice in choices)],
        problem_size=(width, height),
        arguments=arguments,
        cmem_args={"filter": _normal(17 * 17)},
        **CONVOLUTION,
    )


def write_cache(job: Path, candidates: list[Config], path: Path) -> None:
    """A recorded space for its simulation mode."""
    parameters = space_of(job)[0]
    costs = dict.fromkeys(("compile_time", "verification_time", "benchmark_time"), 0)
    entries = {}
    for each in candidates:
        config = {name: each["config"][name] for name in parameters}
        key = ",".join(map(str, config.values()))
        entries[key] = {**config, "time": each.get("time_ms", "RuntimeFailedConfig"), **costs}
    cache = {
        "device_name": "recorded",
        "kernel_name": "convolution",
        "problem_size": _size_of(job),
        "tune_params_keys": list(parameters),
        "tune_params": parameters,
        "objective": "time",
        "cache": entries,
    }
    path.write_text(json.dumps(cache, indent=0))


class _Found(Exception):
    pass


def replay(
    job: Path, cache: Path, good_ms: float, strategy: str, seed: int, budget: int
) -> list[Config]:
    """The working configs that a strategy tries on a recorded space, up to the first good one."""
    random.seed(seed)
    numpy.random.seed(seed)
    parameters, constraints = space_of(job)
    tried = []

    def note(result: Config) -> int:
        tried.append({name: result[name] for name in parameters})
        if result["time"] <= good_ms:
            raise _Found
        return len(tried)

    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(_Found):
        _tune(
            job,
            constraints,
            problem_size=_size_of(job),
            arguments=[],
            cache=str(cache),
            simulation_mode=True,
            strategy=strategy,
            strategy_options={"max_fevals": budget},
            metrics={"tried": note},
            **CONVOLUTION,
        )
    return tried


def count_space(t1: Path) -> tuple[float, int]:
    space = json.loads(t1.read_text())["ConfigurationSpace"]
    parameters = {each["Name"]: values_of(each["Values"]) for each in space["TuningParameters"]}
    began = time.monotonic()
    size = Searchspace(parameters, [each["Expression"] for each in space["Conditions"]], 1024).size
    return time.monotonic() - began, int(size)
