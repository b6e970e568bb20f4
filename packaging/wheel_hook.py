"""Hatchling's build hook: adds to the wheel what `make dist` puts in the tarball.

An installer unpacks those bin, lib and share folders into the environment's prefix, where the
programs find their libraries and one another by the same relative paths.
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def make_bundle(build: Path) -> Path:
    # pip unpacks the headers in a new folder each time. A link keeps the compiler's flags the
    # same, so a second build compiles only what has changed.
    headers = build / "cuda-headers"
    build.mkdir(parents=True, exist_ok=True)
    headers.unlink(missing_ok=True)
    headers.symlink_to(str(distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/include")))
    # It may hold modules that have since left the source.
    shutil.rmtree(build / "share", ignore_errors=True)
    make = ["make", f"BUILD={build}", f"CUDA_HEADERS={headers}", "bundle"]
    # make names any missing system package but itself. A traceback would bury that message.
    if status := subprocess.call(make if shutil.which("make") else ["scripts/need", "build"]):
        sys.exit(status)
    return build / "bundle"


def platform_tag(bundle: Path) -> str:
    """Names the newest glibc whose symbols a program or library uses."""
    binaries = [*bundle.glob("bin/*"), *bundle.glob("lib/isotune/*")]
    minors = [it for path in binaries for it in re.findall(rb"GLIBC_2\.(\d+)", path.read_bytes())]
    return f"manylinux_2_{max(map(int, minors))}_{platform.machine()}"


class BundleHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        bundle = make_bundle(Path(os.environ.get("ISOTUNE_BUILD", "build"), "wheel"))
        build_data.update(
            pure_python=False,
            tag=f"py3-none-{platform_tag(bundle)}",
            shared_scripts={str(bundle / "bin"): "/"},
            shared_data={str(bundle / name): name for name in ("lib", "share")},
        )
