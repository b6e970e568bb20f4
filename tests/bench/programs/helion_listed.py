"""Tunes the shipped JSD kernel over a fixed list of 60 configs."""

import itertools
import json

import helion
from helion_jsd import inputs, jsd, tune

CONFIGS = [
    helion.Config(block_sizes=[columns, rows], num_warps=warps)
    for columns, rows, warps in itertools.product(
        (256, 512, 1024, 2048, 4096), (1, 2, 4), (2, 4, 8, 16)
    )
]

if __name__ == "__main__":
    print(json.dumps(tune(inputs(), helion.kernel(jsd.fn, configs=CONFIGS))))
