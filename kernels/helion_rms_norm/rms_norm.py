"""RMS normalisation in Helion, whose configs hold lists and nulls."""

import helion
import helion.language as hl
import torch

EPSILON = 1e-6


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    rows, columns = x.size()
    out = torch.empty_like(x)
    for row in hl.tile(rows):
        squares = hl.zeros([row], dtype=torch.float32)
        for column in hl.tile(columns):
            values = x[row, column].to(torch.float32)
            squares += (values * values).sum(-1)
        scale = torch.rsqrt(squares / columns + EPSILON)
        for column in hl.tile(columns):
            scaled = x[row, column].to(torch.float32) * scale[:, None] * weight[None, column]
            out[row, column] = scaled.to(out.dtype)
    return out


def inputs(problem):
    x = torch.randn(problem["ROWS"], problem["COLUMNS"], device="cuda", dtype=torch.float16)
    return x, torch.randn(problem["COLUMNS"], device="cuda", dtype=torch.float16)


def make(config, problem):
    x, weight = inputs(problem)
    kernel = helion.kernel(rms_norm, config=helion.Config(**config))
    return lambda: kernel(x, weight)


def reference(config, problem):
    x, weight = inputs(problem)
    return lambda: torch.nn.functional.rms_norm(x.float(), x.shape[1:], weight.float(), EPSILON)
