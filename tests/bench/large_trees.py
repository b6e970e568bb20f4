#!/usr/bin/env python3
"""A stored answer for a job with as many headers as a CUTLASS kernel has. It needs no GPU."""

import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Row, medians, running
from support.daemon import Daemon, cold_daemon
from support.jobs import SCALE_SOURCE, scale_job, write_job
from support.programs import ISOTUNE

HEADERS, HEADER_BYTES, INCLUDES = 500, 28_000, 7
OUTSIDE_HEADERS = 3000  # each is also looked for in three places: 12,000 dependencies in all
SETTLED_S = 3.1  # no digest of a younger file is kept
REPEATS = 30
LINE = "template <class T> struct Tile { static constexpr int rows = T::rows * 2; }; // rows\n"


def name_of(number: int) -> str:
    return f"library/part{number % 20}/header{number}.h"


def write_tree(folder: Path, count: int, body: str) -> None:
    """Header 0 reaches all the others."""
    for number in range(count):
        others = range(number * INCLUDES + 1, (number + 1) * INCLUDES + 1)
        reached = (other % count for other in others if body or other < count)
        includes = "".join(f'#include "{name_of(other)}"\n' for other in reached)
        path = folder / name_of(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"/* {number} */\n{includes}{body}")


def snapshot_job(folder: Path) -> Path:
    write_tree(folder / "include", HEADERS, LINE * (HEADER_BYTES // len(LINE)))
    source = f'#ifdef NEVER\n#include "{name_of(0)}"\n#endif\n{SCALE_SOURCE}'
    return write_job(folder, scale_job(name="inside", include_dirs=["include"]), source)


def outside_job(folder: Path) -> Path:
    write_tree(folder / "installed", OUTSIDE_HEADERS, "")
    job = scale_job(name="outside", options=[f"-I{folder}/installed"])
    return write_job(folder, job, f"#include <{name_of(0)}>\n{SCALE_SOURCE}")


def measure(daemon: Daemon, what: str, job: Path) -> Row:
    empty = daemon.folder / "empty.c"
    empty.write_text("")
    daemon.cli.run("tune", job)
    assert daemon.cli.json("tune", job)["cached"]
    tune, compiler = medians(
        REPEATS,
        running(daemon, ISOTUNE, "tune", job),
        running(daemon, "cc", "-c", empty, "-o", empty.with_suffix(".o")),
    )
    evidence = f"{1000 * tune:.1f} ms against {1000 * compiler:.1f} ms"
    measured = f"tune of a stored job with {what}, over cc -c of an empty file"
    return Row(measured, evidence, tune / compiler, most=2)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs = {
            f"{HEADERS} headers of {HEADERS * HEADER_BYTES / 1e6:g} MB": snapshot_job(folder / "a"),
            f"{OUTSIDE_HEADERS} headers outside its snapshot": outside_job(folder / "b"),
        }
        time.sleep(SETTLED_S)
        os.environ["LD_LIBRARY_PATH"] = name  # which lets a confined compiler read there
        with cold_daemon() as daemon:
            rows = [measure(daemon, what, job) for what, job in jobs.items()]
    print(*rows, sep="\n")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
