"""Made-up results for a store, ways to read one back, and a disk that fills on cue."""

import base64
import hashlib
import json
import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

from support.daemon import Daemon
from support.programs import BUILD
from support.rpc import Rpc, RpcError

Record = dict[str, Any]


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def job_record(name: str, size: int = 1, **changes: Any) -> Record:
    """As `export` gives it."""
    parts = {"name": name, "problem": {"N": size}}
    key = hashlib.sha256(canonical(parts).encode()).hexdigest()
    record = {"type": "job", "key": key, "parts": parts, "about": parts, "spec": {}, "verdict": {}}
    return record | changes


def candidate_record(job: Record, number: int, **changes: Any) -> Record:
    record = {"config": {"ID": number}, "outcome": "ok", "time_ms": number + 0.5, **changes}
    return {"type": "candidate", "key": job["key"], "record": record}


def put(rpc: Daemon | Rpc, records: Iterable[Record]) -> None:
    records = list(records)
    for start in range(0, len(records), 1000):
        rpc.call("import", records=records[start : start + 1000])


def pages(rpc: Daemon | Rpc, method: str, member: str, **params: Any) -> Iterator[Record]:
    while True:
        page = rpc.call(method, **params)
        yield from page[member]
        if "next" not in page:
            return
        params["after"] = page["next"]


def contents(rpc: Daemon | Rpc) -> list[str]:
    """All of the caller's results, in a form that can be compared."""
    return sorted(map(canonical, pages(rpc, "export", "records")))


def piece(data: bytes, start: int = 0, end: int | None = None) -> dict[str, Any]:
    """The parameters of `upload`."""
    return {
        "sha256": hashlib.sha256(data).hexdigest(),
        "offset": start,
        "base64": base64.b64encode(data[start:end]).decode(),
        "last": end is None,
    }


def refusal(rpc: Daemon | Rpc, code: int, method: str, /, **params: Any) -> RpcError:
    with pytest.raises(RpcError) as caught:
        rpc.call(method, **params)
    assert caught.value.code == code, caught.value
    return caught.value


class Disk:
    """Steers tests/support/fail_writes.c in a daemon that has not started yet."""

    def __init__(self, daemon: Daemon) -> None:
        self._plan: Path = daemon.folder / "plan"
        self._plan.write_bytes(struct.pack("3i1024s", 0, 0, 0, bytes(daemon.state.resolve())))
        options = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
        daemon.environment |= {
            "LD_PRELOAD": str(BUILD / "support" / "fail_writes.so"),
            "FAIL_WRITES": str(self._plan),
            "ASAN_OPTIONS": options,
        }

    def fail(self, number: int, lasting: bool) -> None:
        """The Nth write from now on fails and, if `lasting`, all after it."""
        with self._plan.open("r+b") as plan:
            plan.write(struct.pack("3i", number, 2**31 - 1 if lasting else number, 0))

    def mend(self) -> bool:
        """Returns whether a write failed."""
        first, _, count = struct.unpack_from("3i", self._plan.read_bytes())
        self.fail(0, lasting=False)
        return bool(0 < first <= count)
