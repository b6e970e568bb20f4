"""Reads the README and the pages under docs/."""

import re
from collections import Counter
from pathlib import Path

from support.programs import ROOT

PAGES = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "kernels/README.md")]
PAGES += sorted((ROOT / "docs").glob("*.md"))
FENCED = r"^ *```[^\n]*\n(?P<block>.*?)^ *```$"
HEADING = r"^#+ (?P<heading>[^\n]*)"


def anchor_of(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def prose(page: Path) -> str:
    return re.sub(FENCED, "", page.read_text(), flags=re.M | re.S)


def anchors(page: Path) -> list[str]:
    return list(map(anchor_of, re.findall(HEADING, prose(page), re.M)))


def read_examples() -> dict[str, str]:
    """Each fenced block, named "PAGE#SECTION". A section's second has ":2" added, and so on."""
    examples = {}
    for page in PAGES:
        name = str(page.relative_to(ROOT)).removeprefix("docs/")
        section, seen = name, Counter[str]()
        for found in re.finditer(f"{FENCED}|{HEADING}", page.read_text(), re.M | re.S):
            if found["heading"]:
                section = f"{name}#{anchor_of(found['heading'])}"
                continue
            seen[section] += 1
            examples[section + (f":{seen[section]}" if seen[section] > 1 else "")] = found["block"]
    return examples


EXAMPLES = read_examples()
