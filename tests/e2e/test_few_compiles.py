"""CUDA configs share binaries and compilers. The compilers are real, and the GPU is a stand-in."""

from collections import Counter

import pytest

from support.jobs import scale_job, write_job
from support.scenes import settings
from support.stand_in_driver import StandIn, needs_stand_in
from support.toolkit import needs_toolkit

pytestmark = [needs_stand_in, needs_toolkit]

SOURCE = """\
#include <cuda_fp16.h>
template <int STEPS> __global__ void scale(float *out, const float *x, int n)
{
    static_assert(STEPS != 4, "four steps are too many");
    out[threadIdx.x % n] = STEPS * x[0];
}
"""


@pytest.fixture
def tune(make_daemon, tmp_path):
    """tune(compiler, steps) gives the candidates and the launches."""

    def run(compiler, steps):
        job = scale_job(
            language=None,
            source="scale.cu",
            compiler=compiler,
            kernel="scale<STEPS>",
            parameters={"STEPS": steps, "BLOCK": [32, 64]},
            default=None,
            reference="none",
            search={"strategy": "exhaustive"},
            grid=["STEPS"],
            block=["BLOCK"],
        )
        path = write_job(tmp_path, job, SOURCE)
        with StandIn() as driver:
            daemon = make_daemon(*settings(tmp_path, compile_jobs=1), env=driver.env)
            daemon.cli.run("tune", path)
            return daemon.cli.json("results", path)["candidates"], driver.events("launch")

    return run


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_a_launch_s_shape_needs_no_binary_of_its_own(tune, compiler):
    candidates, _ = tune(compiler, [1])
    assert [each["outcome"] for each in candidates] == ["ok"] * 2
    assert sum("compile_ms" in each for each in candidates) == 1


def test_a_batch_gives_each_config_its_own_kernel_and_its_own_error(tune):
    candidates, launches = tune("nvcc", [1, 2, 3, 5, 6, 4])
    for each in candidates:
        assert each["outcome"] == ("compile_error" if each["config"]["STEPS"] == 4 else "ok")
    compiles = Counter(each["compile_ms"] for each in candidates if "compile_ms" in each)
    assert max(compiles.values()) > 1
    assert {(each["grid"], each["kernel"]) for each in launches} == {
        (steps, f"_Z5scaleILi{steps}EEvPfPKfi") for steps in (1, 2, 3, 5, 6)
    }
