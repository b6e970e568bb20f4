"""Launcher jobs for the stand-in driver, on which the real CUDA runtime cannot start.

Their launchers write to the buffers from the host, since the stand-in keeps them there, and tell it
how long the work took. They set `pending` to make the runtime report an error.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .jobs import write_job

RUNTIME = """
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <stdexcept>

static cudaError_t pending;

extern "C" cudaError_t __wrap_cudaPeekAtLastError() { return pending; }

extern "C" cudaError_t take_pending()
{
    cudaError_t error = pending;
    pending = cudaSuccess;
    return error;
}

static void work(double ms, int fault = 0)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    reinterpret_cast<void (*)(double, int)>(dlsym(driver, "stand_in_work"))(ms, fault);
}

static void twice(float *y, const float *x, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = 2 * x[i];
}
"""
OPTIONS = ["-Xlinker=--wrap=cudaPeekAtLastError,--defsym=cudaGetLastError=take_pending"]

Y = {"name": "y", "type": "f32", "count": "N", "role": "out"}
X = {"name": "x", "type": "f32", "count": "N"}
N = {"name": "n", "type": "i32", "value": "N"}
WAY = {"name": "way", "type": "i32", "value": "WAY"}
STREAM = {"name": "stream", "type": "stream"}


def launcher_job(folder: Path, source: str, ways: list[int], **keys: Any) -> Path:
    """By default for `run(float *y, const float *x, int n, int way)`."""
    job = {
        "source": "run.cu",
        "launcher": "run",
        "options": OPTIONS,
        "problem": {"N": 256},
        "parameters": {"WAY": ways},
        "arguments": [Y, X, N, WAY],
        **keys,
    }
    return write_job(folder, job, RUNTIME + source)
