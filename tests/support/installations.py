"""What must hold of an installation, however it was made."""

import json
import os
import re
import sys
from pathlib import Path

from support.jobs import write_job
from support.projects import Project, run

PYTHON_SOURCE = """\
import time

def make(config):
    return lambda: time.sleep(config["WAIT_MS"] / 1000) or 42
"""
PYTHON_JOB = {
    "name": "nap",
    "source": "nap.py",
    "kernel": "make",
    "interpreter": sys.executable,
    "gpu": False,
    "parameters": {"WAIT_MS": [0, 20]},
}


def assert_tunes(prefix, folder, env):
    """With a C job, a Python job and the CMake example, under a daemon that starts itself."""
    isotune = prefix / "bin" / "isotune"
    schema = (prefix / "share" / "isotune" / "job.schema.json").read_text()
    assert run(isotune, "schema", env=env) == schema

    def answer(*words):
        return json.loads(
            run(isotune, *words, "--json", "-q", env=env, cwd=folder).splitlines()[-1]
        )

    try:
        assert answer("tune", write_job(folder))["best"]["config"] == {"WORK": 1}
        job = write_job(folder, PYTHON_JOB, PYTHON_SOURCE)
        assert answer("tune", job)["best"]["config"] == {"WAIT_MS": 0}
        program = Path(f"/proc/{answer('status')['pid']}/exe").readlink()
        assert program == prefix / "bin" / "isotuned"
        project = Project("cmake-ninja", folder / "example", prefix, env, USE_CUDA="OFF")
        project.build()
        assert "0 of 4096 wrong" in project.run_program()
    finally:
        run(isotune, "stop", env=env)


def assert_brings_libraries(prefix):
    """All but glibc's, and their licences."""
    listing = run("ldd", *(prefix / "bin").glob("isotune*"), env={"PATH": os.environ["PATH"]})
    libraries = {Path(path).resolve() for path in re.findall(r"=> (.+) \(0x", listing)}
    brought = set((prefix / "lib" / "isotune").iterdir())
    assert brought < libraries
    assert all(
        re.match(r"lib(c|m|dl|pthread|rt|resolv)[.-]", it.name) for it in libraries - brought
    )
    licences = prefix / "share" / "doc" / "isotune" / "libraries"
    assert all(library.name in (licences / "README").read_text() for library in brought)
    assert all(any(licences.glob(f"*{name}*")) for name in ("cjson", "nettle", "zlib"))
