"""What pip installs, in fresh environments. These tests fetch packages from PyPI."""

import json
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.installations import PYTHON_JOB, PYTHON_SOURCE, assert_brings_libraries, assert_tunes
from support.jobs import write_job
from support.programs import BUILD, ROOT, private_environment
from support.projects import run
from support.stand_in_driver import FOLDER as STAND_IN_FOLDER
from support.stand_in_driver import StandIn, needs_stand_in

ODD_NAME = "it's [an] outil é 100%"
FIND_COMMAND = "from isotune.programs import command; print(command())"

CUDA_JOB = {
    "name": "halve",
    "source": "halve.cu",
    "kernel": "halve",
    "parameters": {"BLOCK": [32, 64]},
    "grid": 1,
    "block": "BLOCK",
    "arguments": [{"name": "out", "type": "f16", "count": 64, "role": "out"}],
}
CUDA_SOURCE = """\
#include <cuda_fp16.h>
__global__ void halve(__half *out) { out[threadIdx.x] = __float2half(0.5f); }
"""
# torch asks for these packages, which lack the headers below.
TORCHS_PACKAGES = ["nvidia-cuda-nvrtc==13.0.*", "nvidia-cuda-runtime==13.0.*"]
MORE_HEADERS = (
    "#include <mma.h>\n#include <cuda/std/type_traits>\n#include <cub/warp/warp_reduce.cuh>\n"
)


@pytest.fixture
def env(short_path):
    env = {**private_environment(short_path), "ISOTUNE_STATE": str(short_path / "state")}
    return {name: value for name, value in env.items() if name not in ("PYTHONPATH", "CUDA_HOME")}


@pytest.fixture
def venv(tmp_path):
    """It is never activated."""
    run(sys.executable, "-m", "venv", tmp_path / ODD_NAME)
    return tmp_path / ODD_NAME


@pytest.fixture
def wheel():
    (path,) = (BUILD / "dist").glob("isotune-*.whl")
    return path


def pip(venv, *words, env):
    return run(venv / "bin" / "python", "-m", "pip", *words, env=env)


def modules_in(package):
    return {path.relative_to(package) for path in package.rglob("*.py")}


def without_toolkit():
    """Words that run a command with the toolkit's folder empty, in a mount namespace of its own."""
    nvcc = shutil.which("nvcc")
    toolkit = nvcc and Path(nvcc).resolve().parents[1]
    if not toolkit or not (toolkit / "include" / "nvrtc.h").exists() or toolkit == Path("/usr"):
        pytest.skip("the toolkit has no folder of its own to hide")
    hide = 'mount -t tmpfs none "$0" && exec "$@"'
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, toolkit]
    if subprocess.call([*words, "true"]) != 0:
        pytest.skip("this user may not make a mount namespace")
    return words


def test_the_wheel_installs_all_that_tuning_needs(wheel, venv, tmp_path, env):
    pip(venv, "install", wheel, env=env)
    programs = sorted((venv / "bin").glob("isotune*"))
    assert [path.name for path in programs] == ["isotune", "isotune-worker", "isotuned"]
    assert all(path.read_bytes().startswith(b"\x7fELF") for path in programs)
    assert_brings_libraries(venv)
    (package,) = venv.glob("lib/python3*/site-packages/isotune")
    assert modules_in(package) == modules_in(ROOT / "client" / "python" / "isotune")
    workers = modules_in(venv / "share" / "isotune" / "python" / "isotune")
    assert workers == modules_in(package) | modules_in(ROOT / "worker" / "python")
    assert_tunes(venv, tmp_path, env)

    pip(venv, "uninstall", "--yes", "isotune", env=env)
    assert not [path for path in venv.rglob("*isotune*") if path.is_file()]
    assert not (venv / "lib" / "isotune").exists()


def test_the_package_tunes_with_its_own_programs(wheel, venv, tmp_path, env):
    pip(venv, "install", wheel, env=env)
    stranger = tmp_path / "isotune"
    stranger.write_text("#!/bin/sh\nexit 1\n")
    stranger.chmod(0o755)
    env["PATH"] = f"{tmp_path}:{env['PATH']}"
    python = venv / "bin" / "python"
    job = write_job(tmp_path, {**PYTHON_JOB, "interpreter": str(python)}, PYTHON_SOURCE)
    script = "import isotune, sys; print(isotune.tune(sys.argv[1])['best']['config'])"
    quiet = "ignore:::__main__"  # the job's own warnings, such as of a callable without inputs
    try:
        assert run(python, "-W", quiet, "-c", script, job, env=env) == "{'WAIT_MS': 0}\n"
    finally:
        run(venv / "bin" / "isotune", "stop", env=env)


def test_the_tag_names_the_glibc_that_the_wheel_needs(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    binaries = [*tmp_path.glob("*.data/scripts/*"), *tmp_path.glob("*.data/data/lib/isotune/*")]
    needed = re.findall(r"Name: GLIBC_2\.(\d+)", run("readelf", "--version-info", *binaries))
    tag = f"py3-none-manylinux_2_{max(map(int, needed))}_{platform.machine()}"
    assert wheel.name.endswith(f"-{tag}.whl")


def test_the_package_alone_takes_the_command_from_the_path(venv, tmp_path, env):
    # setuptools leaves its products in the folder that it builds.
    pip(venv, "install", shutil.copytree(ROOT / "client" / "python", tmp_path / "source"), env=env)
    env["PATH"] = f"{BUILD / 'bin'}:{env['PATH']}"
    found = run(venv / "bin" / "python", "-c", FIND_COMMAND, env=env)
    assert found == f"{BUILD / 'bin' / 'isotune'}\n"


@needs_stand_in
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_git_url_gives_the_gpu_back_end_without_a_toolkit(venv, tmp_path, env):
    hidden = without_toolkit()
    clone = tmp_path / "clone"
    run("git", "-c", "safe.directory=*", "clone", "--quiet", ROOT.as_uri(), clone)
    install = [venv / "bin" / "python", "-m", "pip", "install"]
    run(*hidden, *install, f"git+{clone.as_uri()}", env={**env, "CFLAGS": "-O0"})
    shutil.rmtree(clone)
    isotune = [*hidden, venv / "bin" / "isotune"]

    def tune(source, fails=False):
        job = write_job(tmp_path, CUDA_JOB, source)
        return run(*isotune, "tune", job, "--json", "-q", env=env, fails=fails)

    def assert_wins(source, compiler):
        answer = json.loads(tune(source))
        assert answer["best"]["config"] == {"BLOCK": 64}
        assert re.fullmatch(compiler, answer["toolchain"]["compiler"])

    # One daemon serves all these steps, and must notice each installation.
    with StandIn(kernels=[{"block": 32, "ms": 0.5}, {"block": 64, "ms": 0.1}]) as driver:
        env.update(driver.env, LD_LIBRARY_PATH=str(STAND_IN_FOLDER))
        try:
            assert "cannot find NVRTC" in tune(CUDA_SOURCE, fails=True)
            run(*install, *TORCHS_PACKAGES, env=env)
            assert_wins(CUDA_SOURCE, r"NVRTC 13\.0\.\d+ without the crt or CCCL headers")
            assert "crt/mma.h" in tune(MORE_HEADERS + CUDA_SOURCE, fails=True)
            run(*install, "isotune[nvrtc]", env=env)
            assert_wins(MORE_HEADERS + CUDA_SOURCE, r"NVRTC 13\.0\.\d+")
        finally:
            run(*isotune, "stop", env=env)
