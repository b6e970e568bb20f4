"""isotune init and isotune schema. tests/unit/client has the guesses, and the schema's keys."""

import json
import re
from pathlib import Path
from typing import Any

import jsonschema
import pytest

from support.cli import Cli
from support.manual import EXAMPLES
from support.programs import ROOT
from support.toolkit import needs_toolkit

SEEDS = ROOT / "tests/fuzz/corpus/init"
SCHEMA = json.loads((ROOT / "client/init/job.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
SCALE = """#include "real.h"
#ifndef STEP
#define STEP 2
#endif
// é
void scale(real *y, const real *x, int n)
{
    for (int first = 0; first < STEP; first++)
        for (int i = first; i < n; i += STEP)
            y[i] = 2 * x[i];
}
"""


def read_job(text: str) -> Any:
    for dropped in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{dropped}', r"\1", text, flags=re.S)
    return json.loads(text)


def faults(job: Any) -> list[str]:
    return [f"{list(error.path)}: {error.message}" for error in VALIDATOR.iter_errors(job)]


def write_scale(folder: Path, encoding: str = "utf-8-sig") -> None:
    (folder / "src").mkdir()
    (folder / "include").mkdir()
    (folder / "src/scale.c").write_bytes(SCALE.replace("\n", "\r\n").encode(encoding))
    (folder / "include/real.h").write_text("typedef double real;\n")


def test_a_source_becomes_a_tuned_header_with_no_edit(daemon: Any, tmp_path: Path) -> None:
    write_scale(tmp_path)
    assert "$schema" not in read_job(daemon.cli.run("init", "src/scale.c").stdout)
    daemon.cli.run("schema", "-o", 'my "jobs"/job.schema.json')
    answer = daemon.cli.json("init", "src/scale.c", "-o", 'my "jobs"/scale.json')
    path = tmp_path / answer["path"]
    job = read_job(path.read_text())
    assert (job["source"], job["include_dirs"]) == ("../src/scale.c", ["../include"])
    assert json.loads((path.parent / job["$schema"]).read_text()) == SCHEMA
    assert str(ROOT) not in answer["text"] and str(tmp_path) not in answer["text"]
    assert not faults(job) and not answer["edits"]
    lines = path.read_text().splitlines()
    assert [lines[guess["line"] - 1] for guess in answer["guesses"]] == [
        line for line in lines if "// GUESS: " in line
    ]
    tune = ["tune", path, "--set", "n=1000", "--header", "scale.h"]
    first = daemon.cli.json(*tune)
    assert (
        f"#define SCALE_STEP {first['best']['config']['STEP']}\n"
        in (tmp_path / "scale.h").read_text()
    )
    path.write_text(path.read_text().replace(job["$schema"], "elsewhere.json"))
    assert daemon.cli.json(*tune)["job"] == first["job"]


@needs_toolkit
@pytest.mark.parametrize("words", ["types.cu", "program.cu", "program.cu --kernel run"])
def test_a_cuda_job_passes_check(cli: Cli, tmp_path: Path, words: str) -> None:
    source, *choice = words.split()
    cli.run("init", SEEDS / source, *choice, "-o", "job.json")
    assert not faults(read_job((tmp_path / "job.json").read_text()))
    assert cli.json("check", "job.json", timeout=300)["outcome"] == "ok"


def test_nothing_is_overwritten(cli: Cli, tmp_path: Path) -> None:
    write_scale(tmp_path, "utf-16")
    (tmp_path / "mine.json").write_text("mine")
    (tmp_path / "link.json").symlink_to("absent.json")
    for name in ("mine.json", "link.json", "src/scale.c", "src"):
        assert f"{name} exists" in cli.run("init", "src/scale.c", "-o", name, status=2).stderr
    assert (tmp_path / "mine.json").read_text() == "mine"
    assert not (tmp_path / "absent.json").exists()
    assert read_job(cli.run("init", "src/scale.c").stdout)["source"] == "src/scale.c"


def test_several_kernels_are_listed(cli: Cli, tmp_path: Path) -> None:
    (tmp_path / "two.cu").write_text("__global__ void a(int *y) {}\n__global__ void b(int *y) {}\n")
    message = cli.run("init", "two.cu", "-o", "new/job.json", status=2).stderr
    assert "--kernel NAME" in message and re.search(r"kernel +b +two.cu:2", message)
    assert [one["name"] for one in cli.json("init", "two.cu", status=2)["choices"]] == ["a", "b"]
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("k.cu", b"", "k.cu: it defines no __global__ function"),
        ("k.cu", b"\x7fELF\0\0", "k.cu: it holds a NUL byte"),
        ("k.py", b"", "python -m isotune"),
        ("k.cu", b"#define A(x) x x x x\n" + b"A(" * 12 + b"x" + b")" * 12, "too large to read"),
    ],
    ids=["empty", "binary", "python", "bomb"],
)
def test_what_is_no_source_is_refused(
    cli: Cli, tmp_path: Path, name: str, data: bytes, message: str
) -> None:
    (tmp_path / name).write_bytes(data)
    assert message in cli.run("init", name, status=2).stderr


def test_the_schema_is_printed_and_refuses_slips(cli: Cli) -> None:
    assert json.loads(cli.run("schema").stdout) == SCHEMA
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert len(faults({"kernal": "k", "arguments": [{"name": "y", "type": "fp32"}]})) == 2


def test_every_shipped_job_meets_the_schema() -> None:
    folders = ("kernels", "examples", "tests/gpu/kernels")
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.json")]
    jobs = {
        path: read_job(path.read_text())
        for path in paths
        if "build" not in path.relative_to(ROOT).parts
    }
    jobs = {path: job for path, job in jobs.items() if "ConfigurationSpace" not in job}
    assert len(jobs) > 30
    assert not {path: faults(job) for path, job in jobs.items() if faults(job)}


def test_every_job_in_the_manual_meets_the_schema() -> None:
    begins = r'\s*(//[^\n]*\s*)*\{?\s*"'
    jobs = {}
    for name, text in EXAMPLES.items():
        if re.match(begins, text) and re.search(
            r'"(source|command|launches|parameters|workload)":', text
        ):
            if not name.startswith(("protocol.md", "workers.md")):
                jobs[name] = read_job(f"{{{text}}}" if text.lstrip().startswith('"') else text)
    assert len(jobs) >= 8
    assert not {name: faults(job) for name, job in jobs.items() if faults(job)}
