"""The probe role: the versions of what the snapshot imports, found without importing it."""

from __future__ import annotations

import hashlib
import importlib.machinery
import importlib.metadata
import importlib.util
import os
import platform
import site
import sys
import sysconfig
from pathlib import Path

from isotune._variables import framework_settings

from .imports import imported_packages
from .job import Job
from .link import Message
from .reads import search_path

# The daemon keeps an answer for as long as these are unchanged; they must fit in one message.
_MAX_WATCHED_FILES = 200


def probe(job: Job) -> Message:
    folders = [entry for entry in sys.path if entry and not Path(entry).is_relative_to(job.files)]
    toolchain = {}
    watch = [sys.executable, *folders]
    for name in sorted(imported_packages(job)):
        spec = _find_package(name)
        if spec is None:
            continue
        version = _installed_version(name, spec)
        if version is None:
            sources = _sources(spec)
            version = _digest(sources)
            watch += [*(spec.submodule_search_locations or ()), *map(str, sources)]
        toolchain[name] = version
    if toolchain.keys() & {"triton", "helion"}:
        toolchain.update(framework_settings())
    toolchain["interpreter"] = f"{platform.python_implementation()} {platform.python_version()}"
    return {
        "type": "probe",
        "toolchain": toolchain,
        "devices": [],
        "outside": {"sys.path": ":".join(search_path())},
        "watch": watch[:_MAX_WATCHED_FILES],
    }


def _find_package(name: str) -> importlib.machinery.ModuleSpec | None:
    """None for what is missing, and for the standard library."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None or spec.origin in ("built-in", "frozen"):
        return None
    origin = Path(spec.origin or "")
    in_site = any(map(origin.is_relative_to, site.getsitepackages()))
    standard = origin.is_relative_to(sysconfig.get_path("stdlib"))
    return None if standard and not in_site and "site-packages" not in origin.parts else spec


def _installed_version(name: str, spec: importlib.machinery.ModuleSpec) -> str | None:
    """The version of the distribution that put the package there. None for a source tree."""
    place = next(iter(spec.submodule_search_locations or ()), spec.origin or "")
    folder, leaf = os.path.split(place)
    for distribution in importlib.metadata.distributions(name=name, path=[folder]):
        return distribution.version
    # Its distribution has another name, as scikit-learn has for sklearn.
    owners = sorted(
        f"{distribution.metadata['Name']} {distribution.version}"
        for distribution in importlib.metadata.distributions(path=[folder])
        if any(
            start in "\n" + (distribution.read_text("RECORD") or "")
            for start in (f"\n{leaf}/", f"\n{leaf},")
        )
    )
    return ", ".join(owners) or None


def _sources(spec: importlib.machinery.ModuleSpec) -> list[Path]:
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.origin else []
    return sorted(
        path
        for folder in spec.submodule_search_locations
        for pattern in ("*.py", "*.so")
        for path in Path(folder).rglob(pattern)
    )


def _digest(sources: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in sources:
        if os.access(path, os.R_OK) and path.is_file():
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return f"sha256:{digest.hexdigest()[:16]}"
