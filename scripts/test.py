"""Runs the Criterion programs in $ISOTUNE_BUILD, then pytest with the arguments, and counts."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("ISOTUNE_BUILD", "build")

# Criterion's own --timeout leaves tests that name none unlimited.
UNIT_SECONDS = 600
PYTEST_SECONDS = 3600


def verdict(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def run_suite(name: str, command: list[str], report_option: str, seconds: int) -> Counter[str]:
    """A suite that runs nothing, or ends badly with no failed test, counts as one failure."""
    print(f"== {name}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        limit = ["timeout", "--foreground", "--verbose", "--kill-after=30", str(seconds)]
        status = subprocess.call([*limit, *command, f"{report_option}={report}"], cwd=ROOT)
        try:
            counts = Counter(map(verdict, ElementTree.parse(report).iter("testcase")))
        except (OSError, ElementTree.ParseError):
            counts = Counter()
    if not counts["failed"] and (status != 0 or not counts):
        print(f"{name} failed: exit status {status} after {sum(counts.values())} tests")
        counts["failed"] = 1
    return counts


def main() -> int:
    total: Counter[str] = Counter()
    for part in sorted(os.listdir(ROOT / "tests" / "unit")):
        # With several jobs, Criterion 2.4.1 can lose a test's timeout.
        command = [str(BUILD / "unit" / part), "--jobs=1"]
        total += run_suite(f"tests/unit/{part}", command, "--xml", UNIT_SECONDS)
    command = [sys.executable, "-m", "pytest", "-q", *sys.argv[1:]]
    total += run_suite(" ".join(sys.argv[1:]), command, "--junitxml", PYTEST_SECONDS)
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
