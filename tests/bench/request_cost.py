#!/usr/bin/env python3
"""What a request of ten times the size costs the daemon, in its own processor time.

The exit status is 1 if any kind of request grows much faster than its size.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.daemon import Daemon
from support.rpc import Rpc
from support.scenes import shell
from support.stores import candidate_record, job_record, pages, piece, put, refusal

# Sorting and the processor's caches add to the factor of ten; quadratic work would give a hundred.
WORST_RATIO = 20
# On a shared core, readings of the same work differ by half. Noise only adds, so the least counts.
READINGS = 5
Work = Callable[[], object]


def long_line(rpc: Rpc, size: int) -> Work:
    return lambda: rpc.call("ping", text="x" * size)


def many_members(rpc: Rpc, size: int) -> Work:
    return lambda: rpc.call("ping", **{str(number): number for number in range(size)})


def many_requests(rpc: Rpc, size: int) -> Work:
    line = json.dumps({"jsonrpc": "2.0", "method": "ping"}).encode() + b"\n"
    return lambda: rpc.socket.sendall(line * size)


def many_files(rpc: Rpc, size: int) -> Work:
    request = shell([1])
    rpc.call("tune", **request)
    request["files"] |= {f"d{number // 100}/{number}": str(number) for number in range(size)}
    return lambda: rpc.call("tune", **request)


def large_upload(rpc: Rpc, size: int) -> Work:
    data, step = bytes(size), 3 << 20
    starts = range(0, size, step)
    whole = piece(data, 0, 0)
    chunk = piece(data[:step])["base64"]
    return lambda: [
        rpc.call("upload", **whole | {"offset": at, "base64": chunk, "last": at == starts[-1]})
        for at in starts
    ]


def many_candidates(rpc: Rpc, size: int) -> Work:
    job = job_record("j")
    records = [job, *(candidate_record(job, number) for number in range(size))]

    def work() -> object:
        put(rpc, records)
        return [*pages(rpc, "results", "candidates", name="j"), *pages(rpc, "export", "records")]

    return work


def many_jobs(rpc: Rpc, size: int) -> Work:
    def work() -> object:
        put(rpc, (job_record("k", number) for number in range(size)))
        return [*pages(rpc, "list", "jobs"), *pages(rpc, "export", "records")]

    return work


def long_sweep(rpc: Rpc, size: int) -> Work:
    put(rpc, (job_record("k", number) for number in range(size)))
    return lambda: [refusal(rpc, 4, "best", **shell([1], problem={"N": -n})) for n in range(size)]


CASES = [
    ("bytes in a line", long_line, 1_500_000),
    ("members of an object", many_members, 50_000),
    ("requests at once", many_requests, 20_000),
    ("files of a job", many_files, 1900),
    ("bytes uploaded", large_upload, 6 << 20),
    ("candidates imported, read and exported", many_candidates, 5000),
    ("jobs imported, listed and exported", many_jobs, 1000),
    ("misses among as many jobs of one name", long_sweep, 500),
]


def processor_ms(daemon: Daemon) -> float:
    return int(Path(f"/proc/{daemon.pid}/schedstat").read_text().split()[0]) / 1e6


def cost_ms(prepare: Callable[[Rpc, int], Work], size: int) -> float:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        daemon = Daemon(Path(folder), Path(folder)).start()
        try:
            with daemon.connect() as rpc:
                work = prepare(rpc, size)
                before = processor_ms(daemon)
                work()
                rpc.call("ping")
                return processor_ms(daemon) - before
        finally:
            daemon.close()


def least_costs_ms(prepare: Callable[[Rpc, int], Work], size: int) -> tuple[float, float]:
    pairs = [(cost_ms(prepare, size), cost_ms(prepare, 10 * size)) for _ in range(READINGS)]
    return min(usual for usual, _ in pairs), min(large for _, large in pairs)


def main() -> int:
    worst = 0.0
    for what, prepare, size in CASES:
        usual, large = least_costs_ms(prepare, size)
        worst = max(worst, large / usual)
        print(f"{size:>9} {what:<40} {usual:6.1f} ms; ten times as many: {large / usual:4.1f}x")
    return int(worst > WORST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
