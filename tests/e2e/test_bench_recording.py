"""The benchmarks' recording of a whole space."""

from bench import recording
from support.jobs import scale_job, write_job


def test_a_recording_goes_on_from_its_export(daemon, tmp_path):
    job = write_job(tmp_path, scale_job(parameters={"WORK": [1, 2, 3, 4, 5]}))
    begun = daemon.cli.json("tune", job, "--strategy", "exhaustive", "--candidates", 2)
    earlier = daemon.cli.json("results", begun["job"])["candidates"]
    keep = tmp_path / "kept.jsonl"
    daemon.cli.run("export", "-o", keep)

    candidates = recording.measure(job, keep, every_s=0.05)

    assert len(earlier) < len(candidates) == 5
    assert {each["pid"] for each in earlier} < {each["pid"] for each in candidates}
    assert daemon.cli.json("import", keep)["candidates"] == 5 - len(earlier)


def test_a_recording_is_read_back_and_replays(daemon, tmp_path):
    candidates = [
        {"config": {"A": 1, "B": 8}, "outcome": "ok", "time_ms": 0.25, "compile_ms": 1500},
        {"config": {"A": 2, "B": 8}, "outcome": "timeout", "compile_ms": 30},
    ]
    path = tmp_path / "space.csv"
    recording.write(path, candidates)
    assert recording.read(path) == candidates
    replayed = daemon.cli.json("replay", path)
    assert (replayed["best"]["config"], replayed["failed"]) == ({"A": 1, "B": 8}, 1)
