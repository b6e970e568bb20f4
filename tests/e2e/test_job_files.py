"""Job files, from the disk to a winner."""

import json
import re
from pathlib import Path

import pytest

from support.cli import Cli
from support.daemon import Daemon
from support.jobs import SCALE_SOURCE, scale_job, write_job
from support.programs import ROOT
from support.toolkit import needs_toolkit


@pytest.mark.parametrize(("name", "valid"), [("kernel_tuner", 52), ("ktt", 26)])
def test_the_t1_examples_are_counted(cli: Cli, name: str, valid: int) -> None:
    result = cli.run("space", ROOT / f"kernels/t1/{name}.json", "--json")
    assert json.loads(result.stdout)["valid"] == valid
    assert result.stderr == ""


@needs_toolkit
@pytest.mark.parametrize("name", ["kernel_tuner", "ktt"])
def test_the_t1_examples_compile(cli: Cli, name: str) -> None:
    assert "compiles" in cli.run("check", ROOT / f"kernels/t1/{name}.json").stdout


def test_a_moved_checkout_that_reaches_above_its_folder_still_hits(
    daemon: Daemon, tmp_path: Path
) -> None:
    def check_out(top: Path, folder: str) -> Path:
        job = scale_job(include_dirs=["../include", str(top / "vendor")])
        source = '#include <near.h>\n#include <far.h>\n#include "../above.h"\n' + SCALE_SOURCE
        headers = {"../include/near.h": "//", "../vendor/far.h": "//", "../above.h": "//"}
        (top / folder).mkdir(parents=True)
        return write_job(top / folder, job, source, headers)

    assert not daemon.cli.json("tune", check_out(tmp_path / "one", "kernel"))["cached"]
    assert daemon.cli.json("tune", check_out(tmp_path / "deep/two", "é t é"))["cached"]


def test_a_job_saved_in_other_ways_still_hits(daemon: Daemon, tmp_path: Path) -> None:
    path = write_job(tmp_path)
    daemon.cli.run("tune", path)
    clean = path.read_text()
    for saved in (
        clean.replace("\n", "\r\n").encode("utf-8-sig"),
        clean.encode("utf-16"),
        ("// A note.\n" + clean.replace("\n}", ",\n}")).encode(),
        json.dumps(json.loads(clean), sort_keys=True).encode(),
        clean.replace("1024", '"1024"').replace("3\n", '"3"\n').encode(),
    ):
        path.write_bytes(saved)
        assert daemon.cli.json("tune", path)["cached"]


def test_a_command_that_reaches_above_starts_in_its_own_folder(
    daemon: Daemon, tmp_path: Path
) -> None:
    job = {
        "name": "bench",
        "command": ["./bench.sh", "{TILE}"],
        "files": ["../times"],
        "gpu": False,
        "parameters": {"TILE": [1, 2]},
    }
    files = {
        "bench.sh": '#!/bin/sh\ncat "../times/$1"\n',
        "../times/1": '{"time_ms": 5}\n',
        "../times/2": '{"time_ms": 1}\n',
    }
    (tmp_path / "job").mkdir()
    path = write_job(tmp_path / "job", job, files=files)
    assert daemon.cli.json("tune", path)["best"]["config"] == {"TILE": 2}


def test_a_source_may_include_its_own_header(daemon: Daemon, tmp_path: Path) -> None:
    path = write_job(tmp_path, source='#include "scale.h"\n' + SCALE_SOURCE)
    assert not daemon.cli.json("tune", path, "--header", "scale.h")["cached"]
    assert daemon.cli.json("tune", path, "--header", "scale.h")["cached"]
    assert daemon.cli.json("best", path)["match"] == "exact"


@needs_toolkit
@pytest.mark.parametrize(
    ("own", "plain", "message"),
    [
        ("long n", "int n", "argument n has 4 bytes, but parameter 3 of kernel scale takes 8"),
        ("int n", "int n, int m", "kernel plain takes 4 arguments, but the job passes 3"),
    ],
)
def test_check_compares_arguments_with_a_cuda_kernels(
    cli: Cli, tmp_path: Path, own: str, plain: str, message: str
) -> None:
    job = scale_job(language="cuda", source="k.cu", grid=1, block=1, reference={"kernel": "plain"})
    source = "__global__ void {}(float *out, float *x, {}) {{}}"
    path = write_job(tmp_path, job, source.format("scale", own) + source.format("plain", plain))
    assert message in cli.run("check", path, status=2).stderr


def test_check_reads_the_data_files(cli: Cli, tmp_path: Path) -> None:
    job = scale_job(reference={"files": {"out": "out.bin"}})
    cli.run("check", write_job(tmp_path, job, files={"out.bin": bytes(4096)}))
    refused = cli.run("check", write_job(tmp_path, job, files={"out.bin": bytes(8)}), status=2)
    assert re.search(r"scale.json:\d+:\d+: arguments\[0\]: .*holds 8 bytes", refused.stderr)


def test_a_default_that_breaks_a_constraint_is_not_the_reference(
    daemon: Daemon, tmp_path: Path
) -> None:
    job = scale_job(parameters={"WORK": [1, 4]}, constraints="N % WORK == 0", default={"WORK": 4})
    path = write_job(tmp_path, job, SCALE_SOURCE.replace("i < n;", "i < n / WORK * WORK;"))
    done = daemon.cli.run("tune", path, "--set", "N=126", "--json")
    assert json.loads(done.stdout)["best"]["config"] == {"WORK": 1}
    assert 'the default breaks "N % WORK == 0"' in done.stderr
