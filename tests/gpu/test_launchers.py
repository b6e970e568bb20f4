"""Host launchers: what is timed, and how each way to fail is filed."""

import json
import shutil

import pytest

from gpu.tuning import SMALL, tune

Y = {"name": "y", "type": "f32", "count": "N", "role": "out"}
X = {"name": "x", "type": "f32", "count": "N"}
N = {"name": "n", "type": "i32", "value": "N"}
WAY = {"name": "way", "type": "i32", "value": "WAY"}
STREAM = {"name": "stream", "type": "stream"}


def job(folder, ways, **keys):
    shutil.copy(SMALL / "launchers.cu", folder)
    spec = {
        "source": "launchers.cu",
        "problem": {"N": 4096},
        "parameters": {"WAY": ways},
        "default": {"WAY": ways[0]},
        "arguments": [Y, X, N, WAY, STREAM],
        **keys,
    }
    (folder / "job.json").write_text(json.dumps(spec))
    return folder / "job.json"


def test_all_gpu_work_is_timed_and_no_host_work(service, tmp_path):
    tuned = tune(service, job(tmp_path, [0, 1, 2, 3, 4, 5], launcher="timed", setup="open_streams"))
    tuned.expect(lambda _: "ok", 6)
    assert [each for each in tuned.candidates if not 0.5 <= each["time_ms"] < 0.53] == []
    assert not any("host's work" in warning for warning in tuned.answer.get("warnings", []))


def test_a_launcher_that_waits_for_the_gpu_is_timed_with_a_warning(service, tmp_path):
    tuned = tune(service, job(tmp_path, [6], launcher="timed", setup="open_streams"))
    assert 0.5 <= tuned.time_ms < 0.6
    assert any("the launcher waits for the GPU" in each for each in tuned.answer["warnings"])


def test_a_long_launcher_that_waits_keeps_within_its_deadline(service, tmp_path):
    keys = {"launcher": "on_default_and_wait", "arguments": [Y, X, N, WAY]}
    tuned = tune(service, job(tmp_path, [170000], timeouts={"run_seconds": 1}, **keys))
    assert tuned.time_ms == pytest.approx(170, rel=0.02)


FAILURES = [
    ("ok", ""),
    ("over_limit", "failing failed after CUDA error"),
    ("over_limit", "giving up: invalid"),
    ("over_limit", "Assertion"),
    ("misaligned_address", "misaligned"),
    ("misaligned_address", "giving up: misaligned address"),
    ("out_of_bounds", "y"),
    ("timeout", "2 s"),
    ("crash", "threw an exception: no tile fits"),
    ("crash", "exited with status 0"),
    ("timeout", "2 s"),
    ("crash", "SIGSEGV"),
    (None, ""),
    ("launch_failure", "returned the status 7"),
]


def test_each_failure_costs_one_config_and_has_its_message(service, tmp_path):
    ways = list(range(len(FAILURES)))
    keys = {"launcher": "failing", "setup": "open_streams", "timeouts": {"run_seconds": 2}}
    tuned = tune(service, job(tmp_path, ways, **keys))
    for way, (outcome, message) in enumerate(FAILURES):
        found = tuned.candidate(WAY=way)
        assert found["outcome"] == outcome or (not outcome and found["outcome"] != "ok"), found
        assert message in found.get("detail", ""), found
    assert tuned.winner == {"WAY": 0}


@pytest.mark.parametrize("isolation", ["process", "reuse"])
def test_a_setup_may_keep_the_addresses_that_it_is_given(service, tmp_path, isolation):
    path = job(tmp_path, [0, 5, 10, 15], launcher="use_kept", setup="keep")
    tune(service, path, "--isolation", isolation).expect(lambda _: "ok", 4)


@pytest.mark.parametrize("size", [4096, 1 << 24])
def test_a_launcher_and_a_plain_job_agree_on_the_time(service, tmp_path, size):
    four = {"arguments": [Y, X, N, WAY]}
    kinds = {
        "kernel": {**four, "kernel": "twice", "compiler": "nvcc", "grid": "N / 256", "block": 256},
        "default": {**four, "launcher": "on_default"},
        "given": {"launcher": "on_given"},
    }
    times = {
        name: tune(service, job(tmp_path, [0], name=name, problem={"N": size}, **keys)).time_ms
        for name, keys in kinds.items()
    }
    print(times)
    for name in ("default", "given"):
        assert times[name] == pytest.approx(times["kernel"], rel=0.03, abs=0.001)
