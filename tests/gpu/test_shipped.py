"""Each shipped kernel tunes to a checked winner, and faults exactly where it says it does.

The spaces are narrowed to a few configs that between them take every path through the source.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from gpu.tuning import SHIPPED, SMALL, Config, Tuned, tune, variant
from support.daemon import Daemon


def narrowed(service: Daemon, folder: Path, name: str, **parameters: list[Any]) -> Tuned:
    tuned = tune(service, variant(SHIPPED / name / "job.json", folder, parameters=parameters))
    assert tuned.answer["reference"]["kind"] == "kernel"
    assert tuned.answer["default"]["outcome"] == "ok"
    return tuned


def misaligned_if(condition: bool) -> str:
    return "misaligned_address" if condition else "ok"


def loss_outcome(config: Config) -> str:
    return misaligned_if(config["VEC"] > 1 and not config["PEEL"])


def test_jsd(service: Daemon, tmp_path: Path) -> None:
    tuned = narrowed(service, tmp_path, "jsd", THREADS=[256], VEC=[1, 8], UNROLL=[1, 4])
    tuned.expect(loss_outcome, 8)


def test_kl_div_comes_near_the_copy_bandwidth(service: Daemon, tmp_path: Path) -> None:
    tuned = narrowed(service, tmp_path, "kl_div", THREADS=[256], VEC=[1, 8])
    tuned.expect(loss_outcome, 12)
    problem = tuned.answer["problem"]
    read_bytes = 2 * 2 * problem["ROWS"] * problem["VOCABULARY"]
    copy = tune(service, SMALL / "copy.json", "--set", f"COUNT={read_bytes // (2 * 16)}")
    print(f"share of the copy bandwidth: {copy.time_ms / tuned.time_ms:.3f}")
    assert copy.time_ms / tuned.time_ms >= 0.85


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("name", "wide"), [("matmul_bias", "WIDE_BIAS"), ("scaled_mm", "WIDE_SCALES")]
)
def test_matrix_products(service: Daemon, tmp_path: Path, name: str, wide: str) -> None:
    configs = [
        (128, 128, 2, 2, 3, False, 2, True),
        (128, 256, 2, 4, 4, False, 8, False),
        (256, 128, 4, 2, 3, False, 4, False),
        (128, 128, 4, 1, 3, True, 4, False),
        (128, 128, 8, 1, 5, True, 8, True),
        (128, 256, 8, 1, 4, True, 8, False),
        (256, 128, 8, 1, 4, True, 8, False),
    ]
    names = ["TILE_M", "TILE_N", "WARPS_M", "WARPS_N", "STAGES", "WGMMA", "VEC", wide]
    choices = [" and ".join(f"{n} == {v}" for n, v in zip(names, c, strict=True)) for c in configs]
    splits = {"SPLIT_K": [1, 2]} if name == "matmul_bias" else {}
    job = variant(
        SHIPPED / name / "job.json", tmp_path, parameters=splits, constraints=[" or ".join(choices)]
    )
    tuned = tune(service, job)
    count = len(configs) * (2 if splits else 1)
    tuned.expect(lambda config: misaligned_if(config[wide] and config["VEC"] == 8), count)


@pytest.mark.hopper
def test_tma_store(service: Daemon, tmp_path: Path) -> None:
    def outcome_of(config: Config) -> str:
        return misaligned_if(config["LAYOUT"] == "barrier_between" and config["ALIGNMENT"] == 16)

    tuned = narrowed(service, tmp_path, "tma_store", TILE_M=[32], TILE_N=[32, 128], THREADS=[256])
    tuned.expect(outcome_of, 8)


@pytest.mark.hopper
def test_tma_pipeline(service: Daemon) -> None:
    tuned = tune(service, SHIPPED / "tma_pipeline" / "job.json")
    tuned.expect(lambda config: misaligned_if(config["STAGES"] > 1 and config["TILE_M"] < 32), 35)
    assert tuned.winner["STAGES"] > 1


def test_convolution(service: Daemon) -> None:
    job = SHIPPED / "convolution" / "job.json"
    tuned = tune(service, job, "--candidates", 10, "--strategy", "random", "--seed", 1)
    assert set(tuned.outcomes().values()) == {"ok"}
    assert tuned.answer["speedup"] > 1


def test_sgemv_is_checked_against_cublas(service: Daemon, tmp_path: Path) -> None:
    parameters = {"THREADS": [256], "ROWS": [1, 2], "VEC": [1, 4]}
    tuned = tune(service, variant(SHIPPED / "sgemv" / "job.json", tmp_path, parameters=parameters))
    assert set(tuned.outcomes().values()) == {"ok"}
    assert tuned.answer["speedup"] > 1
    assert tuned.answer["reference_timing"]["launcher"] == "reference"


def test_cub_scan(service: Daemon, tmp_path: Path) -> None:
    parameters = {"THREADS": [256], "ITEMS": [8, 15]}
    job = variant(SHIPPED / "cub_scan" / "job.json", tmp_path, parameters=parameters)
    tune(service, job).expect(lambda _: "ok", 8)


@pytest.mark.long
@pytest.mark.hopper
@pytest.mark.skipif(not find_spec("cutlass_library"), reason="needs pip install nvidia-cutlass")
def test_cutlass_gemm_is_checked_against_cublas(service: Daemon) -> None:
    tuned = tune(service, SHIPPED / "cutlass_gemm" / "job.json", timeout=1800)
    print(tuned.answer["reference_timing"])
    tuned.expect(lambda _: "ok", 32)
