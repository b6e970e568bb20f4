"""Whether workers can be confined here."""

import ctypes

import pytest

LANDLOCK_CREATE_RULESET = 444
needs_landlock = pytest.mark.skipif(
    ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, 1) < 3,
    reason="this kernel has no Landlock, or an early one",
)
