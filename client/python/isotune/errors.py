"""The daemon's error codes and the command's exit statuses, as exceptions."""

from __future__ import annotations

from typing import Any


class Error(Exception):
    """`code` is the protocol's error code or the command's exit status, if there is one."""

    def __init__(self, message: str, code: int | None = None, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class DaemonError(Error):
    """Trouble with the daemon or the device. Asking again resumes the job."""


class BadJobError(Error):
    """The job or the request is wrong."""


class NoWorkingConfigError(Error):
    """Every config failed. `data` is the answer, with its `failures`."""


class NotStoredError(Error):
    """There is no stored result. The message says what changed."""


class TuningWarning(UserWarning):
    """There is an answer, and something about it or its job that the caller should know."""


def error_for(code: int, message: str, data: Any = None) -> Error:
    kinds: dict[int, type[Error]] = {2: BadJobError, 3: NoWorkingConfigError, 4: NotStoredError}
    refused = -32700 <= code <= -32600
    return (BadJobError if refused else kinds.get(code, DaemonError))(message, code, data)
