"""Copies of the example projects, built as a user would build them."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from support.programs import BUILD, ROOT

GENERATORS = {"cmake-ninja": "Ninja", "cmake-make": "Unix Makefiles"}
SYSTEMS = [*GENERATORS, "make"]
OUTER_MAKE = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "BUILD", "CC", "CFLAGS")


def run(
    *command: object,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    fails: bool = False,
) -> str:
    """Returns both outputs. Nothing of a make that runs the tests reaches the command."""
    done = subprocess.run(
        [str(word) for word in command],
        env={name: value for name, value in (env or os.environ).items() if name not in OUTER_MAKE},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=1200,
    )
    assert (done.returncode != 0) == fails, f"{command}: exit {done.returncode}\n{done.stdout}"
    return done.stdout


def unpack_tarball(folder: Path) -> Path:
    """Returns the prefix."""
    made = sorted((BUILD / "dist").glob("isotune-*.tar.gz"))
    tarball = os.environ.get("ISOTUNE_TARBALL") or (made and made[0])
    assert tarball, "run `make dist`, or name a tarball in ISOTUNE_TARBALL"
    folder.mkdir(parents=True)
    run("tar", "-xzf", tarball, "-C", folder, "--strip-components=1")
    return folder


class Project:
    """`variables` go to cmake or meson as -D, or to make. isotune is found through the PATH."""

    def __init__(
        self, system: str, folder: Path, prefix: Path, env: Mapping[str, str], **variables: str
    ) -> None:
        shutil.copytree(ROOT / "examples", folder, ignore=shutil.ignore_patterns("build"))
        self.system = system
        self.variables = variables
        self.env = {**env, "PATH": f"{prefix / 'bin'}:{env['PATH']}"}
        self.kernel = folder / "saxpy"
        self.lock = self.kernel / "isotune.lock"
        self.source = folder / system.partition("-")[0]
        self.output = self.source / "build"
        self._configured: list[str] | None = None

    def build(self, fails: bool = False) -> str:
        words = [f"{name}={value}" for name, value in self.variables.items()]
        if self.system == "make":
            return run("make", "-j16", *words, env=self.env, cwd=self.source, fails=fails)
        if self.system == "meson":
            return self._build_with_meson(fails)
        if words != self._configured:
            places = ["-S", self.source, "-B", self.output, "-G", GENERATORS[self.system]]
            run("cmake", *places, *(f"-D{word}" for word in words), env=self.env)
            self._configured = words
        return run("cmake", "--build", self.output, "-j16", env=self.env, fails=fails)

    def _build_with_meson(self, fails: bool) -> str:
        values = {name.lower(): value for name, value in self.variables.items()}
        values["use_cuda"] = {"ON": "enabled", "OFF": "disabled"}.get(
            values.get("use_cuda", ""), "auto"
        )
        values["isotune_flags"] = str(values.get("isotune_flags", "").split())
        words = [f"-D{name}={value}" for name, value in values.items()]
        if words != self._configured:
            step = ["configure"] if self._configured else ["setup", self.source]
            run("meson", *step, self.output, *words, env=self.env)
            self._configured = words
        return run("ninja", "-C", self.output, env=self.env, fails=fails)

    def run_program(self) -> str:
        return run(self.output / "saxpy", env=self.env)

    @property
    def header(self) -> Path:
        (found,) = self.output.rglob("saxpy_tuned.h")
        return found

    def macro(self, name: str) -> int:
        (value,) = re.findall(rf"^#define {name} (\d+)", self.header.read_text(), re.MULTILINE)
        return int(value)

    def times(self, pattern: str) -> dict[Path, int]:
        found = {path: path.stat().st_mtime_ns for path in self.output.rglob(pattern)}
        assert found, f"the build made no {pattern}"
        return found

    def edit(self, name: str, old: str = "", new: str = "") -> None:
        """With no text to replace, a touch."""
        text = (self.kernel / name).read_text()
        assert old in text
        time.sleep(0.02)  # File times move in ticks of the kernel's clock.
        (self.kernel / name).write_text(text.replace(old, new))
