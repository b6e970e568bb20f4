"""Data files whose names hold a problem's constants, such as x_{N}.bin."""

import json
import struct

import pytest

from support.jobs import scale_job, write_job
from support.stores import refusal

INPUT, NO_CONFIG, MISS, BAD_PARAMS = 2, 3, 4, -32602
SIZES = (8, 16, 24)
# WORK = 1 is the faster, and is wrong at N = 24.
SOURCE = """\
void scale(float *out, const float *x, int n)
{
    for (volatile int spin = 0; spin < (WORK - 1) * 200000; spin++)
        ;
    for (int i = 0; i < n; i++)
        out[i] = (WORK == 1 && n == 24 ? 3 : 2) * x[i];
}
"""


def floats(size, factor=1):
    return struct.pack(f"{size}f", *(factor * (size + i) for i in range(size)))


def data_job(x="x_{N}.bin", y="y_{N}.bin", **changes):
    settings = {"problem": {"N": 8}, "parameters": {"WORK": [1, 2]}, **changes}
    job = scale_job(reference={"files": {"out": y}}, **settings)
    job["arguments"][1]["fill"] = {"file": x}
    return job


def write(folder, x="x_{N}.bin", y="y_{N}.bin", **changes):
    data = {
        name.replace("{N}", str(size)): floats(size, factor)
        for size in SIZES
        for name, factor in ((x, 1), (y, 2))
    }
    folder.mkdir(exist_ok=True)
    return write_job(folder, data_job(x, y, **changes), SOURCE, data)


def work(answer):
    return answer["best"]["config"]["WORK"]


@pytest.mark.parametrize(
    ("x", "changes"),
    [
        ("x_{N}.bin", {}),
        ("./data/{N}/x.bin", {}),
        ("../data/x_{N}.bin", {}),
        ("TOP/{N}/{other}x{}.bin", {}),
        ("data/x_{N}.bin", {"files": ["data"]}),
        ("x_{N}.bin", {"validate": [{"N": 16}]}),
    ],
)
def test_each_problem_gets_its_file_under_one_job_hash(daemon, tmp_path, short_path, x, changes):
    job = write(tmp_path / "job", x.replace("TOP", str(short_path / "data")), **changes)
    daemon.cli.run("tune", job, "--set", "N=8,16,24", "--lock", "tuned.lock")
    sets = [("--set", f"N={size}") for size in SIZES]
    stored = [daemon.cli.json("best", job, *each) for each in sets]
    locked = [daemon.cli.json("best", job, *each, "--lock", "tuned.lock") for each in sets]
    assert [work(each) for each in stored] == [work(each) for each in locked] == [1, 1, 2]
    assert len({each["job_hash"] for each in stored}) == 1


def test_a_changed_file_is_a_miss_for_its_own_problem_alone(daemon, tmp_path):
    job = write(tmp_path)
    daemon.cli.run("tune", job, "--set", "N=8,16")
    (tmp_path / "x_16.bin").write_bytes(floats(16, 5))
    assert daemon.cli.json("best", job)["match"] == "exact"
    assert "x_16.bin changed" in daemon.cli.run("best", job, "--set", "N=16", status=MISS).stderr
    daemon.cli.run("tune", job, "--set", "N=16", status=NO_CONFIG)


def test_validate_checks_against_the_other_problems_files(daemon, tmp_path):
    job = write(tmp_path, validate=[{"N": "N + 16"}])
    assert work(daemon.cli.json("tune", job)) == 2
    (tmp_path / "y_24.bin").write_bytes(floats(24, 3))
    assert work(daemon.cli.json("tune", job)) == 1


def test_verify_at_sends_that_problems_files(daemon, tmp_path):
    job = write(tmp_path)
    assert work(daemon.cli.json("tune", job)) == 1
    report = daemon.cli.json("verify", job, "--at", "N=16,24", status=NO_CONFIG)
    assert [each["passed"] for each in report["verified"]] == [True, False]
    assert "y_5.bin: No such" in daemon.cli.run("verify", job, "--at", "N=5", status=INPUT).stderr


def test_nearest_needs_no_file_for_a_problem_that_was_never_tuned(daemon, tmp_path):
    job = write(tmp_path)
    daemon.cli.run("tune", job, "--set", "N=8,24", "--lock", "tuned.lock")
    for source in ((), ("--lock", "tuned.lock")):
        answer = daemon.cli.json("best", job, "--set", "N=25", "--nearest", *source)
        assert (answer["match"], work(answer)) == ("nearest", 2)


def test_a_missing_file_is_named_with_its_place(cli, tmp_path):
    job = write(tmp_path, validate=[{"N": 16}])
    (tmp_path / "x_16.bin").unlink()
    error = cli.run("check", job, status=INPUT).stderr
    assert f"arguments[1].fill.file: for another problem: cannot read {tmp_path}/x_16.bin" in error
    error = cli.run("check", job, "--set", "N=9", status=INPUT).stderr
    assert f"reference.files.out: cannot read {tmp_path}/y_9.bin" in error


def test_the_daemon_requires_every_problems_file_inside_the_snapshot(daemon):
    files = {"scale.c": SOURCE, "x_8.bin": "", "y_8.bin": ""}
    job = data_job(validate=[{"N": 16}])
    error = str(refusal(daemon, BAD_PARAMS, "best", job=job, files=files))
    assert "validate[0]" in error and "y_16.bin" in error
    job = data_job("{D}/x.bin", problem={"N": 8, "D": "'..'"})
    error = str(refusal(daemon, BAD_PARAMS, "best", job=job, files=files))
    assert 'arguments[1].fill.file: the file name "../x.bin" must be' in error


def test_a_file_with_the_braces_in_its_own_name_is_still_used(daemon, tmp_path):
    job = write(tmp_path)
    (tmp_path / "x_8.bin").rename(tmp_path / "x_{N}.bin")
    done = daemon.cli.run("tune", job, "--json")
    assert work(json.loads(done.stdout)) == 1 and "braces and all" in done.stderr
