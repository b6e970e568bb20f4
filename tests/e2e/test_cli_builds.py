"""Headers, depfiles, sweeps, lock files and verify."""

import json
import os
import subprocess

import pytest

from support.headers import compile_and_run
from support.jobs import SCALE_SOURCE, scale_job, write_job
from support.programs import ISOTUNE, ROOT
from support.toolkit import HAS_TOOLKIT, needs_toolkit

FIXTURES = ROOT / "tests/fixtures/lock_v1"


def test_make_retunes_only_when_content_changes(daemon, tmp_path):
    folder = tmp_path / "my $ #kernels"
    source = '#include "inc/outer.h"\n#include "../tuned.h"\n' + SCALE_SOURCE
    headers = {"inc/outer.h": '#include "inner.h"\n', "inc/inner.h": "/* 1 */\n"}
    job = write_job(folder, source=source, files=headers)
    (tmp_path / "Makefile").write_text(
        'stamp:\n\t@"$$ISOTUNE" tune "$$JOB" --header tuned.h --depfile deps --stamp stamp --json\n'
        "-include deps\n"
    )
    environment = {
        **daemon.cli.environment,
        "ISOTUNE": str(ISOTUNE),
        "JOB": str(job),
        "MAKEFLAGS": "",
    }

    def make():
        out = subprocess.check_output(["make", "-s"], cwd=tmp_path, env=environment, timeout=180)
        return json.loads(out) if out else None

    def change(text):
        (folder / "inc/inner.h").write_text(text)
        os.utime(tmp_path / "stamp", (1, (folder / "inc/inner.h").stat().st_mtime - 0.001))

    assert not make()["cached"]
    written = (tmp_path / "tuned.h").stat()
    assert written.st_mtime_ns == (tmp_path / "stamp").stat().st_mtime_ns
    assert make() is None
    change("/* 1 */\n")
    assert make()["cached"]
    change("/* 2 */\n")
    assert "inner.h" in make()["miss"]
    assert (tmp_path / "tuned.h").stat().st_mtime_ns == written.st_mtime_ns
    assert compile_and_run(tmp_path, 'printf("%d %d", SCALE_WORK, SCALE_PROBLEM_N);') == "1 1024"


@pytest.mark.parametrize("sizes", ["N=1", "N=1,2.5"])
def test_a_header_compiles_whatever_the_values_hold(cli, tmp_path, sizes):
    values = ["a\nb", "x\\", "/* é", 'say "', "it's", "??/", "## #", "", [1, None], None, True]
    values += [-(2**63), 2**64 - 1, 1e-320, -0.5]
    config = {f"P{index}": value for index, value in enumerate(values)} | {"default": 1}
    job = {"name": "2-d.sum", "language": "command", "command": ["true"], "problem": {"N": 1}}
    parameters = {name: [value] for name, value in config.items()}
    path = write_job(tmp_path, {**job, "parameters": parameters, "default": config})
    flags = ["--lock", "absent", "--fallback", "default", "--header", "tuned.h"]
    cli.run("best", path, "--set", sizes, *flags)
    prefix = "JOB_2_D_SUM_1_" if "," in sizes else "JOB_2_D_SUM_"
    body = f'printf("%s%s%llu", {prefix}P0, {prefix}P2, (unsigned long long){prefix}P12);'
    assert compile_and_run(tmp_path, body) == f"a\nb/* é{2**64 - 1}"
    if HAS_TOOLKIT and "," in sizes:
        subprocess.run(["nvcc", "-x", "cu", "-c", "main.c"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("sizes", ["N=1", "N=1,2"])
def test_a_header_compiles_with_any_character(cli, tmp_path, sizes):
    quoted = ["a→b", "😀", "x\u202ey", "a\u200bb", "e\u0301", "m²", "/* \u202e", "\x85", '"\\→"']
    values = [*quoted, '"x\u202ey\x85" "\\"→"', "größe", ["→", 1]]
    config = {f"P{index}": value for index, value in enumerate(values)}
    job = {"name": "k", "language": "command", "command": ["true"], "problem": {"N": 1, "S": "'→'"}}
    parameters = {name: [value] for name, value in config.items()}
    path = write_job(tmp_path, {**job, "parameters": parameters, "default": config})
    flags = ["--lock", "absent", "--fallback", "default", "--header", "tuned.h"]
    cli.run("best", path, "--set", sizes, *flags)
    k = "K_1_" if "," in sizes else "K_"
    body = "".join(f'printf("%s|", {k}P{index});' for index in range(len(quoted) + 1))
    body += f'int größe = 7; printf("%d|%s", {k}P10, {k}PROBLEM_S);'
    assert compile_and_run(tmp_path, body).split("|") == [*quoted, 'x\u202ey\x85"→', "7", "→"]


def test_a_header_leaves_identifiers_as_the_kernel_saw_them(cli, tmp_path):
    values = ["số", "Όριο", "ขนาด", "आकार", "گام"]
    config = {f"P{index}": value for index, value in enumerate(values)}
    job = {"name": "k", "language": "command", "command": ["true"], "default": config}
    path = write_job(tmp_path, {**job, "parameters": {k: [v] for k, v in config.items()}})
    cli.run("best", path, "--lock", "absent", "--fallback", "default", "--header", "tuned.h")
    lines = (tmp_path / "tuned.h").read_text().splitlines()
    assert {f"#define K_{name} {value}" for name, value in config.items()} <= set(lines)


def test_a_sweep_picks_by_size(daemon, tmp_path):
    job = write_job(
        tmp_path, scale_job(constraints=["WORK > 1 or N < 1000"], parameters={"WORK": [1, 2]})
    )
    flags = ["--set", "N=64,4096", "--header", "tuned.h", "--prefix", "K"]
    answers = daemon.cli.json("tune", job, *flags)["sweep"]
    assert [answer["problem"]["N"] for answer in answers] == [64, 4096]
    body = """printf("%d %d %lld %lld %d", K_COUNT, K_1_WORK, k_pick(500)->config.WORK,
                     k_pick(600)->problem.N, k_find(65) == NULL && k_find(64) == k_table);"""
    assert compile_and_run(tmp_path, body) == "2 2 1 4096 1"


def test_a_sweep_is_searched_by_the_swept_constants_alone(cli, tmp_path):
    job = write_job(tmp_path, scale_job(problem={"N": 8, "HALF": "N // 2", "M": 1, "K": 1}))
    sets = ["--set", "N=64,4096", "--set", "M=3,5", "--set", "K=2"]
    cli.run("best", job, *sets, "--lock", "absent", "--fallback", "default", "--header", "tuned.h")
    body = 'printf("%lld %d", scale_find(5, 64)->problem.HALF, scale_pick(3, 4000)->index);'
    assert compile_and_run(tmp_path, body) == "32 2"


@pytest.mark.parametrize("source", [[], ["--lock", "lock"]])
def test_nearest_meets_the_constraints_or_is_a_miss(daemon, tmp_path, source):
    constraints = ["WORK > 1 or N % 4 == 0", "WORK != 2 or N % 2 == 0"]
    job = write_job(tmp_path, scale_job(constraints=constraints))
    daemon.cli.run("tune", job, "--set", "N=128,1002", *source)
    best = ["best", job, *source, "--set"]
    daemon.cli.run(*best, "N=124", status=4)
    for size, tuned, work in ((124, 128, 1), (126, 1002, 2)):
        run = daemon.cli.run(*best, f"N={size}", "--nearest", "--json")
        answer = json.loads(run.stdout)
        assert (answer["tuned_problem"], answer["best"]["config"]) == ({"N": tuned}, {"WORK": work})
        assert answer["measured"] is False and "not measured" in run.stderr
    daemon.cli.run(*best, "N=127", "--nearest", status=4)
    assert daemon.cli.json(*best, "N=124", "--fallback", "default")["match"] == "default"
    refusal = daemon.cli.json(*best, "N=124,127", "--fallback", "default", status=4)["error"]
    assert f'N=127: the default breaks "{constraints[1]}"' in refusal["message"]


def test_parallel_builds_share_a_lock_that_changes_only_with_a_winner(
    daemon, cli, tmp_path, short_path
):
    job, lock = write_job(tmp_path, scale_job(parameters={"WORK": [1, 2]})), tmp_path / "lock"
    sizes = [8, 16, 128, 1024]
    daemon.cli.run("tune", job, "--set", "N=8,16,128,1024", "--lock", "whole")
    builds = [daemon.cli.start("tune", job, "--set", f"N={n}", "--lock", lock) for n in sizes * 3]
    assert [build.wait(timeout=120) for build in builds] == [0] * 12
    text = lock.read_text()
    assert text == (tmp_path / "whole").read_text()
    assert [entry["problem"]["N"] for entry in json.loads(text)["entries"]] == sizes
    daemon.cli.run("tune", job, "--force", "--lock", lock)
    assert lock.read_text() == text
    assert cli.json("best", job, "--lock", lock)["best"]["config"] == {"WORK": 1}
    (tmp_path / "scale.c").write_text(SCALE_SOURCE + "\n")
    assert "stale" in cli.run("best", job, "--lock", lock, status=4).stderr
    assert not (short_path / "state").exists()


@pytest.mark.parametrize(
    "text", ["<<<<<<< ours\n", '{"format": "isotune-lock", "version": 2}', '{"name": "other"}']
)
def test_a_lock_that_cannot_be_read_is_left_alone(cli, tmp_path, text):
    (tmp_path / "lock").write_text(text)
    for command in ("tune", "best"):
        assert "lock: " in cli.run(command, write_job(tmp_path), "--lock", "lock", status=2).stderr
    assert (tmp_path / "lock").read_text() == text


def test_a_version_1_lock_builds_with_no_gpu(cli, tmp_path):
    best = ["best", FIXTURES / "sum.json", "--lock", FIXTURES / "isotune.lock"]
    assert "--device" in cli.run(*best, status=2).stderr
    cli.run(*best, "--device", "T4", status=4)
    assert "there is no lock file typo" in cli.run(*best, "--lock", "typo", status=4).stderr
    assert cli.json(*best, "--arch", "sm_80")["best"]["config"] == {"BLOCK_X": 128, "SPLIT": 1}
    body = 'printf("%d %d %d %d", BLOCK_X, LAUNCH0_GRID_X, LAUNCH0_SHARED_BYTES, LAUNCH1_ENABLED);'
    for device, expected in (("h200", "256 528 1024 1"), ("A100", "128 108 512 0")):
        cli.run(*best, "--device", device, "--header", "tuned.h", "--prefix", "")
        assert compile_and_run(tmp_path, body) == expected
    cli.run(
        *best, "--device", "h200", "--set", "N=4096,1048576", "--nearest", "--header", "tuned.h"
    )
    assert compile_and_run(tmp_path, 'printf("%u", sum_pick(1)->launch[0].block[0]);') == "256"


@needs_toolkit
def test_a_cubin_comes_from_a_lock(cli, tmp_path):
    flags = ["--lock", FIXTURES / "isotune.lock", "--device", "A100", "--cubin", "sum.cubin"]
    answer = cli.json("best", FIXTURES / "sum.json", *flags)
    cubin = (tmp_path / "sum.cubin").read_bytes()
    assert cubin.startswith(b"\x7fELF") and b"sm_80" in cubin
    assert answer["kernels"][0]["name"].encode() in cubin


def test_verify_fails_a_locked_winner_that_is_slower_or_wrong(daemon, tmp_path):
    source = SCALE_SOURCE.replace("2 * x[i]", "(WORK == 3 ? 3 : 2) * x[i]")
    job, lock = write_job(tmp_path, source=source), tmp_path / "lock"
    daemon.cli.run("verify", job, status=4)
    daemon.cli.run("tune", job, "--set", "N=64,128", "--lock", lock)
    lenient = ["verify", job, "--slower", 2000]
    assert daemon.cli.json(*lenient, "--set", "N=64")["passed"]
    assert len(daemon.cli.json(*lenient, "--lock", lock)["verified"]) == 2
    document = json.loads(lock.read_text())
    for entry, work in zip(document["entries"], (2, 3), strict=True):
        entry["config"] = {"WORK": work}
    lock.write_text(json.dumps(document))
    slow, wrong = daemon.cli.json(*lenient, "--lock", lock, status=3)["verified"]
    assert slow["slower"] and slow["outcome"] == "ok" and wrong["outcome"] == "wrong_result"


def test_verify_runs_each_locked_problem_as_it_was_set(daemon, tmp_path):
    others = {"T": "half", "TEXT": "'a+b, \\'c\\''", "L": [1, "x", [0.1]], "ON": True, "BIG": 2**63}
    job = write_job(tmp_path, scale_job(problem={"N": 64, "M": "N", **others}))
    tuned = daemon.cli.json("tune", job, "--set", "N=8", "--set", "M=64", "--lock", "lock")
    (verified,) = daemon.cli.json("verify", job, "--lock", "lock", "--slower", 1e6)["verified"]
    assert verified["problem"] == tuned["problem"] and verified["problem"]["M"] == 64


def test_verify_finds_the_winner_of_an_older_compiler(daemon, tmp_path, short_path):
    job = write_job(tmp_path)
    daemon.cli.run("tune", job)
    (short_path / "bin").mkdir()
    newer = short_path / "bin/cc"
    newer.write_text('#!/bin/sh\n[ "$1" = --version ] && echo "cc 99.1" && exit\nexec cc "$@"\n')
    newer.chmod(0o755)
    daemon.environment["CC"] = str(newer)
    daemon.restart()
    daemon.cli.run("best", job, status=4)
    assert daemon.cli.json("verify", job, "--slower", 2000)["verified"][0]["config"] == {"WORK": 1}
