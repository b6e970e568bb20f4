#!/usr/bin/env python3
"""What a misaligned config costs beside a good one, in the shipped kl_div. It needs a GPU."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Row, timed_tune
from gpu.tuning import SHIPPED, variant
from support.daemon import cold_daemon

JOB = SHIPPED / "kl_div" / "job.json"
EXHAUSTIVE = ("--strategy", "exhaustive")


def main() -> int:
    with cold_daemon() as daemon:
        cold = timed_tune(daemon, JOB)
        assert cold.answer["counts"] == {"ok": 48, "misaligned_address": 24}
        # These two find every binary in the cache.
        whole = timed_tune(daemon, JOB, "--force", *EXHAUSTIVE)
        sound = variant(JOB, daemon.folder, constraints=["VEC == 1 or PEEL"])
        good = timed_tune(daemon, sound, *EXHAUSTIVE)
    good_ms = 1000 * good.search_s() / good.runs()
    fault_ms = 1000 * (whole.search_s() - good.search_s()) / (whole.runs() - good.runs())
    rows = [
        Row(
            "a misaligned config over a good one",
            f"{fault_ms:.0f} ms against {good_ms:.0f} ms, the first fault included",
            fault_ms / good_ms,
            most=1.5,
        ),
        Row("kl_div from cold caches, seconds", cold.costs(), cold.seconds, most=10),
    ]
    print(*rows, sep="\n")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
