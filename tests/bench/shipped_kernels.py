"""Tunes the shipped kernels that fault: default and tuned time, and the cost of a blanket ban.

Where torch is installed, the matrix products are also compared with cuBLAS, timed the same way:
events, a flushed L2 and a median. An argument names a folder for an HTML report of each job.
"""

import importlib.util
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Row, Run, describe_speedup, timed_tune
from gpu.card import query
from gpu.tuning import SHIPPED, SMALL
from support.daemon import Daemon, cold_daemon

Config = dict[str, Any]

# What a tool that cannot survive the fault would have to leave out.
FAMILIES: dict[str, tuple[str, Callable[[Config], bool]]] = {
    "kl_div": ("VEC > 1", lambda config: config["VEC"] > 1),
    "jsd": ("VEC > 1", lambda config: config["VEC"] > 1),
    "matmul_bias": ("VEC == 8", lambda config: config["VEC"] == 8),
    "scaled_mm": ("VEC == 8", lambda config: config["VEC"] == 8),
    "tma_store": ("barrier_between", lambda config: config["LAYOUT"] == "barrier_between"),
    "tma_pipeline": ("STAGES > 1", lambda config: config["STAGES"] > 1),
}


def ban_cost(run: Run, is_banned: Callable[[Config], bool]) -> float:
    """By the search's own timings, which all configs have."""
    working = [each for each in run.candidates if each["outcome"] == "ok"]
    allowed = min(each["time_ms"] for each in working if not is_banned(each["config"]))
    return float(allowed / min(each["time_ms"] for each in working))


def cublas_ms(name: str, problem: dict[str, int]) -> float:
    import torch

    m, n, k = problem["M"], problem["N"], problem["K"]
    a, b = torch.randn(m, k, device="cuda"), torch.randn(n, k, device="cuda")
    if name == "matmul_bias":
        a, b, bias = a.half(), (0.02 * b).half(), torch.randn(n, device="cuda").half()
    else:
        # cuBLAS takes one scale a tensor; that is less work than our row and column scales.
        a, b = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn)
        one = torch.ones((), device="cuda")
    flush = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    samples = []
    for _ in range(100):
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        flush.zero_()
        torch.cuda._sleep(400_000)  # so that both events and the product are queued in time
        start.record()
        if name == "matmul_bias":
            torch.nn.functional.linear(a, b, bias)
        else:
            torch._scaled_mm(a, b.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=True)
        stop.record()
        stop.synchronize()
        samples.append(start.elapsed_time(stop))
    return float(statistics.median(samples))


def copy_share(daemon: Daemon, run: Run) -> Row:
    problem, time_ms = run.answer["problem"], run.answer["best"]["time_ms"]
    read_bytes = 2 * 2 * problem["ROWS"] * problem["VOCABULARY"]
    copy = timed_tune(daemon, SMALL / "copy.json", "--set", f"COUNT={read_bytes // (2 * 16)}")
    copy_ms = copy.answer["best"]["time_ms"]
    rates = [f"{read_bytes / ms / 1e9:.2f} TB/s" for ms in (time_ms, copy_ms)]
    evidence = " against ".join(rates)
    return Row("kl_div, share of the copy bandwidth", evidence, copy_ms / time_ms, least=0.85)


def describe(name: str, run: Run) -> Row:
    row, (family, is_banned) = describe_speedup(name, run), FAMILIES[name]
    row.evidence += f"; a ban on {family} costs {ban_cost(run, is_banned):.3f} times"
    return row


def main() -> int:
    print(" ".join(query("name")) or "skipped: no GPU")
    if not query("name"):
        return 0
    runs, rows = {}, []
    with cold_daemon() as daemon:
        for name in FAMILIES:
            runs[name] = run = timed_tune(daemon, SHIPPED / name / "job.json", "--seed", 1)
            print(describe(name, run), flush=True)
            for folder in map(Path, sys.argv[1:]):
                page = folder.resolve() / f"{name}.html"
                daemon.cli.run("results", run.answer["job"], "--format", "html", "-o", page)
        rows.append(copy_share(daemon, runs["kl_div"]))
    for name in ("matmul_bias", "scaled_mm") if importlib.util.find_spec("torch") else ():
        answer = runs[name].answer
        theirs = cublas_ms(name, answer["problem"])
        evidence = f"cuBLAS {1000 * theirs:.1f} us"
        rows.append(Row(f"{name}, share of cuBLAS", evidence, theirs / answer["best"]["time_ms"]))
    print(*rows, sep="\n")
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
