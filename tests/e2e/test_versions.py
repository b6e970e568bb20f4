"""Drivers, GPUs and libraries that are old, partial or oddly placed. tests/toolkits has NVRTC's."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.daemon import Daemon
from support.jobs import write_job
from support.programs import BUILD, ROOT
from support.python_link import python_job
from support.repros import loader_settings
from support.scenes import shell
from support.stand_in_driver import FOLDER, StandIn, needs_stand_in, uuid_of

MakeDaemon = Callable[..., Daemon]
JOB = {
    "name": "k",
    "source": "k.cu",
    "kernel": "k",
    "parameters": {"BLOCK": [32]},
    "grid": [1],
    "block": ["BLOCK"],
    "arguments": [{"name": "out", "type": "f32", "count": 32, "role": "out"}],
}
KERNEL = "__global__ void k(float *out) { out[threadIdx.x] = 1; }\n"
PYTHON = "def make(config):\n    return lambda: 1\n"


def checks_of(cli: Cli, name: str, **env: str) -> list[dict[str, Any]]:
    report = cli.json("doctor", env=env, status=None)
    return [check for check in report["checks"] if check["name"] == name]


def test_the_table_of_versions_is_what_doctor_and_the_code_say(cli: Cli) -> None:
    text = (ROOT / "docs/install.md").read_text()
    rows = {row[0]: row[1:] for row in re.findall(r"^\| (.*?) \| (.*?) \| ?(.*?) \|", text, re.M)}
    assert [check["detail"] for check in checks_of(cli, "supported")] == [
        f"{name} {rows[name][0]}; run on a GPU: {rows[name][1]}"
        for name in ("driver", "NVRTC", "nvcc")
    ]
    for source, name in (("worker/cuda/driver.c", "driver"), ("daemon/store/db.c", "SQLite")):
        assert f"needs {rows[name][0]}" in (ROOT / source).read_text()
    for name in ("torch", "Triton", "Helion"):
        source = (ROOT / f"client/python/isotune/_internals/{name.lower()}.py").read_text()
        stated = re.search(r'Versions\("\w+", \((\d+), (\d+)\), \("(\d+\.\d+)', source)
        assert stated and f"{stated[1]}.{stated[2]} or later" in rows[name][0]
        assert rows[name][1] == stated[3]


@needs_stand_in
@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_a_compiler_newer_than_the_driver_is_named(
    cli: Cli, driver: StandIn, tmp_path: Path, compiler: str
) -> None:
    driver.update(driver_version=12000)
    cli.environment |= driver.env
    found = checks_of(cli, "NVRTC")
    if "NVRTC 12" in found[0]["detail"]:
        pytest.skip("this machine has an NVRTC that driver 525 takes")
    cause = "makes code for CUDA 13, but the driver loads only that of CUDA 12"
    assert found[1]["status"] == "problem" and cause in found[1]["detail"]
    job = write_job(tmp_path, JOB | {"compiler": compiler}, KERNEL)
    assert cause in cli.run("tune", job, status=1).stderr
    assert driver.events("context") == []


@needs_stand_in
@pytest.mark.parametrize(
    ("script", "visible", "cause"),
    [
        ({"driver_version": 11080}, "0", "the NVIDIA driver is too old"),
        ({"init_error": 999}, "0", "CUDA_ERROR_UNKNOWN"),
        ({}, "5", "CUDA_VISIBLE_DEVICES (5)"),
        ({}, "", None),
    ],
)
def test_a_job_that_goes_to_the_cpu_says_why(
    cli: Cli, driver: StandIn, tmp_path: Path, script: Any, visible: str, cause: str | None
) -> None:
    driver.update(**script)
    cli.environment |= {**driver.env, "CUDA_VISIBLE_DEVICES": visible}
    request = shell([0])
    request["job"].pop("gpu", None)
    job = write_job(tmp_path, request["job"], files=request["files"])
    for command in ("tune", "tune", "best"):
        said = cli.run(command, job).stderr
        assert ("this is for the CPU" in said and cause in said) if cause else "CPU" not in said


@needs_stand_in
def test_python_hears_that_its_job_went_to_the_cpu(
    make_daemon: MakeDaemon, driver: StandIn, tmp_path: Path
) -> None:
    driver.update(driver_version=11080)
    daemon, job = make_daemon(env=driver.env), python_job()
    job.pop("gpu", None)
    program = f"import isotune; isotune.tune({str(write_job(tmp_path, job, PYTHON))!r})"
    env = daemon.cli.environment | {"PYTHONPATH": str(BUILD / "share/isotune/python")}
    env["PATH"] = f"{BUILD}/bin:{env['PATH']}"
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert re.search("TuningWarning: .* for the CPU.* driver is too old", done.stderr), done.stderr


@needs_stand_in
@pytest.mark.parametrize(
    ("member", "cause"), [("vmm", "virtual memory management"), ("exports", "file descriptors")]
)
def test_a_gpu_that_cannot_guard_or_share_memory_is_named(
    cli: Cli, driver: StandIn, tmp_path: Path, member: str, cause: str
) -> None:
    driver.update(**{member: False})
    cli.environment |= driver.env
    assert cause in cli.run("tune", write_job(tmp_path, JOB, KERNEL), status=1).stderr
    assert cause in checks_of(cli, "devices")[1]["detail"]
    program = "from isotune._driver import *; call('cuInit', 0); share_memory(0, 1)"
    env = cli.environment | loader_settings() | {"PYTHONPATH": str(BUILD / "share/isotune/python")}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert cause in done.stderr.splitlines()[-1]


@needs_stand_in
def test_mig_instances_are_found_by_name_and_are_models_of_their_own(
    make_daemon: MakeDaemon, driver: StandIn, tmp_path: Path
) -> None:
    small = {"mig": True, "sm_count": 16, "memory_bytes": 10 << 30}
    named = {**small, "name": "Stand-in GPU MIG 1g.10gb"}
    driver.update(devices=[small, {**small, "memory_bytes": 20 << 30}, named])
    daemon, job = make_daemon(env=driver.env), write_job(tmp_path, JOB, KERNEL)
    for place, profile in enumerate(["16sm.10gb", "16sm.20gb", "1g.10gb"]):
        uuid = uuid_of(place).replace("GPU", "MIG")
        answer = daemon.cli.json("tune", job, env={"CUDA_VISIBLE_DEVICES": uuid})
        assert answer["device"]["name"] == f"Stand-in GPU MIG {profile}"
        assert answer["device"]["uuid"] == uuid and not answer["cached"]
        assert driver.events("launch")[-1]["device"] == place


@needs_stand_in
def test_confined_workers_reach_a_driver_in_any_folder(
    make_daemon: MakeDaemon, driver: StandIn, tmp_path: Path, short_path: Path
) -> None:
    for name in ("links", "driver"):
        (short_path / name).mkdir()
    real = shutil.copy(FOLDER / "libcuda.so.1", short_path / "driver/libcuda.so.525.60.13")
    (short_path / "links/libcuda.so.1").symlink_to(real)
    libraries = f"{short_path}/links:{os.environ.get('LD_LIBRARY_PATH', '')}"
    daemon = make_daemon(env={**driver.env, "LD_LIBRARY_PATH": libraries})
    answer = daemon.cli.json("tune", write_job(tmp_path, JOB, KERNEL))
    assert (answer["toolchain"]["driver"], answer["counts"]) == ("525.60.13", {"ok": 1})


@pytest.mark.parametrize("language", ["command", "python"])
def test_blackwells_ptxas_is_passed_on(daemon: Daemon, tmp_path: Path, language: str) -> None:
    name = "TRITON_PTXAS_BLACKWELL_PATH"
    request = shell([0], time=f"${{{name}:-none}}")
    if language == "command":
        job = write_job(tmp_path, request["job"], files=request["files"])
    else:
        job = write_job(tmp_path, python_job(), f"import os\nos.environ[{name!r}]\n{PYTHON}")
    assert daemon.cli.json("tune", job, env={name: "7"})["counts"] == {"ok": 1}
