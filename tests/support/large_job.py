"""A stored job of 20,000 made-up candidates, put there by `import`."""

import itertools
import math
import random
from pathlib import Path
from typing import Any

from support.daemon import Daemon
from support.jobs import scale_job, write_job
from support.rpc import Rpc

PARAMETERS: dict[str, list[Any]] = {
    "BLOCK": list(range(32, 1025, 32)),
    "TILE_M": [1, 2, 4, 8, 16],
    "TILE_N": [16, 32, 64, 128, 256],
    "STAGES": [1, 2, 3, 4, 5],
    "LAYOUT": ["rows", "columns", "tiles", "packed", "padded"],
    "WORK": [1],
}


def made_up_record(config: dict[str, Any], noise: random.Random) -> dict[str, Any]:
    if config["TILE_M"] * config["TILE_N"] > 1024:
        return {"outcome": "compile_error", "detail": "scale.c:3: error: the tile is too large"}
    if config["STAGES"] > 1 and config["TILE_N"] < 32 and config["LAYOUT"] == "packed":
        return {"outcome": "misaligned_address", "detail": "a misaligned memory access"}
    if noise.random() < 0.005:
        return {"outcome": "timeout"}
    distance = abs(math.log2(config["BLOCK"] / 256)) + abs(math.log2(config["TILE_N"] / 64))
    slowdown = (1 + distance / 2) * (1 + 1 / config["STAGES"]) * noise.lognormvariate(0, 0.1)
    return {"outcome": "ok", "time_ms": 0.05 * slowdown}


def store_large_job(daemon: Daemon, folder: Path) -> Path:
    default = {name: values[0] for name, values in PARAMETERS.items()}
    job = write_job(folder, scale_job(parameters=PARAMETERS, default=default))
    daemon.cli.run("tune", job, "--candidates", 1)
    noise = random.Random(1)
    configs = [
        dict(zip(PARAMETERS, v, strict=True)) for v in itertools.product(*PARAMETERS.values())
    ]
    noise.shuffle(configs)
    with Rpc(daemon.socket) as rpc:
        key = rpc.call("export")["records"][0]["key"]
        records = [
            {
                "type": "candidate",
                "key": key,
                "record": {"config": config, "at_s": i / 20, **made_up_record(config, noise)},
            }
            for i, config in enumerate(configs)
        ]
        for first in range(0, len(records), 1000):
            rpc.call("import", records=records[first : first + 1000])
    return job
