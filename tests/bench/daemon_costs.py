"""What needs no GPU: the daemon's memory, stored answers, and counting a space."""

import json
import socket
import time
from collections.abc import Callable
from pathlib import Path

from bench import peer
from bench.measuring import Row, medians, running
from gpu.tuning import SHIPPED
from support.daemon import Daemon, cold_daemon
from support.programs import ISOTUNE, wait_until

CANDIDATES = 100_000
SOURCE = "void add(int *out, int a, int b) { out[0] = (a | b) >= 0; }\n"


def write_job(folder: Path, name: str) -> Path:
    """Every config is really run: they share their code and differ in their arguments."""
    (folder / "add.c").write_text(SOURCE)
    job = {
        "name": name,
        "source": "add.c",
        "kernel": "add",
        "parameters": {"A": f"range({CANDIDATES // 100})", "B": "range(100)"},
        "arguments": [
            {"name": "out", "type": "i32", "count": 1, "role": "out"},
            {"name": "a", "type": "i32", "value": "A"},
            {"name": "b", "type": "i32", "value": "B"},
        ],
        "timing": {"cache": "warm"},
        "search": {"strategy": "random"},
        "budget": {"candidates": CANDIDATES},
    }
    (folder / f"{name}.json").write_text(json.dumps(job))
    return folder / f"{name}.json"


def resident_mb(daemon: Daemon) -> float:
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1000


def measure_memory(daemon: Daemon) -> list[Row]:
    client = daemon.cli.start(
        "tune", write_job(daemon.folder, "many"), "--isolation", "reuse", "--quiet"
    )
    by_tenth: dict[int, float] = {}
    while client.poll() is None:
        time.sleep(0.2)
        # The peak, since the end of the job frees its memory and would hide any growth.
        tenth = min(9, 10 * daemon.call("status")["candidates"].get("ok", 0) // CANDIDATES)
        by_tenth[tenth] = max(by_tenth.get(tenth, 0), resident_mb(daemon))
    assert daemon.call("best", name="many")["tried"] == CANDIDATES
    readings = list(by_tenth.values())
    half = len(readings) // 2
    evidence = f"peak MB in each tenth of the job: {', '.join(f'{mb:.1f}' for mb in readings)}"
    return [
        Row("daemon memory over 100,000 candidates, MB", evidence, max(readings), most=64),
        Row(
            "its growth over the second half",
            "the peak of that half over the peak of the first",
            max(readings[half:]) / max(readings[:half]),
            most=1.2,
        ),
    ]


def measure_best(daemon: Daemon) -> Row:
    other = daemon.cli.start("tune", write_job(daemon.folder, "other"), "--quiet")
    wait_until(lambda: any(job["tried"] for job in daemon.call("status")["jobs"]), "the other job")
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(daemon.socket))

        def asking(method: str, **params: str) -> Callable[[], None]:
            line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

            def ask() -> None:
                link.sendall(line.encode() + b"\n")
                assert link.recv(1 << 16).endswith(b"}}\n")

            return ask

        ping, best = medians(5000, asking("ping"), asking("best", name="many"))
    assert other.poll() is None
    other.terminate()
    evidence = f"{1e6 * best:.0f} us against {1e6 * ping:.0f} us"
    return Row(
        "stored best over ping, 100,000 results, while a job runs", evidence, best / ping, most=3
    )


def measure_stored_tune(daemon: Daemon) -> Row:
    job, empty = SHIPPED / "demo_host" / "job.json", daemon.folder / "empty.c"
    empty.write_text("")
    daemon.cli.run("tune", job)
    tune, compiler = medians(
        100,
        running(daemon, ISOTUNE, "tune", job),
        running(daemon, "cc", "-c", empty, "-o", empty.with_suffix(".o")),
    )
    evidence = f"{1000 * tune:.1f} ms against {1000 * compiler:.1f} ms"
    return Row(
        "tune of a stored job over cc -c of an empty file", evidence, tune / compiler, most=1
    )


def measure_counting(daemon: Daemon, t1: Path) -> Row:
    count = running(daemon, ISOTUNE, "space", t1, "--json", "--quiet")
    (own_s,) = medians(11, count)
    peer_s, size = min(peer.count_space(t1) for _ in range(5))
    assert json.loads(count())["valid"] == size
    evidence = (
        f"{1000 * own_s:.1f} ms for the whole command against {1000 * peer_s:.0f} ms; {size} valid"
    )
    return Row(
        f"counting {t1.name}, times Kernel Tuner's speed", evidence, peer_s / own_s, least=10
    )


def measure(t1: Path | None) -> list[Row]:
    with cold_daemon() as daemon:
        rows = [*measure_memory(daemon), measure_best(daemon), measure_stored_tune(daemon)]
        return rows + [measure_counting(daemon, t1)] if t1 else rows
