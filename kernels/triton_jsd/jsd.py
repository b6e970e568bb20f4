"""Jensen-Shannon divergence between two tensors of log-probabilities, one loss a row.

Two of the tuning choices fault on Hopper with Triton 3.6:
- A row is cut into SPLITS equal parts, and the kernel tells the compiler that each starts on a
  16-byte boundary. A third of 32,000 columns does not.
- Pipelined descriptor loads put their stages side by side in shared memory. A tile of under 128
  bytes leaves the second stage off the boundary that the copy engine needs.
"""

import math

import torch
import triton
import triton.language as tl

# Descriptors that are made on the device need a little memory for each program.
triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))


@triton.jit
def jsd_kernel(
    loss,
    log_p,
    log_q,
    rows,
    vocabulary,
    LOADS: tl.constexpr,
    SPLITS: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    num_stages: tl.constexpr,
):
    first_row = tl.program_id(0) * BLOCK_M
    row = first_row + tl.arange(0, BLOCK_M)
    part = tl.cdiv(vocabulary, SPLITS)
    begin = tl.program_id(1) * part
    end = tl.multiple_of(tl.minimum(begin + part, vocabulary), 4)
    if LOADS == "descriptor":
        p_tiles = tl.make_tensor_descriptor(
            log_p, [rows, vocabulary], [vocabulary, 1], [BLOCK_M, BLOCK_N]
        )
        q_tiles = tl.make_tensor_descriptor(
            log_q, [rows, vocabulary], [vocabulary, 1], [BLOCK_M, BLOCK_N]
        )
    total = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
    for first_column in tl.range(begin, end, BLOCK_N, num_stages=num_stages):
        column = tl.multiple_of(first_column + tl.arange(0, BLOCK_N), 4)
        inside = (row[:, None] < rows) & (column[None, :] < end)
        if LOADS == "descriptor":
            p = p_tiles.load([first_row, first_column])
            q = q_tiles.load([first_row, first_column])
        else:
            offset = row[:, None].to(tl.int64) * vocabulary + column[None, :]
            p = tl.load(log_p + offset, inside, other=0.0)
            q = tl.load(log_q + offset, inside, other=0.0)
        exp_p, exp_q = tl.exp(p), tl.exp(q)
        log_mean = tl.log(0.5 * (exp_p + exp_q))
        total += tl.where(inside, exp_p * (p - log_mean) + exp_q * (q - log_mean), 0.0)
    tl.atomic_add(loss + row, 0.5 * tl.sum(total, 1), row < rows, sem="relaxed")


def jsd(log_p, log_q, kernel=jsd_kernel, **config):
    rows, vocabulary = log_p.shape
    loss = torch.zeros(rows, device=log_p.device)

    def grid(chosen):
        return triton.cdiv(rows, chosen["BLOCK_M"]), chosen["SPLITS"]

    kernel[grid](loss, log_p, log_q, rows, vocabulary, **config)
    return loss


def inputs(problem):
    """Each row's probabilities add up to about 1."""
    shape = (problem["ROWS"], problem["VOCABULARY"])
    mean = -math.log(problem["VOCABULARY"]) - 0.5
    return [torch.empty(shape, device="cuda").normal_(mean) for _ in range(2)]


def make(config, problem):
    log_p, log_q = inputs(problem)
    return lambda: jsd(log_p, log_q, **config)


def reference(config, problem):
    log_p, log_q = inputs(problem)

    def run():
        log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
        return 0.5 * (log_p.exp() * (log_p - log_mean) + log_q.exp() * (log_q - log_mean)).sum(1)

    return run
