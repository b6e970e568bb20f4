"""One process runs a config at several problems, and each gets its own outcome."""

import importlib.util

import pytest

from support.jobs import write_job
from support.workloads import entries

SIZES = (4096, 1 << 20, 1001)
# The tail of 1001 is left out by WAY 1, and read misaligned by WAY 2.
CUDA = """\
__global__ void twice(float *out, const float *x, int n)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < (WAY == 1 ? n / 256 * 256 : n))
        out[i] = WAY == 2 ? 2 * *(const float *)((const char *)(x + i) + n % 2) : 2 * x[i];
}
"""
TRITON = """\
import torch, triton, triton.language as tl
@triton.jit
def twice(out, x, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + i, 2 * tl.load(x + i, i < n), i < n)
def make(config, problem):
    torch.manual_seed(0)
    n = problem["M"]
    x = torch.randn(n, device="cuda")
    def run():
        out = torch.zeros_like(x)
        twice[(n // 256 if config["WAY"] == 1 else triton.cdiv(n, 256),)](out, x, n)
        return out
    return run
"""
JOB = {"workload": entries(*SIZES), "max_configs": 1, "search": {"strategy": "exhaustive"}}


def failures(service, path):
    answer = service.cli.json("tune", path)
    assert answer["configs"] == [{"WAY": 0}]
    assert answer["runs"] == len(SIZES) * answer["tried"]
    return {
        (each["problem"]["M"], each["config"]["WAY"]): each["outcome"]
        for each in service.cli.json("results", path)["candidates"]
        if each["outcome"] != "ok"
    }


@pytest.mark.quick
def test_a_fault_counts_at_its_own_problem(service, tmp_path):
    job = {
        **JOB,
        "name": "tails",
        "source": "twice.cu",
        "kernel": "twice",
        "parameters": {"WAY": [0, 1, 2]},
        "default": {"WAY": 0},
        "grid": "ceil_div(M, 256)",
        "block": 256,
        "arguments": [
            {"name": "out", "type": "f32", "count": "M", "role": "out"},
            {"name": "x", "type": "f32", "count": "M"},
            {"name": "n", "type": "i32", "value": "M"},
        ],
    }
    assert failures(service, write_job(tmp_path, job, CUDA)) == {
        (1001, 1): "wrong_result",
        (1001, 2): "misaligned_address",
    }


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs torch and Triton")
def test_a_triton_job_is_checked_at_each_problem(service, tmp_path):
    job = {
        **JOB,
        "name": "triton_tails",
        "source": "twice.py",
        "kernel": "make",
        "parameters": {"WAY": [0, 1]},
        "default": {"WAY": 0},
    }
    assert failures(service, write_job(tmp_path, job, TRITON)) == {(1001, 1): "wrong_result"}
