"""Other releases of NVRTC and its headers, from PyPI, with the stand-in playing driver 525."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.daemon import Daemon
from support.jobs import write_job
from support.programs import BUILD, ROOT
from support.stand_in_driver import StandIn, needs_stand_in
from support.worker_link import Workplace

pytestmark = needs_stand_in

RELEASES = {"oldest": "12.0.76", "old_headers": "12.4.127", "newest": "13.5.79"}
SHIPPED = sorted(
    path.parent.name
    for path in ROOT.glob("kernels/*/job.json")
    if '.cu"' in path.read_text() and not re.search('"(nvcc|launcher|command)"', path.read_text())
)
NEEDS_12_4 = {"scaled_mm"}  # for its FP8 mma
ABI_VERSION_OFFSET = 8  # in an ELF header
JOB = {
    "name": "k",
    "language": "cuda",
    "source": "k.cu",
    "kernel": "k",
    "parameters": {"BLOCK": [32, 64]},
    "grid": [1],
    "block": ["BLOCK"],
    "arguments": [{"name": "out", "type": "f32", "count": 64, "role": "out"}],
}
KERNEL = "__global__ void k(float *out) { out[threadIdx.x] = 1; }\n"


def environment_of(release: str) -> Path:
    return BUILD / "toolkits" / release


def home_of(release: str) -> Path:
    (home,) = environment_of(release).glob("lib/python3/site-packages/nvidia/*/include/nvrtc.h")
    return home.parents[1]


def compile_with(release: str, folder: Path, source: str, env: Any = None, **members: Any) -> Any:
    env = {**(env or {}), "CUDA_HOME": str(home_of(release))}
    answer = Workplace(folder, JOB | members, {"k.cu": source}, env=env).compile({"BLOCK": 32})
    assert answer.get("outcome") == "ok", answer
    return answer


def tune(make_daemon: Callable[..., Daemon], folder: Path, cuda: int, **env: str) -> Any:
    with StandIn(driver_version=cuda, kernels=[{"block": 32, "ms": 0.5}]) as driver:
        daemon = make_daemon(env={**driver.env, **env})
        answer = daemon.cli.json("tune", write_job(folder, JOB, "#include <mma.h>\n" + KERNEL))
    assert answer["best"]["config"] == {"BLOCK": 64}
    return answer["toolchain"]


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize("release", ["oldest", "newest"])
def test_a_shipped_kernel_compiles(cli: Cli, release: str, name: str) -> None:
    release = "old_headers" if release == "oldest" and name in NEEDS_12_4 else release
    env = {"CUDA_HOME": str(home_of(release))}
    assert cli.json("check", ROOT / "kernels" / name / "job.json", env=env)["outcome"] == "ok"


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_static_shared_memory_is_read_exactly(tmp_path: Path, release: str, arch: str) -> None:
    source = """__global__ void k(float *out) {
        __shared__ volatile float tile[1000]; tile[threadIdx.x] = *out; *out = tile[7]; }"""
    assert compile_with(release, tmp_path, source, arch=arch)["kernels"][0]["shared_bytes"] == 4000


@pytest.mark.parametrize("release", RELEASES)
def test_infinity_and_nan_are_constants(tmp_path: Path, release: str) -> None:
    source = """constexpr float low = -INFINITY, odd = NAN; static_assert(low < -3e38f, "");
        __global__ void k(float *out) { *out = *out ? low : odd; }"""
    compile_with(release, tmp_path, source)


@pytest.mark.parametrize("release", ["old_headers", "newest"])
@pytest.mark.parametrize("order", [1, -1])
def test_substitute_headers_go_with_libcudacxx(tmp_path: Path, release: str, order: int) -> None:
    names = "climits cfloat cstdint limits type_traits array cuda/std/limits cuda/barrier".split()
    source = "".join(f"#include <{name}>\n" for name in names[::order])
    source += 'static_assert(std::numeric_limits<int>::max() == INT_MAX && FLT_RADIX == 2, "");\n'
    compile_with(release, tmp_path, source + KERNEL)


@pytest.mark.parametrize("release", ["old_headers", "newest"])
def test_cuda_home_comes_before_the_loaders_path(
    make_daemon: Callable[..., Daemon], tmp_path: Path, release: str
) -> None:
    toolchain = tune(make_daemon, tmp_path, 13000, CUDA_HOME=str(home_of(release)))
    assert toolchain["compiler"] == f"NVRTC {RELEASES[release]}"


def test_driver_525_gets_an_nvrtc_12_from_pip(
    make_daemon: Callable[..., Daemon], tmp_path: Path
) -> None:
    path = f"{environment_of('oldest')}/bin:{os.environ['PATH']}"
    toolchain = tune(make_daemon, tmp_path, 12000, PATH=path, CUDA_HOME=str(home_of("newest")))
    assert toolchain["driver"] == "12.0"
    assert toolchain["compiler"].startswith("NVRTC 12.")
    with StandIn(driver_version=12000) as driver:
        answer = compile_with("newest", tmp_path / "alone", KERNEL, {**driver.env, "PATH": path})
    assert os.pread(answer["descriptors"][0], 1, ABI_VERSION_OFFSET) == b"\7", "CUDA 13 writes 8"


def conda_environment(folder: Path) -> Path:
    """Laid out as conda-forge does, with links from lib into targets, and no bin."""
    target = folder / "targets" / f"{os.uname().machine}-linux"
    for name in (folder / "conda-meta", folder / "lib", target):
        name.mkdir(parents=True)
    for part in home_of("oldest").parent.glob("cuda_*"):
        subprocess.run(["cp", "-r", part / "include", *part.glob("lib"), target], check=True)
    for library in target.glob("lib/libnvrtc*"):
        (folder / "lib" / library.name).symlink_to(library)
    return folder


def test_condas_toolkit_is_found(make_daemon: Callable[..., Daemon], tmp_path: Path) -> None:
    conda = conda_environment(tmp_path / "conda")
    toolchain = tune(make_daemon, tmp_path, 12000, PATH=f"{conda}/bin:{os.environ['PATH']}")
    assert toolchain["compiler"].startswith("NVRTC 12.")
    search = [ROOT / "scripts/cuda-headers", "", "--or-packages"]
    found = subprocess.check_output(search, env=os.environ | {"CONDA_PREFIX": str(conda)})
    assert Path(found.decode().strip()).parents[2] == conda


def test_pips_nvrtc_stays_ahead_of_condas(
    make_daemon: Callable[..., Daemon], tmp_path: Path
) -> None:
    """Keys hold its version."""
    conda = conda_environment(tmp_path / "conda")
    path = f"{conda}/bin:{environment_of('old_headers')}/bin:{os.environ['PATH']}"
    compiler = tune(make_daemon, tmp_path, 12000, PATH=path)["compiler"]
    assert compiler != f"NVRTC {RELEASES['oldest']}" and compiler.startswith("NVRTC 12.")


def test_doctor_names_an_nvrtc_that_is_half_installed(cli: Cli, tmp_path: Path) -> None:
    (tmp_path / "lib").mkdir()
    shutil.copy(home_of("oldest") / "lib/libnvrtc.so.12", tmp_path / "lib")
    said = cli.run("doctor", env={"CUDA_HOME": str(tmp_path)}, status=1).stdout
    assert re.search(f"problem +NVRTC +{tmp_path}/lib/libnvrtc.so.12 .*libnvrtc-builtins", said)


@pytest.mark.parametrize("lacking", ["cuda.h", "nvrtc.h", "_v12000"])
def test_make_names_a_cuda_home_that_is_incomplete_or_old(tmp_path: Path, lacking: str) -> None:
    (tmp_path / "include").mkdir()
    for name in {"cuda.h", "nvrtc.h", "cudaTypedefs.h"} - {lacking}:
        (tmp_path / "include" / name).write_text("_v11080" if lacking == "_v12000" else "_v12000")
    make = ["make", f"BUILD={tmp_path}", f"CUDA_HOME={tmp_path}", f"{tmp_path}/flags"]
    said = subprocess.check_output(make, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    assert f"CUDA_HOME='{tmp_path}' lacks" in said


@pytest.mark.parametrize("release", ["oldest", "newest"])
def test_the_source_compiles_with_pips_headers_alone(release: str) -> None:
    env = os.environ | {"PYTHONPATH": str(home_of(release).parents[1])}
    search = [ROOT / "scripts/cuda-headers", "", "--or-packages"]
    folders = subprocess.check_output(search, env=env, text=True).split()
    assert folders and all(str(environment_of(release)) in folder for folder in folders)
    sources = [*ROOT.glob("worker/cuda/*.c"), *ROOT.glob("tests/support/stand_in/*.c")]
    flags = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT}"]
    flags += [f"-DISOTUNE_CUDA_HOME={json.dumps('')}", *(f"-isystem{each}" for each in folders)]
    subprocess.run(["cc", *flags, *sources], check=True)
