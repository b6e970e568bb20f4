"""Runs the isotune command."""

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from support.programs import ISOTUNE, PATIENCE_S, assert_no_sanitizer_report


class Cli:
    def __init__(self, environment: Mapping[str, str], cwd: Path) -> None:
        self.environment = dict(environment)
        self.cwd = cwd
        self._started: list[subprocess.Popen[str]] = []

    def start(
        self, *words: object, env: Mapping[str, str] | None = None, **popen: Any
    ) -> "subprocess.Popen[str]":
        """In the background, with both outputs piped; `close` ends it if it is still there."""
        settings: dict[str, Any] = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.cwd,
            **popen,
        }
        process = subprocess.Popen(
            [str(ISOTUNE), *map(str, words)],
            env={**self.environment, **(env or {})},
            text=True,
            **settings,
        )
        self._started.append(process)
        return process

    def run(
        self, *words: object, status: int | None = 0, timeout: float = PATIENCE_S, **settings: Any
    ) -> "subprocess.CompletedProcess[str]":
        """Asserts the exit status, unless `status` is None. Takes the settings of `start`."""
        process = self.start(*words, **settings)
        out, err = process.communicate(timeout=timeout)
        assert_no_sanitizer_report(err or "")
        assert status in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        # Whether this comes depends on the machine's load. Tests read it from the answer instead.
        err = err and re.sub(r"isotune: warning: .*(timings are|timing is) suspect.*\n", "", err)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def json(self, *words: object, **settings: Any) -> Any:
        """Adds --json and returns what was printed."""
        return json.loads(self.run(*words, "--json", **settings).stdout)

    def close(self) -> None:
        for process in self._started:
            with process:
                process.kill()
