"""What a job file can say reaches the GPU as it was meant."""

import json
from pathlib import Path

import pytest

from gpu.card import query
from gpu.tuning import SHIPPED, SMALL, tune, variant
from support.daemon import Daemon


@pytest.mark.hopper
def test_templates_clusters_structs_symbols_and_data_files(service: Daemon, tmp_path: Path) -> None:
    numpy = pytest.importorskip("numpy")
    job = variant(SMALL / "features.json", tmp_path)
    generator = numpy.random.default_rng(1)
    x = generator.standard_normal(4096).astype(numpy.float16)
    steps = generator.integers(-9, 9, 4096, dtype=numpy.int16)
    table = numpy.arange(4096) % 16 * 0.5
    numpy.save(job.parent / "x.npy", x)
    steps.tofile(job.parent / "steps.raw")
    expected = 1.5 * x.astype(numpy.float64) - 3 + steps + table
    numpy.save(job.parent / "expected.npy", expected.astype(numpy.float32))

    tuned = tune(service, job)
    tuned.expect(lambda config: "ok" if config["PERIOD"] == 16 else "wrong_result", 6)
    assert tuned.answer["reference"]["kind"] == "files"


def test_dynamic_shared_memory_up_to_the_limit(service: Daemon) -> None:
    tuned = tune(service, SMALL / "shared.json")
    too_much = max(each["config"]["BYTES"] for each in tuned.candidates)
    tuned.expect(lambda config: "over_limit" if config["BYTES"] == too_much else "ok", 5)


@pytest.mark.hopper
def test_a_refused_tensor_map_is_over_the_limit(service: Daemon, tmp_path: Path) -> None:
    job = variant(
        SHIPPED / "tma_pipeline" / "job.json",
        tmp_path,
        problem={"BATCH": 1, "ROWS": 64},
        parameters={"TILE_M": [32], "TILE_N": [128, 512], "STAGES": [1]},
    )
    tune(service, job).expect(lambda config: "over_limit" if config["TILE_N"] > 256 else "ok", 2)


@pytest.mark.parametrize(
    ("stride", "blocks"),
    [
        pytest.param(9, [128, 256, 512], id="mostly input"),
        # The reference's output no longer fits beside the buffers.
        pytest.param(1, [256], id="half output", marks=pytest.mark.long),
    ],
)
def test_buffers_that_take_60_percent_of_memory(
    service: Daemon, tmp_path: Path, stride: int, blocks: list[int]
) -> None:
    buffer_bytes = int(query("memory.total")[0]) * 2**20 * 6 // 10
    problem = {"COUNT": buffer_bytes // 16 // (1 + stride), "STRIDE": stride}
    job = variant(SMALL / "copy.json", tmp_path, problem=problem, parameters={"BLOCK": blocks})
    tune(service, job, timeout=300).expect(lambda _: "ok", len(blocks))


def test_t1_jobs_in_both_dialects(service: Daemon) -> None:
    jobs = sorted((SHIPPED / "t1").glob("*.json"))
    assert len(jobs) >= 2
    for job in jobs:
        assert tune(service, job, "--candidates", 6).answer["counts"]["ok"] >= 2


@pytest.mark.parametrize(
    ("given", "expected", "status"),
    [(3, 3, 0), (3, 4, 3), ("i", "i % 64 * 64 + i // 64", 0), ("i", "i", 3)],
)
def test_a_t1_reference_as_a_constant_or_a_formula(
    service: Daemon, tmp_path: Path, given: int | str, expected: int | str, status: int
) -> None:
    def fill(value: int | str) -> dict[str, int | str]:
        if isinstance(value, str):
            return {"FillType": "Generator", "DataSource": value}
        return {"FillType": "Constant", "FillValue": value}

    job = variant(SHIPPED / "t1" / "ktt.json", tmp_path)
    spec = json.loads(job.read_text().replace("2048", "64").replace("4194304", "4096"))
    kernel = spec["KernelSpecification"]
    kernel["Arguments"][1] |= fill(given)
    kernel["ReferenceArguments"] = [{"Name": "known", "TargetName": "output", **fill(expected)}]
    job.write_text(json.dumps(spec))
    service.cli.run("tune", job, "--candidates", 1, status=status)
    (only,) = service.cli.json("results", job)["candidates"]
    assert only["outcome"] == ("wrong_result" if status else "ok")


def test_a_command_that_builds_with_nvcc(service: Daemon) -> None:
    tuned = tune(service, SHIPPED / "command" / "job.json", "--candidates", 6)
    assert tuned.answer["counts"]["ok"] >= 2
    assert "compile_error" not in tuned.answer["counts"]
