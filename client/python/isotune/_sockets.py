"""Where the daemons of this allocation listen, as common/paths.c and client/link have it."""

from __future__ import annotations

import hashlib
import os
import socket
import stat
import struct

_ALLOCATING = ("SLURM_JOB_ID", "APPTAINER_CONTAINER", "SINGULARITY_CONTAINER")
_NAMING = ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID", *_ALLOCATING[1:])


def defaults() -> list[str]:
    """The system service's, then the user's own."""
    name = "isotune"
    if state := os.environ.get("ISOTUNE_STATE"):
        name = _digest(os.path.realpath(state))[:16]
    parts = [os.uname().nodename, str(_pid_namespace("self"))]
    allocation = _digest("\n".join([*parts, *(os.environ.get(each, "") for each in _NAMING)]))
    paths, names = [], [f"{name}@{allocation[:8]}"]
    if not any(map(os.environ.get, _ALLOCATING)):
        paths.append(os.environ.get("ISOTUNE_SYSTEM_SOCKET") or "/run/isotune/isotune.sock")
        names.insert(0, name)
    folders = [f"/tmp/isotune-{os.geteuid()}"]
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        folders.insert(0, os.path.join(runtime, "isotune"))
    return paths + [f"{at}/{each}.sock" for at in filter(_is_own, folders) for each in names]


def is_in_our_container(connected: socket.socket) -> bool:
    (pid,) = struct.unpack("i8x", connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return pid != 0 and _pid_namespace(pid) in (0, _pid_namespace("self"))


def _pid_namespace(process: int | str) -> int:
    try:
        return os.stat(f"/proc/{process}/ns/pid").st_ino
    except OSError:
        return 0


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def _is_own(folder: str) -> bool:
    """Whether no other user could have put a socket there."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    is_folder = stat.S_ISDIR(status.st_mode)
    return is_folder and status.st_uid == os.geteuid() and not status.st_mode & 0o022
