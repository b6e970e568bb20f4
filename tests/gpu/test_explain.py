"""Real faults are explained and can be shown without isotune."""

import os
import re
import shutil
from pathlib import Path

import pytest

from gpu.tuning import SHIPPED, SMALL, tune
from support.daemon import Daemon
from support.repros import make_repro, run

FAULTS = SMALL / "faults.json"
PIPELINE = SHIPPED / "tma_pipeline" / "job.json"
MISALIGNED = "BLOCK=128,CASE=misaligned"


@pytest.mark.hopper
def test_the_rule_for_tma_pipeline(service: Daemon) -> None:
    tune(service, PIPELINE)
    text = service.cli.run("explain", PIPELINE).stdout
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
    ("job", "config", "ending"),
    [
        pytest.param(FAULTS, MISALIGNED, "misaligned_address", id="misaligned"),
        pytest.param(FAULTS, "BLOCK=128,CASE=wild_pointer", "illegal_address", id="wild_pointer"),
        pytest.param(FAULTS, "BLOCK=128,CASE=good", "ok", id="good"),
        pytest.param(
            PIPELINE,
            "STAGES=2,TILE_M=1,TILE_N=128",
            "misaligned_address",
            id="tma_pipeline",
            marks=pytest.mark.hopper,
        ),
        pytest.param(
            PIPELINE,
            "STAGES=2,TILE_M=64,TILE_N=128",
            "ok",
            id="tma_pipeline_good",
            marks=pytest.mark.hopper,
        ),
    ],
)
def test_a_repro_behaves_as_its_config_did(
    service: Daemon, job: Path, config: str, ending: str
) -> None:
    folder = make_repro(service.cli, job, config)
    assert f"repro: {ending}" in run(folder, int(ending != "ok"), os.environ)
