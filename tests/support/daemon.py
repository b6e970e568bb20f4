"""A real isotuned with a socket and a state of its own."""

import contextlib
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from support.cli import Cli
from support.programs import (
    ISOTUNED,
    PATIENCE_S,
    assert_no_sanitizer_report,
    private_environment,
    wait_until,
)
from support.rpc import Rpc


class Daemon:
    """`environment` and `arguments` may be changed between starts."""

    def __init__(
        self, folder: Path, cwd: Path, *arguments: object, env: Mapping[str, str] | None = None
    ) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.socket = folder / "sock"
        self.state = folder / "state"
        self.log_path = folder / "log"
        self.arguments = [str(argument) for argument in arguments]
        self.environment = {**private_environment(folder), **(env or {})}
        self.cli = Cli({**self.environment, "ISOTUNE_SOCKET": str(self.socket)}, cwd)
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def start(self, **popen: Any) -> "Daemon":
        """Returns once it answers."""
        command = [str(ISOTUNED), "--socket", str(self.socket), "--state", str(self.state)]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command + self.arguments,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **popen,
            )
        wait_until(self._answers, "the daemon to answer")
        return self

    def _answers(self) -> bool:
        assert self.process and self.process.poll() is None, f"the daemon exited:\n{self.log}"
        try:
            return bool(self.call("ping"))
        except OSError:
            return False

    def kill(self, signal_number: int = signal.SIGKILL) -> int:
        """Waits for the end and returns the exit status."""
        assert self.process
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(timeout=60)
        finally:
            self.process.kill()

    def stop(self) -> int:
        return self.kill(signal.SIGTERM)

    def restart(self, signal_number: int = signal.SIGTERM) -> None:
        self.kill(signal_number)
        self.start()

    def connect(self, timeout: float = PATIENCE_S) -> Rpc:
        return Rpc(self.socket, timeout)

    def call(self, method: str, /, **params: Any) -> Any:
        """One request on a connection of its own. An error answer raises RpcError."""
        with self.connect() as rpc:
            return rpc.call(method, **params)

    def close(self) -> None:
        self.cli.close()
        if self.process:
            self.stop()
        assert_no_sanitizer_report(self.log)


@contextlib.contextmanager
def cold_daemon(env: Mapping[str, str] | None = None) -> Iterator[Daemon]:
    """With an empty store and an empty binary cache."""
    with tempfile.TemporaryDirectory(prefix="iso-", dir="/tmp") as folder:
        daemon = Daemon(Path(folder) / "daemon", Path(folder), env=env)
        try:
            yield daemon.start()
        finally:
            daemon.close()
