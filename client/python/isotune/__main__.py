"""Runs a program as `python` would, with isotune in place of Triton's and Helion's tuners."""

from __future__ import annotations

import builtins
import os
import pkgutil
import runpy
import sys
import types
from importlib.machinery import SourceFileLoader

from . import install

_USAGE = """\
usage: python -m isotune SCRIPT [ARGUMENT...]
       python -m isotune -m MODULE [ARGUMENT...]

Runs a program as python would, with isotune in place of Triton's and Helion's tuners.
Options for Python itself go first: python -u -m isotune SCRIPT
"""


def main(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"]):
        print(_USAGE, end="")
        return 0
    is_module = bool(words) and words[0].startswith("-m")
    if is_module:
        words = [words[0][2:], *words[1:]] if words[0][2:] else words[1:]
    if not words or words[0].startswith("-"):
        print(_USAGE, end="", file=sys.stderr)
        return 2
    if not is_module and not os.path.exists(words[0]):
        print(f"isotune: can't open file {words[0]!r}: No such file or directory", file=sys.stderr)
        return 2
    install()
    sys.argv = words
    # The program keeps this module to the end, as pickle, threads and exit handlers expect.
    sys.modules["__main__"] = module = types.ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    try:
        _run(words[0], is_module, module)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def _run(target: str, is_module: bool, module: types.ModuleType) -> None:
    # What the interpreter itself calls for -m, and for a folder or an archive.
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
    if is_module:
        return run_as_main(target)  # type: ignore[no-any-return]
    path = os.path.abspath(target)
    # Unless told not to, Python has put the current folder first, as it does for any module.
    has_first = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
    if pkgutil.get_importer(path):
        sys.path[:has_first] = [path]
        return run_as_main("__main__", alter_argv=False)  # type: ignore[no-any-return]
    sys.path[:has_first] = [os.path.dirname(os.path.realpath(path))] * has_first
    vars(module).update(
        __file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path)
    )
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
