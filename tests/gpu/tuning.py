"""Tunes a job and prints every candidate, so that a failed test shows the whole picture."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.daemon import Daemon
from support.programs import ROOT

SHIPPED = ROOT / "kernels"
SMALL = Path(__file__).parent / "kernels"

Config = dict[str, Any]


def words(config: Config) -> str:
    return ",".join(f"{name}={value}" for name, value in config.items())


@dataclass
class Tuned:
    answer: dict[str, Any]
    candidates: list[dict[str, Any]]

    @property
    def winner(self) -> Config:
        return dict(self.answer["best"]["config"])

    @property
    def time_ms(self) -> float:
        return float(self.answer["best"]["time_ms"])

    def outcomes(self) -> dict[str, str]:
        return {words(each["config"]): each["outcome"] for each in self.candidates}

    def candidate(self, **values: Any) -> dict[str, Any]:
        (found,) = [each for each in self.candidates if values.items() <= each["config"].items()]
        return found

    def expect(self, outcome_of: Callable[[Config], str], count: int) -> None:
        """Exactly `count` configs were tried, each was filed as stated, and a good one won."""
        misfiled = [
            f"{words(each['config'])}: {each['outcome']}, not {outcome_of(each['config'])}"
            for each in self.candidates
            if each["outcome"] != outcome_of(each["config"])
        ]
        assert not misfiled, "\n".join(misfiled)
        assert len(self.candidates) == count
        assert self.answer["complete"]
        assert outcome_of(self.winner) == "ok"


def candidates_of(daemon: Daemon, job: str) -> list[dict[str, Any]]:
    page = daemon.call("results", job=job)
    candidates = list(page["candidates"])
    while page.get("next") is not None:
        page = daemon.call("results", job=job, after=page["next"])
        candidates += page["candidates"]
    return candidates


def report(daemon: Daemon, printed: str) -> Tuned:
    """From what `tune --json` printed."""
    answer = json.loads(printed)
    candidates = candidates_of(daemon, answer["job"])
    for each in candidates:
        facts = [each[key] for key in ("outcome", "time_ms", "final_ms", "detail") if key in each]
        print(words(each["config"]), *facts)
    for key in ("best", "default", "ties", "suspect", "warnings", "seconds"):
        print(f"{key}: {answer.get(key)}")
    return Tuned(answer, candidates)


def tune(daemon: Daemon, job: Path, *flags: object, timeout: float = 120) -> Tuned:
    done = daemon.cli.run("tune", job, "--json", *flags, status=None, timeout=timeout)
    if done.returncode != 0:
        print(daemon.cli.run("results", job, "--format", "csv", status=None).stdout)
    assert done.returncode == 0, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return report(daemon, done.stdout)


def variant(job: Path, folder: Path, **changes: Any) -> Path:
    """A copy of a job with its sources. A change to an object, such as `parameters`, is merged."""
    copy = folder / job.parent.name / job.name
    shutil.copytree(job.parent, copy.parent, dirs_exist_ok=True)
    shutil.copytree(SHIPPED / "include", folder / "include", dirs_exist_ok=True)
    spec = json.loads(re.sub(r"""("(?:\\.|[^"\\])*")|//.*""", r"\1", job.read_text()))
    for key, value in changes.items():
        spec[key] = {**spec.get(key, {}), **value} if isinstance(value, Mapping) else value
    copy.write_text(json.dumps(spec, indent=1))
    return copy
