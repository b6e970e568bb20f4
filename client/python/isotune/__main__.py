"""Runs a program as `python` would, with isotune in place of Triton's and Helion's tuners."""

from __future__ import annotations

import os
import runpy
import sys

from . import install

_USAGE = """\
usage: python -m isotune SCRIPT [ARGUMENT...]
       python -m isotune -m MODULE [ARGUMENT...]

Runs a program as python would, with isotune in place of Triton's and Helion's tuners.
"""


def main(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"]):
        print(_USAGE, end="")
        return 0
    is_module = words[:1] == ["-m"]
    sys.argv = words[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        print(_USAGE, end="", file=sys.stderr)
        return 2
    target = sys.argv[0]
    if not is_module and not os.path.exists(target):
        print(f"isotune: can't open file {target!r}: No such file or directory", file=sys.stderr)
        return 2
    # Unless told not to, Python has put the current folder first, as it does for any module.
    if not is_module and not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[:1] = [os.path.dirname(os.path.realpath(target))] if os.path.isfile(target) else []
    install()
    try:
        if is_module:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(target), run_name="__main__")
    except Exception as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        while frames and frames.tb_frame.f_globals is vars(runpy):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
