"""Tunes the shipped JSD kernel. Given configs as JSON, it times those in turns instead."""

import json
import statistics
import sys
import time
from pathlib import Path

import helion
import torch
import triton

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "kernels" / "helion_divergence"))

from divergence import inputs, jsd, plain_jsd

ROUNDS = 7


def tune(tensors, kernel=jsd):
    began = time.monotonic()
    config = kernel.autotune(tensors, force=False)
    measured = {"tuning_s": time.monotonic() - began, "tuned_at": time.time()}
    torch.testing.assert_close(kernel(*tensors), plain_jsd(*tensors), rtol=1e-3, atol=1e-5)
    return {**measured, "config": config.config}


def time_in_turns(tensors, configs):
    kernels = [helion.kernel(jsd.fn, config=helion.Config(**config)) for config in configs]
    rounds = [
        [triton.testing.do_bench(lambda f=f: f(*tensors), return_mode="median") for f in kernels]
        for _ in range(ROUNDS)
    ]
    return list(map(statistics.median, zip(*rounds, strict=True)))


if __name__ == "__main__":
    configs = list(map(json.loads, sys.argv[1:]))
    print(json.dumps(time_in_turns(inputs(), configs) if configs else tune(inputs())))
