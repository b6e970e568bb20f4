"""Tune with isotune from Python, and use the winners."""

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
from .running import problem
from .winners import kwargs, triton_config

__all__ = [
    "BadJobError",
    "Client",
    "DaemonError",
    "Error",
    "NoWorkingConfigError",
    "NotStoredError",
    "TuningWarning",
    "best",
    "kwargs",
    "problem",
    "results",
    "triton_config",
    "tune",
]
