"""Follows docs/tutorial.md as a reader would, block by block."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from support.programs import ROOT
from support.projects import run

PAGE = ROOT / "docs" / "tutorial.md"
STEP = re.compile(r"(?P<prose>.*?)^```(?P<kind>\w+)\n(?P<block>.*?)^```$", re.M | re.S)
FILE_NAME = re.compile(r"(?:Save this as|edit|in|of) `([\w.]+\.(?:cu|json|txt))`")


def assert_shows(shown: str, said: str) -> None:
    """A line of dots stands for any lines, and dots in a line for any text there."""
    lines = [
        r"(?:.*\n)*" if line == "..." else re.escape(line).replace(r"\.\.\.", ".+") + r"\n"
        for line in shown.splitlines()
    ]
    assert re.search("^" + "".join(lines), said, re.M), f"shown:\n{shown}\nsaid:\n{said}"


def apply_diff(diff: str, path: Path) -> None:
    lines = diff.splitlines()
    old, new = ("\n".join(it[1:] for it in lines if it[0] in signs) for signs in (" -", " +"))
    text = path.read_text()
    assert text.count(old) == 1, f"{path.name} should have this once:\n{old}"
    path.write_text(text.replace(old, new))


def follow(folder: Path, env: Mapping[str, str], runs_kernels: bool) -> None:
    """Without `runs_kernels`, what the reader's own program says of CUDA is not compared."""
    workstation, runner = folder / "workstation", folder / "runner"
    workstation.mkdir()
    here, said = workstation, ""
    for step in STEP.finditer(PAGE.read_text()):
        prose, kind, block = step.groups()
        if committed := re.search(r"Commit it with (.*?)\. ", prose, re.S):
            runner.mkdir()
            for name in ["isotune.lock", *re.findall("`(.*?)`", committed[1])]:
                shutil.copy(workstation / name, runner)
            here = runner
            env = {**env, "CUDA_VISIBLE_DEVICES": "", "ISOTUNE_SOCKET": str(runner / "nobody")}
        if kind == "sh":
            said = run("sh", "-ec", block, env=env, cwd=here)
            print(block, said, sep="")
        elif kind == "text":
            unproven = re.sub(r"^(VEC=.*: ).*", r"\1...", block, flags=re.M)
            assert_shows(block if runs_kernels else unproven, said)
        elif kind == "diff":
            apply_diff(block, here / FILE_NAME.findall(prose)[-1])
        else:
            (here / FILE_NAME.findall(prose)[-1]).write_text(block)
    assert (runner / "ci" / "rows").exists()
    assert "misaligned_address" in (workstation / "rows.html").read_text()


def built_with(program: Path, env: Mapping[str, str]) -> str:
    """The config that the tutorial's program prints."""
    return run(program, env=env).partition(":")[0]
