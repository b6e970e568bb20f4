"""Jobs whose configs misbehave on cue, as `tune` parameters, and ways to see what came of them."""

import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pytest

from support.daemon import Daemon
from support.programs import is_running, wait_until
from support.rpc import RpcError

Request = dict[str, Any]

# The volatile keeps the configs' binaries apart, so that none is another's twin.
HOST_SOURCE = """\
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define FAULT raise(SIGSEGV)
#define HANG for (;;) pause()
#define EXISTS(path) (access(path, F_OK) == 0)
#define NOTE_PID(path) do { FILE *f = fopen(path, "a"); fprintf(f, "%d\\n", getpid()); \\
    fclose(f); } while (0)
void k(int *out)
{
    static int launches;
    volatile int id = ID;
    launches++;
    out[0] = 7;
    BODY
}
"""
OUT = {"name": "out", "type": "i32", "count": 1, "role": "out"}


def _job(ids: Iterable[int], changes: Mapping[str, Any], **members: Any) -> dict[str, Any]:
    job = {
        "name": "k",
        "parameters": {"ID": list(ids)},
        "search": {"strategy": "exhaustive"},
        **members,
        **changes,
    }
    return {key: value for key, value in job.items() if value is not None}


def host(ids: Iterable[int], body: str = "", **changes: Any) -> Request:
    """A C job. `body` runs after the right output was written."""
    job = _job(ids, changes, language="c", source="k.c", kernel="k", arguments=[OUT])
    return {"job": job, "files": {"k.c": HOST_SOURCE.replace("BODY", body)}}


def shell(ids: Iterable[int], script: str = "", time: str = "$ID + 1", **changes: Any) -> Request:
    """A command job, which needs no compiler and takes exactly `time` milliseconds."""
    text = f'ID=$1\n{script}\necho "{{\\"time_ms\\": $(({time}))}}"\n'
    command = ["sh", "run.sh", "{ID}"]
    job = _job(ids, changes, language="command", command=command, files=["run.sh"], gpu=False)
    return {"job": job, "files": {"run.sh": text}}


def cuda(ids: Iterable[int], **changes: Any) -> Request:
    """A job for the stand-in driver, whose rules know a config by its grid: ID, from 1."""
    job = _job(ids, changes, language="cuda", source="k.cu", kernel="k", arguments=[OUT])
    source = "__global__ void k(int *out) { *out = 7; }\n"
    return {"job": {"grid": ["ID"], "block": [32], **job}, "files": {"k.cu": source}}


def with_job(request: Request, **changes: Any) -> Request:
    return {**request, "job": {**request["job"], **changes}}


def settings(folder: Path, **values: object) -> tuple[str, Path]:
    """The arguments that give a daemon these settings."""
    names = (folder / f"{number}.conf" for number in itertools.count())
    path = next(name for name in names if not name.exists())
    path.write_text("".join(f"{key} = {value}\n" for key, value in values.items()))
    return "--config", path


def failure(daemon: Daemon, request: Request, code: int) -> RpcError:
    with pytest.raises(RpcError) as caught:
        daemon.call("tune", **request)
    assert caught.value.code == code, caught.value
    return caught.value


def records(daemon: Daemon, request: Request) -> dict[int, dict[str, Any]]:
    """The stored candidates by ID, in the order in which they ended."""
    found: dict[int, dict[str, Any]] = {}
    place: dict[str, Any] = {}
    while True:
        try:
            page = daemon.call("results", **request, **place)
        except RpcError as error:
            if error.code != 4:
                raise
            return found
        found |= {each["config"]["ID"]: each for each in page["candidates"]}
        if "next" not in page:
            return found
        place = {"after": page["next"]}


def outcomes(daemon: Daemon, request: Request) -> dict[int, str]:
    return {number: each["outcome"] for number, each in records(daemon, request).items()}


def winner(answer: Mapping[str, Any]) -> int:
    return int(answer["best"]["config"]["ID"])


def noted_pids(path: Path, count: int = 1) -> list[int]:
    """Waits until that many processes have written their pid to the file."""

    def read() -> list[int]:
        pids = path.read_text().split("\n")[:-1] if path.exists() else []
        return [int(pid) for pid in pids] if len(pids) >= count else []

    return wait_until(read, f"{count} pids in {path.name}")


def wait_for_death(pids: Iterable[int], seconds: float = 8) -> None:
    """The default is less than the time for which the daemon lets a worker linger."""
    pids = list(pids)
    wait_until(lambda: not any(map(is_running, pids)), f"the end of {pids}", seconds)


def children(pid: int) -> list[int]:
    """Zombies too."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except (OSError, IndexError):
            continue
    return found


def wait_for_rest(daemon: Daemon) -> None:
    wait_until(
        lambda: not daemon.call("status")["jobs"] and not children(daemon.pid),
        "the daemon to have no job and no child",
    )


def assert_no_overlap(candidates: Iterable[Mapping[str, Any]]) -> None:
    slots = sorted(each["slot"] for each in candidates)
    assert len(slots) > 1
    for (_, end), (start, _) in itertools.pairwise(slots):
        assert end <= start
