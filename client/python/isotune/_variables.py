"""The environment variables that a job's workers get from its client."""

from __future__ import annotations

import os
import re
import site

STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")
# As client/environment.c has them.
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PYTHONPATH")
_OTHERS = (
    *("CC", "CXX", "CUDA_HOME", "CUDA_PATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX"),
    *("PYENV_ROOT", "PYENV_VERSION", "PYTHONNOUSERSITE"),
)
_FRAMEWORKS = re.compile(r"(TRITON|HELION)_\w+", re.ASCII)
# These name a place, steer the library's own tuner, or choose what it prints.
_LEAVE_CODE_ALONE = re.compile(r"_(DIR|PATH|HOME)$|AUTOTUN|_PRINT_|_CACHE|_LOGS$")


def for_workers() -> dict[str, str]:
    passed = {
        name: value
        for name, value in os.environ.items()
        # Workers choose their own caches, and Helion sets one for Triton as it goes.
        if name in _OTHERS or (_FRAMEWORKS.fullmatch(name) and not name.endswith("_CACHE_DIR"))
    }
    for name in os.environ.keys() & _SEARCH_PATHS:
        folders = [folder for folder in os.environ[name].split(":") if folder != STARTUP_FOLDER]
        if folders:
            passed[name] = ":".join(each and os.path.join(os.getcwd(), each) for each in folders)
    # Workers have another HOME, and would miss what `pip install --user` put under this one.
    return {**passed, "PYTHONUSERBASE": site.getuserbase()}


def framework_settings() -> dict[str, str]:
    """Those of Triton's and Helion's variables that may change a kernel, and so belong in a key."""
    return {
        name: value
        for name, value in os.environ.items()
        if _FRAMEWORKS.fullmatch(name) and not _LEAVE_CODE_ALONE.search(name)
    }
