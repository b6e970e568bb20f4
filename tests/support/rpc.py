"""A raw JSON-RPC client."""

import json
import socket
from pathlib import Path
from typing import Any

from support.programs import PATIENCE_S


class RpcError(Exception):
    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(f"{error['code']}: {error['message']}")
        self.code: int = error["code"]
        self.message: str = error["message"]
        self.data: Any = error.get("data")


class Rpc:
    """One connection. Notifications that `call` passes over collect in `notifications`."""

    def __init__(self, path: Path, timeout: float = PATIENCE_S) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(timeout)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.notifications: list[dict[str, Any]] = []
        self._lines = self.socket.makefile("rb")
        self._last_id = 0

    def __enter__(self) -> "Rpc":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._lines.close()
        self.socket.close()

    def send(self, method: str, /, **params: Any) -> int:
        """Returns the request's id."""
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        return self._last_id

    def receive(self) -> Any:
        """The next message, or None once the daemon has closed the connection."""
        line = self._lines.readline()
        return json.loads(line) if line else None

    def result(self, request_id: int) -> Any:
        while (message := self.receive()) is not None:
            if "method" in message:
                self.notifications.append(message)
                continue
            assert message["id"] == request_id, message
            if "error" in message:
                raise RpcError(message["error"])
            return message["result"]
        raise ConnectionError("the daemon closed the connection")

    def call(self, method: str, /, **params: Any) -> Any:
        return self.result(self.send(method, **params))
