"""Tunes the shipped JSD kernel over a fixed list of configs, and keeps their compiles."""

import dataclasses
import itertools
import json
import os

import helion
from helion_jsd import inputs, jsd, tune

from isotune._dropin import helion_tuner, tuning

CONFIGS = [
    helion.Config(block_sizes=[columns, rows], num_warps=warps)
    for columns, rows, warps in itertools.product(
        (256, 512, 1024, 2048, 4096), (1, 2, 4), (2, 4, 8, 16)
    )
]
CACHE = {"TRITON_CACHE_DIR": os.environ["TRITON_CACHE_DIR"]}


def find_winner(call):
    """The drop-in gives each search of a Helion kernel an empty cache."""
    job = {**call.job, "environment": CACHE}
    return tuning.find_winner(dataclasses.replace(call, job=job, force=True))


if __name__ == "__main__":
    helion_tuner.find_winner = find_winner
    print(json.dumps(tune(inputs(), helion.kernel(jsd.fn, configs=CONFIGS))))
