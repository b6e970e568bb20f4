"""What the benchmarks share: timed jobs, and rows held against their targets."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu.tuning import words
from support.daemon import Daemon
from support.programs import BUILD


@dataclass
class Row:
    measure: str
    evidence: str
    value: float
    least: float | None = None
    most: float | None = None

    @property
    def met(self) -> bool:
        return (self.least is None or self.value >= self.least) and (
            self.most is None or self.value <= self.most
        )

    def __str__(self) -> str:
        bounds = ((">=", self.least), ("<=", self.most))
        target = " ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        verdict = "" if not target else "met" if self.met else "MISSED"
        return f"{verdict:6} {self.measure}: {self.value:.3g} {target}\n         {self.evidence}"


@dataclass
class Run:
    seconds: float
    answer: dict[str, Any]
    candidates: list[dict[str, Any]]

    def median(self, member: str) -> float:
        return float(statistics.median(each[member] for each in self.candidates if member in each))

    def runs(self) -> int:
        """How many configs reached a worker, not counting the first."""
        return sum("run_ms" in each for each in self.candidates) - 1

    def search_s(self) -> float:
        """From the first of their results to the last."""
        ends = [each["at_s"] for each in self.candidates if "run_ms" in each]
        return float(max(ends) - min(ends))

    def costs(self) -> str:
        stages = ("compile", "context", "run")
        return ", ".join(f"{stage} {self.median(stage + '_ms'):.1f} ms" for stage in stages)


def context_floor_ms() -> float:
    """At the overlap that suits the driver best."""
    program = BUILD / "bench" / "context-floor"
    return min(float(subprocess.check_output([program, "48", overlap])) for overlap in ("4", "8"))


def kept(folder: Path | None, name: str, measure: Callable[[], Any]) -> Any:
    """Another tuner's slow result, from an earlier run on this machine if the folder has one."""
    if not folder:
        return measure()
    path = folder / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def medians(rounds: int, *actions: Callable[[], object]) -> list[float]:
    """In seconds, interleaved."""
    samples: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, spent in zip(actions, samples, strict=True):
            began = time.perf_counter()
            action()
            spent.append(time.perf_counter() - began)
    return [statistics.median(spent) for spent in samples]


def running(daemon: Daemon, *command: object) -> Callable[[], bytes]:
    return lambda: subprocess.check_output(list(map(str, command)), env=daemon.cli.environment)


def timed_tune(daemon: Daemon, job: Path, *flags: object) -> Run:
    """The whole command: finding the GPU, the reference, the search and the final."""
    began = time.monotonic()
    answer = daemon.cli.json("tune", job, *flags, timeout=1800)
    seconds = time.monotonic() - began
    return Run(seconds, answer, daemon.cli.json("results", answer["job"])["candidates"])


def describe_speedup(name: str, run: Run) -> Row:
    best, default = run.answer["best"], run.answer["default"]
    evidence = (
        f"{1000 * default['time_ms']:.1f} us to {1000 * best['time_ms']:.1f} us in "
        f"{run.seconds:.1f} s; {run.answer['counts']}; {words(best['config'])}"
        f"{'; suspect' if run.answer['suspect'] else ''}"
    )
    return Row(f"{name}, speed-up over the default", evidence, run.answer["speedup"])
