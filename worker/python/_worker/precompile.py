"""The compile child: fill Triton's cache without a GPU, so that the run child only loads from it.

The config is rehearsed on tensors that have no data, and each launch becomes a compile. Whatever
cannot run that way is left for the run child, which is told why.
"""

from __future__ import annotations

import hashlib
import os

from .failures import compile_failure, summary
from .link import Link, Message
from .program import Program

_BEHIND_RUN_CHILDREN = 10


def precompile(program: Program, link: Link) -> None:
    received = link.receive()
    if received is None:
        return
    os.nice(_BEHIND_RUN_CHILDREN)
    result: Message = {"outcome": "ok"}
    try:
        program.pose(received[0].get("problem"))
        program.generate(received[0], result)
        if program.compiles_ahead:
            _rehearse(program, received[0], result)
    except BaseException as error:
        result = compile_failure(program.job, error) or {**result, "lost": summary(error)[:300]}
    link.send({"type": "result", **result})


def _rehearse(program: Program, request: Message, result: Message) -> None:
    from isotune._internals import triton

    with triton.compiling_launches() as launches:
        rest = program.rehearse({**request, "binary": result})
    if rest is not None:
        result["digest"] = hashlib.sha256(repr((launches, rest)).encode()).hexdigest()
