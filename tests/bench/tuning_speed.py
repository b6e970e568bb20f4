"""How fast isotune tunes, beside Kernel Tuner. The exit status is 1 if a target is missed.

It needs a Python with kernel-tuner and, for the parts on a GPU, cuda-python.
"""

import argparse
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import cheap_candidates, costly_candidates, daemon_costs, recording
from gpu.card import query

PARTS = ["cheap", "costly", "daemon"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--t1", type=Path, default=os.environ.get("T1_FILE"), help="a T1 file to count"
    )
    parser.add_argument(
        "--whole", action="store_true", help="record the convolution's whole space afresh"
    )
    parser.add_argument(
        "--keep", type=Path, help="an export of those results, to write and go on from"
    )
    options = parser.parse_args()
    gpu = " ".join(query("name"))
    print(f"{gpu or 'no GPU, so only the daemon part runs'}; {os.cpu_count()} cores")
    recorded = recording.of_convolution()
    parts = {
        "cheap": lambda: cheap_candidates.measure() if gpu else [],
        "costly": lambda: (
            costly_candidates.measure(recorded, options.whole, options.keep) if gpu else []
        ),
        "daemon": lambda: daemon_costs.measure(options.t1),
    }
    all_met = True
    for part in options.only:
        for row in parts[part]():
            print(row, flush=True)
            all_met &= row.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
