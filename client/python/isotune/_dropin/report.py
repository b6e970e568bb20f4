"""What the user is told, all of it on standard error."""

from __future__ import annotations

import collections
import re
import shutil
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ..commands import Answer
from ..errors import Error, TuningWarning
from .settings import is_strict

_CLEAR_LINE = "\r\x1b[K"
# The details that _worker/compare.py and _worker/captured.py write.
_ONE_ARGUMENT = re.compile(r"(?:after timing, |the reference [^:]*: )?(\w+)(?!.*; also wrong: )")
_fallen_back: set[tuple[str, str]] = set()


def say(text: str) -> None:
    print(f"isotune: {text}", file=sys.stderr, flush=True)


def warn(name: str, text: str) -> None:
    warnings.warn(f"isotune: {name}: {text}", TuningWarning, stacklevel=_first_outside_frame())


def fall_back(name: str, cause: str) -> None:
    """Says once that the library's own tuner takes over, or raises if that is not allowed."""
    if is_strict():
        raise Error(f"{name}: isotune cannot tune it, and is set to be strict: {cause}")
    if (name, cause) not in _fallen_back:
        _fallen_back.add((name, cause))
        warn(name, f"left to its own tuner, with no isolation, because {cause}")


def show_progress(progress: Answer) -> None:
    if not sys.stderr.isatty():
        return
    parts = [progress["phase"], f"{progress['tried']}/{progress.get('total', '?')} configs"]
    parts += [f"{progress['failed']} failed"] if progress["failed"] else []
    parts += [f"best {_time(progress['best'])}"] if progress.get("best") else []
    line = f"isotune: {progress['name']}: {', '.join(parts)}, {progress['seconds']:.0f} s"
    width = shutil.get_terminal_size().columns - 1
    print(_CLEAR_LINE + line[:width], end="", file=sys.stderr, flush=True)


def end_progress() -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


def summarise(answer: Answer, seconds: float, shows_config: bool) -> None:
    failed = [f"{count} {name}" for name, count in answer["counts"].items() if name != "ok"]
    tried = f"{answer['tried']} configs" + (f" ({', '.join(failed)})" if failed else "")
    config = f" with {_config(answer['best']['config'])}" if shows_config else ""
    say(f"{answer['name']}: {tried} in {seconds:.1f} s; best {_time(answer['best'])}{config}")


def grouped_failures(answer: Answer) -> str:
    lines = [f"{answer['name']}: no config works, of {answer['tried']} tried:"]
    for group in answer["failures"]:
        example = f" (as with {_config(group['config'])})" if group.get("config") else ""
        lines.append(f"  {group['count']} {group['outcome']}: {group.get('detail', '')}{example}")
    return "\n".join([*lines, f"`isotune results {answer['job']} --format json` has each log"])


def likely_workspace(
    function: Any, arguments: Sequence[str], tried: Sequence[Answer]
) -> str | None:
    """Advice, if most configs that ran differ from the reference in one argument and no other."""
    ran = [each for each in tried if each["outcome"] in ("ok", "wrong_result")]
    matches = (_ONE_ARGUMENT.match(each.get("detail", "")) for each in ran)
    counts = collections.Counter(match[1] for match in matches if match and match[1] in arguments)
    for name, count in counts.most_common(1):
        if 2 * count >= len(ran):
            place = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
            return (
                f"{count} of {len(ran)} configs were refused only for what they leave in `{name}` "
                f'({place}). If it is a workspace, declare that with scratch=["{name}"] in '
                f'isotune.autotune, or with the line scratch = ["{name}"] under '
                f"[tool.isotune.{function.__name__}] in pyproject.toml. If it is an output, either "
                "the reference or those configs are wrong, or the tolerance is too tight"
            )
    return None


def _time(timed: Mapping[str, Any]) -> str:
    milliseconds = timed["time_ms"]
    return f"{milliseconds * 1e3:.1f} us" if milliseconds < 1 else f"{milliseconds:.3f} ms"


def _config(config: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in config.items() if value is not None)


def _first_outside_frame() -> int:
    """As a `stacklevel` for the caller: the code that called the kernel."""
    level, frame = 1, sys._getframe(1)
    ours = ("isotune", "triton", "helion")
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ours:
        level, frame = level + 1, frame.f_back
    return level
