"""A first call on a few SMs, where an access fault costs far less (daemon/exec/narrowing.h)."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_uint, c_void_p
from typing import Any

from isotune._driver import DriverError, call

from .link import Message
from .trial import RunState

_RESOURCE_BYTES = 1024
_SMS = _IGNORE_COSCHEDULING = _WITH_DEFAULT_STREAM = _NON_BLOCKING = 1


def call_narrow(state: RunState, request: Message, study: Any) -> None:
    """Does nothing unless the request asks for it, and the program and the driver allow it."""
    if not (request.get("narrow_sms") and state.program.only_launches):
        return
    try:
        green, stream = _green_stream(request["narrow_sms"])
    except (AttributeError, DriverError):
        return
    torch = sys.modules["torch"]
    subject = state.make(request, study)
    state.phases.enter("narrow")
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.value)):
        subject.function()
        torch.cuda.current_stream().synchronize()
    state.finish()
    call("cuStreamDestroy_v2", stream)
    call("cuGreenCtxDestroy", green)
    state.phases.mark("narrow")


def _green_stream(sms: int) -> tuple[c_void_p, c_void_p]:
    every, few = (ctypes.create_string_buffer(_RESOURCE_BYTES) for _ in range(2))
    description, green, stream = c_void_p(), c_void_p(), c_void_p()
    call("cuDeviceGetDevResource", 0, every, _SMS)
    groups = byref(c_uint(1))
    call("cuDevSmResourceSplitByCount", few, groups, every, None, _IGNORE_COSCHEDULING, sms)
    call("cuDevResourceGenerateDesc", byref(description), few, 1)
    call("cuGreenCtxCreate", byref(green), description, 0, _WITH_DEFAULT_STREAM)
    call("cuGreenCtxStreamCreate", byref(stream), green, _NON_BLOCKING, 0)
    return green, stream
