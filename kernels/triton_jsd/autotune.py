"""The same search with triton.autotune: `python3 autotune.py JOB [OTHER_CONFIG_AS_JSON]`.

It prints a JSON line with the winner. Given another config, it then times the two in turns.
"""

import itertools
import json
import statistics
import sys
from pathlib import Path

import torch
import triton
from jsd import inputs, jsd, jsd_kernel

OPTIONS = ("num_stages", "num_warps")
ROUNDS = 7


def configs(job):
    names = job["parameters"]
    for values in itertools.product(*names.values()):
        config = dict(zip(names, values, strict=True))
        if all(eval(rule, {}, config) for rule in job.get("constraints", ())):
            options = {name: config.pop(name) for name in OPTIONS}
            yield triton.Config(config, **options)


def time_in_turns(tensors, contenders):
    times = {name: [] for name in contenders}
    for _, (name, config) in itertools.product(range(ROUNDS), contenders.items()):
        times[name].append(
            triton.testing.do_bench(
                lambda config=config: jsd(*tensors, **config), 5, 40, return_mode="median"
            )
        )
    return {name: statistics.median(each) for name, each in times.items()}


def main():
    job = json.loads(Path(sys.argv[1]).read_text())
    space = list(configs(job))
    tuner = triton.autotune(space, key=["rows", "vocabulary"], reset_to_zero=["loss"])(jsd_kernel)
    tensors = inputs(job["problem"])
    jsd(*tensors, kernel=tuner)
    torch.cuda.synchronize()
    winner = {name: tuner.best_config.all_kwargs()[name] for name in job["parameters"]}
    print(json.dumps({"config": winner, "tried": len(space)}), flush=True)
    if len(sys.argv) > 2:
        contenders = {"winner_ms": winner, "other_ms": json.loads(sys.argv[2])}
        print(json.dumps(time_in_turns(tensors, contenders)))


if __name__ == "__main__":
    main()
