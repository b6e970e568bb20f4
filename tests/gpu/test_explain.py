"""Real faults are explained and can be shown without isotune."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from gpu.tuning import SHIPPED, SMALL, tune
from support.daemon import Daemon

FAULTS = SMALL / "faults.json"
MISALIGNED = "BLOCK=128,CASE=misaligned"


@pytest.mark.hopper
def test_the_rule_for_tma_pipeline(service: Daemon) -> None:
    job = SHIPPED / "tma_pipeline" / "job.json"
    tune(service, job)
    text = service.cli.run("explain", job).stdout
    assert re.search(r"misaligned_address: 12 of 12 with .*; 0 of 23 others", text), text
    assert re.search(r"STAGES (> 1|>= 2|!= 1)", text), text
    assert re.search(r"TILE_M (< 32|<= 16)", text), text


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
def test_the_sanitizer_shows_the_faulting_line(service: Daemon) -> None:
    tune(service, FAULTS)
    lines = (SMALL / "faults.cu").read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if "const float4 *" in line]
    text = service.cli.run("explain", FAULTS, "--sanitize", "--config", MISALIGNED).stdout
    assert f"faults.cu:{number}" in text, text


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    ("job", "config", "faults"),
    [
        pytest.param(FAULTS, MISALIGNED, True, id="misaligned"),
        pytest.param(FAULTS, "BLOCK=128,CASE=good", False, id="good"),
        pytest.param(
            SHIPPED / "tma_pipeline" / "job.json",
            "STAGES=2,TILE_M=1,TILE_N=128",
            True,
            id="tma_pipeline",
            marks=pytest.mark.hopper,
        ),
    ],
)
def test_a_repro_behaves_as_its_config_did(
    service: Daemon, tmp_path: Path, job: Path, config: str, faults: bool
) -> None:
    folder = tmp_path / "repro"
    service.cli.run("repro", job, "--config", config, "-o", folder)
    subprocess.run(["make", "-C", folder], check=True, timeout=120)
    done = subprocess.run(
        [folder / "repro"], cwd=folder, capture_output=True, text=True, timeout=60
    )
    text = done.stdout + done.stderr
    assert (done.returncode != 0) == faults, text
    assert bool(re.search("misaligned.address", text, re.IGNORECASE)) == faults, text
