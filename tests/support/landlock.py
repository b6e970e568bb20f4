"""Whether workers can be confined here, and how a program fares where they cannot."""

import ctypes
import errno
import struct

import pytest

LANDLOCK_CREATE_RULESET = 444
LIBC = ctypes.CDLL(None)
needs_landlock = pytest.mark.skipif(
    LIBC.syscall(LANDLOCK_CREATE_RULESET, None, 0, 1) < 3,
    reason="this kernel has no Landlock, or an early one",
)


def hide_landlock() -> None:
    """As a `preexec_fn`: a seccomp filter answers the child as a kernel without Landlock would."""
    load_number, jump_if_equal, answer = 0x20, 0x15, 0x06
    fail_with, allow = 0x0005_0000, 0x7FFF_0000
    no_new_privileges, set_seccomp, filter_mode = 38, 22, 2
    steps = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, LANDLOCK_CREATE_RULESET),
        (answer, 0, 0, fail_with | errno.ENOSYS),
        (answer, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    assert LIBC.prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert LIBC.prctl(set_seccomp, ctypes.c_ulong(filter_mode), program) == 0
