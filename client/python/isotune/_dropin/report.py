"""What the user is told, all of it on standard error."""

from __future__ import annotations

import collections
import re
import shutil
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..commands import Answer
from ..errors import Error, TuningWarning
from .settings import is_strict

_MOST_VALUES = 8  # a wider config is shown by how it differs from the default
_MOST_CHANGES = 6
_CLEAR_LINE = "\r\x1b[K"
# The details that the worker's compare.py and subject.py write.
_ONE_ARGUMENT = re.compile(r"(?:after timing, |the reference [^:]*: )?(\w+)(?!.*; also wrong: )")
_fallen_back: set[tuple[str, str]] = set()
_delays_told: set[tuple[str, str]] = set()


def say(text: str) -> None:
    _write(f"isotune: {text}\n")


def warn(name: str, text: str) -> None:
    """A filter that names the warning silences it. One that ignores everything does not."""
    for action, message, category, module, _ in warnings.filters:
        if issubclass(TuningWarning, category):
            if (action, message, category, module) == ("ignore", None, Warning, None):
                say(f"warning: {name}: {text}")
            break
    warnings.warn(f"isotune: {name}: {text}", TuningWarning, stacklevel=_first_outside_frame())


def fall_back(name: str, cause: str) -> None:
    """Says once that the library's own tuner takes over, or raises if that is not allowed."""
    if is_strict():
        raise Error(f"{name}: isotune cannot tune it, and is set to be strict: {cause}")
    if (name, cause) not in _fallen_back:
        _fallen_back.add((name, cause))
        warn(name, f"left to its own tuner, with no isolation, because {cause}")


def show_progress(progress: Answer) -> None:
    if waiting := progress.get("waiting"):
        is_busy = waiting["for"] == "idle_gpu"
        why = "another program keeps the GPU busy" if is_busy else "an operator has paused tuning"
        if (progress["job"], why) not in _delays_told:
            _delays_told.add((progress["job"], why))
            end_progress()
            limit = f" up to {waiting['seconds_left']:.0f} s" if is_busy else ""
            say(f"{progress['name']}: waiting{limit}: {why}")
    if not _is_terminal():
        return
    parts = [progress["phase"], f"{progress['tried']}/{progress.get('total', '?')} configs"]
    parts += [f"{progress['failed']} failed"] if progress["failed"] else []
    parts += [f"best {_time(progress['best'])}"] if progress.get("best") else []
    line = f"isotune: {progress['name']}: {', '.join(parts)}, {progress['seconds']:.0f} s"
    width = shutil.get_terminal_size().columns - 1
    _write(_CLEAR_LINE + line[:width])


def end_progress() -> None:
    if _is_terminal():
        _write(_CLEAR_LINE)


def summarise(answer: Answer, seconds: float, shows_config: bool) -> None:
    failed = [f"{count} {name}" for name, count in answer["counts"].items() if name != "ok"]
    tried = f"{answer['tried']} config{'s' * (answer['tried'] != 1)}"
    tried += f" ({', '.join(failed)})" if failed else ""
    config = f" with {_config(answer['best']['config'], answer)}" if shows_config else ""
    config += f"; its {answer['varies']} varies from call to call" if "varies" in answer else ""
    say(f"{answer['name']}: {tried} in {seconds:.1f} s; best {_time(answer['best'])}{config}")


def outvoted(refusal: Answer) -> str:
    vote, first = refusal["outvoted"], _config(refusal["reference"]["config"], {})
    return (
        f"the first config ({first}) is outvoted and taken to be wrong: {vote['votes']} configs "
        f"agree on other outputs, against {vote['against']}. The reference is one of those "
        f"({_config(vote['config'], refusal)})"
    )


def grouped_failures(answer: Answer) -> str:
    lines = [f"{answer['name']}: no config works, of {answer['tried']} tried:"]
    for group in answer["failures"]:
        example = f" (as with {_config(group['config'], answer)})" if group.get("config") else ""
        lines.append(f"  {group['count']} {group['outcome']}: {group.get('detail', '')}{example}")
    return "\n".join([*lines, f"`isotune results {answer['job']} --format json` has each log"])


def one_argument_differs(function: Any, arguments: Sequence[str], results: Answer) -> str | None:
    """Advice, if most configs that ran differ from the reference in one argument and no other."""
    ran = [each for each in results["candidates"] if each["outcome"] in ("ok", "wrong_result")]
    matches = (_ONE_ARGUMENT.match(each.get("detail", "")) for each in ran)
    counts = collections.Counter(match[1] for match in matches if match and match[1] in arguments)
    for name, count in counts.most_common(1):
        if 2 * count >= len(ran):
            place = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
            config = results.get("reference", {}).get("config")
            reference = f"the reference ({_config(config, {})})" if config else "the reference"
            return (
                f"{count} of {len(ran)} configs were refused only for what they leave in `{name}` "
                f"({place}). If that is an output, {reference} or those configs are wrong, or the "
                f'tolerance is too tight. If it is a workspace, declare it with scratch=["{name}"] '
                f'in isotune.autotune, or with the line scratch = ["{name}"] under '
                f"[tool.isotune.{function.__name__}] in pyproject.toml"
            )
    return None


def _write(text: str) -> None:
    if sys.stderr:
        print(text, end="", file=sys.stderr, flush=True)


def _is_terminal() -> bool:
    """Programs put loggers of their own in place of the stream."""
    return bool(hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def _time(timed: Mapping[str, Any]) -> str:
    milliseconds = timed["time_ms"]
    return f"{milliseconds * 1e3:.1f} us" if milliseconds < 1 else f"{milliseconds:.3f} ms"


def _config(config: Mapping[str, Any], answer: Answer) -> str:
    """The answer's reference stands in for a default, which a Triton kernel does not have."""
    shown = {name: value for name, value in config.items() if value is not None}
    if len(shown) <= _MOST_VALUES:
        return _values(shown.items())
    member = "default" if "default" in answer else "reference"
    base = answer.get(member, {}).get("config")
    if base:
        shown = {name: value for name, value in config.items() if value != base.get(name)}
    text = _values([*shown.items()][:_MOST_CHANGES])
    text += f" and {len(shown) - _MOST_CHANGES} more" if len(shown) > _MOST_CHANGES else ""
    return f"the {member}{' with ' * bool(text)}{text}" if base else text


def _values(pairs: Iterable[tuple[str, Any]]) -> str:
    return ", ".join(f"{name}={value}" for name, value in pairs)


def _first_outside_frame() -> int:
    """As a `stacklevel` for the caller: the code that called the kernel."""
    level, frame = 1, sys._getframe(1)
    ours = ("isotune", "triton", "helion")
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ours:
        level, frame = level + 1, frame.f_back
    return level
