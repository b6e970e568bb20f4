"""A one-line kernel, where the tuner's own cost for a candidate is all there is."""

from bench import peer
from bench.measuring import Row, context_floor_ms, timed_tune
from gpu.tuning import SHIPPED
from support.daemon import cold_daemon

JOB = SHIPPED / "scale" / "job.json"


def measure() -> list[Row]:
    floor_ms = context_floor_ms()
    each_ms, search_ms, evidence = {}, {}, {}
    for isolation in ("process", "reuse"):
        with cold_daemon() as daemon:
            run = timed_tune(daemon, JOB, "--strategy", "exhaustive", "--isolation", isolation)
        assert run.answer["counts"] == {"ok": len(run.candidates)}
        assert not any("same_as" in each for each in run.candidates)
        searching_s = run.candidates[-1]["at_s"] - run.candidates[0]["at_s"]
        search_ms[isolation] = 1000 * searching_s / (len(run.candidates) - 1)
        each_ms[isolation] = 1000 * run.seconds / len(run.candidates)
        evidence[isolation] = (
            f"{each_ms[isolation]:.1f} ms each of {len(run.candidates)} ({run.costs()}; search "
            f"from {run.candidates[0]['at_s']} s to {run.candidates[-1]['at_s']} s of "
            f"{run.answer['seconds']:.2f} s, command {run.seconds:.2f} s)"
        )
    seconds, results = peer.tune_scale(JOB)
    assert len(results) == len(run.candidates)
    peer_ms = 1000 * seconds / len(results)
    return [
        Row(
            "one-line kernel, default isolation, over the bare context floor",
            f"{evidence['process']}; floor {floor_ms:.1f} ms",
            each_ms["process"] / floor_ms,
            most=1.1,
        ),
        Row(
            "the same without the job's start and its final",
            f"{search_ms['process']:.1f} ms each",
            search_ms["process"] / floor_ms,
        ),
        Row(
            "one-line kernel, default isolation, times Kernel Tuner's rate",
            f"{peer.version()}: {peer_ms:.1f} ms each",
            peer_ms / each_ms["process"],
        ),
        Row(
            "one-line kernel, reuse, times Kernel Tuner's rate",
            evidence["reuse"],
            peer_ms / each_ms["reuse"],
            least=4,
        ),
    ]
