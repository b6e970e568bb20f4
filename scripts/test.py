"""Runs the Criterion programs in $ISOTUNE_BUILD, then pytest with the arguments, and counts."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("ISOTUNE_BUILD", "build")

# Criterion's own --timeout leaves tests that name none unlimited.
UNIT_SECONDS = 600
PYTEST_SECONDS = 3600
# More than the cores, since a test often waits for a deadline or a download.
TEST_JOBS = os.environ.get("TEST_JOBS") or min(3 * len(os.sched_getaffinity(0)), 16)


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def run_suite(command: list[str], report_option: str, seconds: int, log: IO[str]) -> Counter[str]:
    """A suite that runs nothing, or ends badly with no failed test, counts as one failure."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        limit = ["timeout", "--foreground", "--verbose", "--kill-after=30", str(seconds)]
        words = [*limit, *command, f"{report_option}={report}"]
        status = subprocess.call(words, cwd=ROOT, stdout=log, stderr=log)
        try:
            counts = Counter(map(outcome, ElementTree.parse(report).iter("testcase")))
        except (OSError, ElementTree.ParseError):
            counts = Counter()
    if not counts["failed"] and (status != 0 or not counts):
        print(f"failed: exit status {status} after {counts.total()} tests", file=log)
        counts["failed"] = 1
    return counts


def run_unit_program(part: str) -> tuple[Counter[str], str]:
    """Returns its output too, which would otherwise mix with that of the other suites."""
    # With several jobs, Criterion 2.4.1 can lose a test's timeout.
    command = [str(BUILD / "unit" / part), "--jobs=1"]
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        counts = run_suite(command, "--xml", UNIT_SECONDS, log)
        log.seek(0)
        return counts, f"== tests/unit/{part}\n{log.read()}"


def main() -> int:
    total: Counter[str] = Counter()
    # Not beside pytest, whose many processes would leave these too little of their time limit.
    with ThreadPoolExecutor() as pool:
        for counts, output in pool.map(run_unit_program, sorted(os.listdir(ROOT / "tests/unit"))):
            total += counts
            print(output, end="")
    print("==", *sys.argv[1:], flush=True)
    # loadgroup hands out tests one at a time, in order, so name the slowest folder first.
    pytest = [sys.executable, "-m", "pytest", "-q", f"-n{TEST_JOBS}", "--dist=loadgroup"]
    total += run_suite([*pytest, *sys.argv[1:]], "--junitxml", PYTEST_SECONDS, sys.stdout)
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
