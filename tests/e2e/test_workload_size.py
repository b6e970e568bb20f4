"""Workloads of many problems, answered from made-up lock files."""

import random
from fractions import Fraction

from support.large_lock import config_of, tune_seed, write_lock, write_wide_job
from support.workloads import entries


def test_a_lock_file_may_hold_more_values_than_other_json(cli, tmp_path):
    lock = write_lock(tmp_path / "lock", tune_seed(cli, tmp_path), range(1, 10_001), models=2)
    job = write_wide_job(tmp_path, entries(1, 10_000))
    devices = cli.json("best", job, "--lock", lock, "--all-devices")["devices"]
    assert [answer["configs"] for answer in devices] == [[config_of(1), config_of(0)]] * 2


def test_each_gap_gets_the_nearest_of_many_problems(cli, tmp_path):
    locked = [-7, 0, *sorted(random.Random(1).sample(range(1, 3000), 200))]
    lock = write_lock(tmp_path / "lock", tune_seed(cli, tmp_path), locked)
    gaps = [size for size in range(3, 4000, 7) if size not in locked]
    for own in ([], locked):
        job = write_wide_job(tmp_path, entries(-9, *gaps, *own))
        below, *found = cli.json("best", job, "--lock", lock, "--nearest")["workload"]
        assert below["tuned_problem"]["M"] == -7
        for size, entry in zip(gaps, found, strict=False):
            ratios = {m: Fraction(max(m, size), min(m, size)) for m in locked if m > 0}
            assert ratios[entry["tuned_problem"]["M"]] == min(ratios.values())
