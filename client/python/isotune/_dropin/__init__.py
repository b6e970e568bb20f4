"""isotune in place of Triton's and Helion's tuners. Neither is imported until it is used."""

from __future__ import annotations

import functools
import importlib.util
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._importing import when_imported
from .._variables import STARTUP_FOLDER
from .recording import recorder
from .session import HELION_SOURCE, TRITON_SOURCE, session


def autotune(
    configs: Sequence[Any],
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: int | None = None,
    rep: int | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., object] | None = None,
    cache_results: bool = False,
    *,
    scratch: Sequence[str] = (),
    tolerance: Mapping[str, Any] | None = None,
    order: Mapping[str, str] | None = None,
    deterministic: bool | None = None,
    checker: Callable[..., object] | None = None,
    **newer: Any,
) -> Callable[[Any], Any]:
    """`triton.autotune`, with each config checked and timed in a process of its own.

    `scratch` names arguments that are workspaces, and so are not checked. `tolerance` has `rtol`,
    `atol` and `mismatch`, for all outputs or under an argument's name. `order` has "any" under the
    name of one that is a multiset. `deterministic` rejects a config whose outputs vary, and
    `checker(got, expected)` decides in place of the comparison.
    """
    from .triton_tuner import decorate

    session.preload(TRITON_SOURCE)
    given = {
        "tolerance": tolerance,
        "order": order,
        "deterministic": deterministic,
        "checker": checker,
    }
    return functools.partial(
        decorate,
        {"scratch": scratch, **{name: given[name] for name in given if given[name] is not None}},
        configs=configs,
        key=key,
        prune_configs_by=prune_configs_by,
        reset_to_zero=reset_to_zero,
        restore_value=restore_value,
        pre_hook=pre_hook,
        post_hook=post_hook,
        warmup=warmup,
        rep=rep,
        use_cuda_graph=use_cuda_graph,
        do_bench=do_bench,
        cache_results=cache_results,
        **newer,
    )


def helion_autotuner(bound_kernel: Any, args: Sequence[Any], **options: Any) -> Any:
    """For `@helion.kernel(autotuner_fn=isotune.helion_autotuner)`."""
    from .helion_tuner import Tuner

    return Tuner(bound_kernel, args, options)


def install() -> None:
    """From now on `triton.autotune` and Helion tune with isotune, also in libraries and in the
    Python processes that this one starts.
    """
    # The workers' interpreter imports its frameworks while this one imports its own.
    if importlib.util.find_spec("triton"):
        session.preload(TRITON_SOURCE)
    replace_tuners()
    # A process with a recorder merges what its children leave, and they may change their folder.
    if (recording := recorder()) and os.environ.get("ISOTUNE_RECORD"):
        os.environ["ISOTUNE_RECORD"] = str(recording.folder)
    path = os.environ.get("PYTHONPATH", "")
    if STARTUP_FOLDER not in path.split(":"):
        os.environ["PYTHONPATH"] = f"{STARTUP_FOLDER}:{path}" if path else STARTUP_FOLDER
    os.environ["_ISOTUNE_INSTALL"] = "1"


@functools.cache
def replace_tuners() -> None:
    """As each library is imported."""
    for library, source in (("triton", TRITON_SOURCE), ("helion", HELION_SOURCE)):
        when_imported(library, _replace, before=functools.partial(session.preload, source))


def _replace(library: Any) -> None:
    try:
        importlib.import_module(f"{__name__}.{library.__name__}_tuner").install()
    except (AttributeError, ImportError) as error:
        from .report import fall_back

        fall_back(library.__name__, f"this version is not supported ({error})")
