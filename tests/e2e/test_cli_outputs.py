"""A job's own header, awkward paths, clashing outputs, and the device of a fallback."""

import json
import os
import shutil
import subprocess

import pytest

from support.jobs import SCALE_SOURCE, scale_job, write_job
from support.programs import ISOTUNE, ROOT
from support.stand_in_driver import StandIn, needs_stand_in

FIXTURES = ROOT / "tests/fixtures/lock_v1"
FALLBACK = ["--lock", "absent", "--fallback", "default"]


def write_build(cli, tool, build, job):
    """Returns a function that builds, and says whether isotune was asked."""
    if not shutil.which(tool):
        pytest.skip(f"no {tool}")
    build.mkdir()
    command = f'"$$ISOTUNE" best {job} {" ".join(FALLBACK)} --depfile d --stamp stamp'
    (build / "Makefile").write_text(f"stamp:\n\t@{command}\n-include d\n")
    (build / "build.ninja").write_text(
        f"rule r\n command = {command}\n depfile = d\nbuild stamp: r\n"
    )
    environment = {**cli.environment, "ISOTUNE": str(ISOTUNE), "MAKEFLAGS": ""}
    return lambda: (
        "WORK=2" in subprocess.check_output([tool], cwd=build, env=environment, text=True)
    )


@pytest.mark.parametrize(
    "header", [["tuned.h", "--prefix", "K"], ["tuned.h", "--prefix", ""], ["build/tuned.h"]]
)
def test_a_job_that_includes_its_header_is_found_without_naming_it(daemon, tmp_path, header):
    source = '#include "stddef.h"\n#include "tuned.h"\n' + SCALE_SOURCE
    job = write_job(tmp_path, scale_job(parameters={"WORK": [1, 2]}), source)
    tuned = daemon.cli.json("tune", job, "--lock", "lock", "--header", *header)
    assert daemon.cli.json("best", job)["job"] == tuned["job"]
    assert daemon.cli.json("results", job)["job"] == tuned["job"]
    assert daemon.cli.json("best", job, "--lock", "lock")["match"] == "exact"
    assert daemon.cli.json("verify", job, "--slower", 1e6)["passed"]
    (tmp_path / "scale.c").write_text(source + "\n")
    daemon.cli.run("best", job, status=4)


def test_outputs_in_a_folder_that_is_sent_do_not_change_the_job(daemon, tmp_path):
    job = write_job(tmp_path / "k", scale_job(files=["."], parameters={"WORK": [1, 2]}))
    tune = ["tune", job, "--lock", "k/lock", "--header", "k/tuned.h"]
    tuned = daemon.cli.json(*tune)
    assert daemon.cli.json("best", job)["job"] == tuned["job"]
    assert daemon.cli.json("best", job, "--lock", "k/lock")["match"] == "exact"
    for _ in range(2):
        assert daemon.cli.json(*tune, "--depfile", "k/d", "--stamp", "k/stamp")["cached"]


def test_headers_that_share_a_prefix_or_a_job_can_be_included_together(cli, tmp_path):
    first = write_job(tmp_path)
    other = scale_job(name="other", parameters={"TILE": [7]}, default={"TILE": 7})
    second = write_job(tmp_path, other)
    for index, (job, prefix) in enumerate([(first, "K"), (second, "K"), (first, ""), (second, "")]):
        cli.run("best", job, *FALLBACK, "--header", f"{index}.h", "--prefix", prefix)
    text = "".join(f'#include "{index}.h"\n' for index in range(4)) + "K_WORK K_TILE WORK TILE"
    seen = subprocess.check_output(["cc", "-E", "-P", "-"], input=text, text=True, cwd=tmp_path)
    assert seen.split() == ["2", "7", "2", "7"]


@pytest.mark.parametrize("tool", ["make", "ninja"])
@pytest.mark.parametrize(
    ("checkout", "src"),
    [("label=gpu", "src"), ("a;b|c", "src"), ("it's & *%", "src"), ("plain", "a=b")],
)
def test_a_depfile_works_in_a_checkout_with_an_awkward_name(cli, tmp_path, tool, checkout, src):
    build, inner = tmp_path / checkout / "build", tmp_path / checkout / src / "inner.h"
    write_job(inner.parent, source='#include "inner.h"\n', files={"inner.h": ""})
    runs = write_build(cli, tool, build, f"../{src}/scale.json")
    (build / "absent").touch()
    assert runs() and not runs()
    later = (build / "stamp").stat().st_mtime + 5
    os.utime(inner, (later, later))
    assert runs()


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_a_depfile_notices_a_first_lock_file_and_a_new_file_in_a_folder(cli, tmp_path, tool):
    write_job(tmp_path, scale_job(files=["."]), files={"data/inner/first": "1", "data.c": ""})
    os.utime(tmp_path / "data", (1, 1))
    runs = write_build(cli, tool, tmp_path / ".build", "../scale.json")
    assert runs() and runs()
    (tmp_path / ".build/absent").touch()
    runs()
    assert not runs()
    later = (tmp_path / ".build/stamp").stat().st_mtime + 5
    (tmp_path / "data/inner/second").write_text("2")
    os.utime(tmp_path / "data/inner", (later, later))
    assert runs()


def test_no_output_replaces_another_or_the_job(cli, tmp_path):
    job = write_job(tmp_path)
    text = job.read_text()
    for flag in ("--lock", "--depfile"):
        refusal = cli.run("tune", job, "--header", "same", flag, "./same", status=2).stderr
        assert f"--header and {flag} both name same" in refusal
    assert "would overwrite" in cli.run("results", job, "-o", job.name, status=2).stderr
    assert job.read_text() == text and not (tmp_path / "same").exists()


def test_an_included_header_that_isotune_did_not_write_is_kept(daemon, tmp_path):
    source = '#include "inc/mine.h"\n' + SCALE_SOURCE
    job = write_job(tmp_path, scale_job(files=["inc"]), source, {"inc/mine.h": "int first;\n"})
    folder, tune = tmp_path / "inc", ["tune", job, "--header", "inc/mine.h"]
    assert "its text is now in inc/.mine.h.1" in daemon.cli.run(*tune).stderr
    assert "SCALE_WORK 1" in (folder / "mine.h").read_text()
    assert "warning" not in daemon.cli.run(*tune, "--prefix", "OTHER").stderr
    for text in ("int second;\n", "int first;\n", ""):
        (folder / "mine.h").write_text(text)
        assert daemon.cli.json(*tune)["cached"]
    copies = {path.name: path.read_text() for path in folder.glob(".*")}
    assert copies == {".mine.h.1": "int first;\n", ".mine.h.2": "int second;\n"}


def test_a_fallback_is_launched_as_on_the_locked_device(cli, tmp_path):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    job = json.loads((tmp_path / "sum.json").read_text())
    job["default"] = {"BLOCK_X": 128, "SPLIT": 1}
    (tmp_path / "sum.json").write_text(json.dumps(job))
    (tmp_path / "sum.cu").write_text("/* changed */")
    flags = ["--lock", "isotune.lock", "--fallback", "default", "--header", "tuned.h"]
    answer = cli.json("best", "sum.json", *flags, "--device", "A100")
    assert (answer["match"], answer["device"]["arch"]) == ("default", "sm_80")
    assert "LAUNCH0_GRID_X 108\n" in (tmp_path / "tuned.h").read_text()


@needs_stand_in
def test_the_cubin_of_a_fallback_is_for_the_daemons_gpu(make_daemon, cli, tmp_path):
    best = ["best", ROOT / "kernels/scale/job.json", "--fallback", "default", "--cubin", "k.cubin"]
    assert "--arch" in cli.run(*best, "--lock", "absent").stderr
    with StandIn(compute_capability=80) as driver:
        assert "--arch" not in make_daemon(env=driver.env).cli.run(*best).stderr
    assert b"sm_80" in (tmp_path / "k.cubin").read_bytes()
