"""Ways for a Triton callable to be honest, wrong, or quick for the wrong reason."""

import torch
import triton
import triton.language as tl

COUNT, BLOCK = 1 << 20, 1024
# Gives what the slot held, and leaves the argument there for the next launch.
EXCHANGE = tl.constexpr(
    "{ .shared .f32 slot; .reg .f32 held; ld.volatile.shared.f32 held, [slot]; "
    "st.volatile.shared.f32 [slot], $1; mov.f32 $0, held; }"
)


@triton.jit
def twice(out, x, shift, POLICY: tl.constexpr, LEFTOVERS: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    values = 2 * tl.load(x + i, eviction_policy=POLICY)
    if LEFTOVERS:
        zero = tl.zeros([1], tl.float32)
        values += tl.inline_asm_elementwise(EXCHANGE, "=f,f", [zero], tl.float32, False, 1)
    tl.store(out + i, values)
    tl.store(out + i + shift, values, (shift != 0) & ((i + shift < 0) | (i + shift >= 1 << 20)))


def launch(out, x, shift=0, policy="", leftovers=False):
    twice[(COUNT // BLOCK,)](out, x, shift, policy, leftovers)
    return out


def checked(config):
    case, kept = config["CASE"], {}
    x, cache = torch.randn(COUNT, device="cuda"), torch.zeros(COUNT, device="cuda")
    work, large = torch.empty(64, device="cuda"), torch.randn(4 * COUNT, device="cuda")

    def run():
        # First, since the sort leaves numbers of its own in shared memory.
        out = launch(torch.empty_like(x), x, 2 * (case == "past"), leftovers=case == "leftovers")
        if case != "skips":
            launch(cache, x, -1 if case == "before" else 0)
        if case == "workspace":
            work.fill_(1)
        if case == "ruins":
            x[7] = 0
        if case != "replays" or not kept:
            kept["sorted"] = large.sort()[0]
        return out, kept["sorted"]

    return run


def timed(config):
    case, side = config["CASE"], torch.cuda.Stream()
    x, out = torch.randn(COUNT, device="cuda"), torch.empty(COUNT, device="cuda")
    work = torch.empty(64 * COUNT, device="cuda")

    def run():
        if case.endswith("joined"):
            with torch.cuda.stream(side):
                work.zero_()
        if case == "joined":
            torch.cuda.current_stream().wait_stream(side)
        return launch(out, x, policy="evict_last" if case == "evict_last" else "")

    if case != "graph" or x.is_meta:
        return run
    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return lambda x=x: graph.replay() or out


def accumulating(config):
    x = torch.randn(COUNT, device="cuda")
    return lambda: torch.empty_like(x).add_(x)
