"""Tune with isotune from Python, and use the winners."""

from ._dropin import autotune, helion_autotuner, install
from .client import Client
from .commands import best, results, tune
from .errors import (
    BadJobError,
    DaemonError,
    Error,
    NotStoredError,
    NoWorkingConfigError,
    TuningWarning,
)
from .running import problem, scratch
from .winners import kwargs, triton_config

__all__ = [
    "BadJobError",
    "Client",
    "DaemonError",
    "Error",
    "NoWorkingConfigError",
    "NotStoredError",
    "TuningWarning",
    "autotune",
    "best",
    "helion_autotuner",
    "install",
    "kwargs",
    "problem",
    "results",
    "scratch",
    "triton_config",
    "tune",
]
