"""Wears one daemon's state with faults, clients, pauses, reloads and kills, on the host back end.

All jobs are sizes of one kernel whose parameter is an argument, so they share one cached binary.
"""

import argparse
import contextlib
import ctypes
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support.daemon import Daemon
from support.programs import ISOTUNED, wait_until
from support.scenes import OUT, Request, children, host, records, settings, winner
from support.stores import refusal

CONFIGS, SIZES, CLIENTS, CROWDS, KILLS, KILLS_PER_JOB = 1000, 10, 200, 3, 200, 20
MOST_SECONDS, MOST_GROWTH_KIB, LINGER_SECONDS = 3600, 2048, 10
PR_SET_CHILD_SUBREAPER = 36

# With no header, the daemon can see that the parameter is not read as a macro.
SOURCE = """
int fork(void), setsid(void), pause(void), raise(int);
void k(int *out, int id)
{
    static int launches;
    out[0] = 7;
    if (id % 8 == 1) raise(11);
    if (id % 8 == 3) out[0] = 8;
    if (id % 8 == 5) __builtin_trap();
    if (id % 8 == 7) out[-1] = 8;
    if ((id % 16 == 2 || id % 16 == 4) && !launches++ && !fork()) {
        if (id % 16 == 4) setsid();
        for (;;) pause();
    }
}
"""
OUTCOMES = ("ok", "crash", "ok", "wrong_result", "ok", "crash", "ok", "out_of_bounds")


@dataclass
class Tally:
    """One row of the table."""

    title: str
    candidates: int = 0
    lost: int = 0
    misfiled: int = 0
    strays: int = 0
    note: str = ""
    grew: bool = False
    started_s: float = field(default_factory=time.monotonic)

    def audit(self, daemon: Daemon, job: Request, answer: dict[str, Any]) -> None:
        found = records(daemon, job)
        self.candidates += len(found)
        self.lost += len(set(job["job"]["parameters"]["ID"]) - found.keys())
        self.misfiled += sum(each["outcome"] != OUTCOMES[n % 8] for n, each in found.items())
        self.misfiled += OUTCOMES[winner(answer) % 8] != "ok"

    def passed(self) -> bool:
        return not (self.lost or self.misfiled or self.strays or self.grew)


def sized(size: int, configs: int) -> Request:
    arguments = [{**OUT, "count": "N"}, {"name": "id", "type": "i32", "value": "ID"}]
    job = host(range(configs), problem={"N": size}, arguments=arguments)
    return {**job, "files": {"k.c": SOURCE}}


def leftovers(parent: int) -> list[int]:
    """The children, dead or alive, that are still there after a while. Ours are reaped."""
    deadline = time.monotonic() + LINGER_SECONDS
    while (found := children(parent)) and time.monotonic() < deadline:
        for pid in found if parent == os.getpid() else []:
            os.waitpid(pid, os.WNOHANG)
        time.sleep(0.01)
    return found


def footprint(daemon: Daemon, tally: Tally) -> tuple[int, int]:
    """Descriptors and resident KiB, once the daemon is at rest."""
    wait_until(lambda: not daemon.call("status")["jobs"], "the jobs to end")
    tally.strays += len(leftovers(daemon.pid))
    with daemon.connect() as rpc:
        wait_until(lambda: rpc.call("status")["connections"] == 1, "the clients to be gone")
        pages = int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1])
        return len(os.listdir(f"/proc/{daemon.pid}/fd")), pages * os.sysconf("SC_PAGESIZE") >> 10


def compare(tally: Tally, before: tuple[int, int], after: tuple[int, int]) -> None:
    tally.grew = after[0] > before[0] or after[1] > before[1] + MOST_GROWTH_KIB
    tally.note = (
        f"descriptors {before[0]} -> {after[0]}, "
        f"memory {before[1] / 1024:.1f} -> {after[1] / 1024:.1f} MiB"
    )


def interfere(daemon: Daemon, rng: random.Random) -> None:
    """A pause with a reload inside. One settings file in four is bad, and must be refused."""
    path = Path(daemon.arguments[-1])
    good = "".join(
        f"{key} = {rng.randint(2, most)}\n"
        for key, most in (("compile_jobs", 4), ("contexts_ahead", 6), ("active_jobs", 12))
    )
    with daemon.connect(MOST_SECONDS) as rpc:
        rpc.call("pause")
        time.sleep(rng.uniform(0, 0.05))
        if rng.random() < 0.25:
            path.write_text("max_jobs = 1\nactive_jobs = none\n")
            refusal(rpc, -32602, "reload")
        path.write_text(good)
        rpc.call("reload")
        rpc.call("resume")


@contextlib.contextmanager
def interference(daemon: Daemon, rng: random.Random) -> Iterator[None]:
    """Goes on in the background, about twice a second."""
    done = threading.Event()

    def go_on() -> None:
        while not done.wait(rng.uniform(0, 1)):
            interfere(daemon, rng)

    with ThreadPoolExecutor() as pool:
        operator = pool.submit(go_on)
        try:
            yield
        finally:
            done.set()
        operator.result()


def many_candidates(daemon: Daemon, sizes: int, rng: random.Random) -> Tally:
    tally = Tally(f"{sizes * CONFIGS} candidates, half faulty")
    footprints = []
    for size in range(1, sizes + 1):
        job = sized(size, CONFIGS)
        with interference(daemon, rng):
            tally.audit(daemon, job, daemon.call("tune", **job))
        footprints.append(footprint(daemon, tally))
    # The store's page caches fill during the first jobs.
    compare(tally, footprints[(sizes - 1) // 2], footprints[-1])
    return tally


def crowd(daemon: Daemon, clients: int, first_size: int, tally: Tally) -> None:
    """Of each four, two share a job, one has its own, and one leaves without a word."""
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(daemon.connect(MOST_SECONDS)) for _ in range(clients)]
        jobs = [sized(first_size + number - (number % 4 == 1), 2) for number in range(clients)]
        calls = [
            (link, job, link.send("tune", **job, watch=True))
            for link, job in zip(links, jobs, strict=True)
        ]
        for link in links[3::4]:
            link.close()
        for number, (link, job, request) in enumerate(calls):
            if number % 4 != 3:
                tally.audit(daemon, job, link.result(request))


def many_clients(daemon: Daemon, clients: int, rng: random.Random) -> Tally:
    tally = Tally(f"{clients} clients at once, {CROWDS} times")
    footprints = []
    for number in range(CROWDS):
        with interference(daemon, rng):
            crowd(daemon, clients, 10000 + number * clients, tally)
        footprints.append(footprint(daemon, tally))
    # The first crowd grows the heap to its peak; the others must fit in that.
    compare(tally, footprints[0], footprints[-1])
    return tally


def bury_orphans(tally: Tally) -> None:
    """What outlives a killed daemon becomes our child."""
    for pid in leftovers(os.getpid()):
        tally.strays += 1
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def kill_while_starting(daemon: Daemon, rng: random.Random) -> None:
    command = [str(ISOTUNED), "--socket", str(daemon.socket), "--state", str(daemon.state)]
    with subprocess.Popen(command, env=daemon.environment, stderr=subprocess.DEVNULL) as process:
        time.sleep(rng.uniform(0, 0.03))
        process.kill()


def kill_during_job(daemon: Daemon, job: Request, rng: random.Random, tally: Tally) -> list[str]:
    """Returns the phases that the kills hit. Each daemon must take the job up by itself."""
    phases = []
    job_id = daemon.call("tune", **job, detach=True)["job"]
    seen: dict[int, int] = {}
    for kill in range(KILLS_PER_JOB):
        if kill % 5 == 4:
            kill_while_starting(daemon, rng)
            phases.append("start")
        else:
            time.sleep(rng.uniform(0, 0.15))
            now = {number: each["pid"] for number, each in records(daemon, job).items()}
            tally.lost += len(seen.items() - now.items())
            seen = now
            phases += [each["phase"] for each in daemon.call("status")["jobs"]] or ["no job"]
            if kill % 5 == 1:
                interfere(daemon, rng)
            if kill % 5 == 2:
                daemon.call("pause")
            time.sleep(rng.uniform(0, 0.01))
            daemon.kill()
        bury_orphans(tally)
        if kill % 5 != 3:
            daemon.start()

    def answer() -> Any:
        found = daemon.call("watch", job=job_id)
        return found["complete"] and found

    tally.audit(daemon, job, wait_until(answer, "the detached job to end"))
    tally.lost += len(seen.items() - {(n, each["pid"]) for n, each in records(daemon, job).items()})
    return phases


def many_kills(daemon: Daemon, jobs: int, seed: int) -> Tally:
    tally = Tally(f"{jobs * KILLS_PER_JOB} daemon kills")
    rng = random.Random(seed)
    phases: Counter[str] = Counter()
    for number in range(jobs):
        job = sized(2000 + number, (200, 60, 16)[number % 3])
        phases.update(kill_during_job(daemon, job, rng, tally))
    tally.note = f"seed {seed}; " + ", ".join(f"{name} {n}" for name, n in phases.most_common())
    return tally


def show(*cells: object) -> None:
    print("{:<30}{:>8}{:>6}{:>10}{:>8}{:>9}  {}".format(*cells).rstrip(), flush=True)


def report(tally: Tally) -> bool:
    seconds = round(time.monotonic() - tally.started_s)
    counts = tally.candidates, tally.lost, tally.misfiled, tally.strays
    show(tally.title, *counts, seconds, tally.note)
    return tally.passed()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--share", type=float, default=1, help="of the full run, such as 0.1")
    options = parser.parse_args()

    def share(count: int) -> int:
        return max(1, round(count * options.share))

    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"not done after {MOST_SECONDS} s"))
    signal.alarm(MOST_SECONDS)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory(prefix="iso-", dir="/tmp") as folder:
        rng, arguments = random.Random(options.seed), settings(Path(folder))
        with contextlib.closing(Daemon(Path(folder), Path(folder), *arguments)) as daemon:
            daemon.start()
            show("", "checked", "lost", "misfiled", "strays", "seconds", "")
            verdicts = [
                report(many_candidates(daemon, share(SIZES), rng)),
                report(many_clients(daemon, share(CLIENTS), rng)),
                report(many_kills(daemon, share(KILLS // KILLS_PER_JOB), options.seed)),
            ]
    print("passed" if all(verdicts) else "FAILED")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
