"""Jensen-Shannon and Kullback-Leibler divergence in Helion, from log-probabilities to a loss a row.

It is a plain Helion program: `python3 -m isotune divergence.py [ROWS VOCABULARY]` tunes both
kernels and checks them against torch.
"""

import math
import sys

import helion
import helion.language as hl
import torch


@helion.kernel
def jsd(log_p: torch.Tensor, log_q: torch.Tensor, weight: float = 0.5) -> torch.Tensor:
    """Of P and Q from their mixture, in which P has that weight."""
    rows, vocabulary = log_p.shape
    columns = hl.register_block_size(vocabulary)
    loss = torch.empty([rows], dtype=torch.float32, device=log_p.device)
    for row in hl.tile(rows):
        terms = hl.zeros([row, columns], dtype=torch.float32)
        for column in hl.tile(vocabulary, block_size=columns):
            left, right = log_p[row, column], log_q[row, column]
            p, q = weight * torch.exp(left), (1 - weight) * torch.exp(right)
            log_mixture = torch.log(p + q)
            inside = column.index[None, :] < vocabulary
            terms += torch.where(inside, p * (left - log_mixture) + q * (right - log_mixture), 0.0)
        loss[row] = terms.sum(1)
    return loss


@helion.kernel
def kl_div(log_p: torch.Tensor, log_q: torch.Tensor) -> torch.Tensor:
    """Of P from Q."""
    rows, vocabulary = log_p.shape
    loss = torch.empty([rows], dtype=torch.float32, device=log_p.device)
    for row in hl.tile(rows):
        total = hl.zeros([row], dtype=torch.float32)
        for column in hl.tile(vocabulary):
            left = log_p[row, column]
            total += (torch.exp(left) * (left - log_q[row, column])).sum(1)
        loss[row] = total
    return loss


def plain_kl_div(log_p: torch.Tensor, log_q: torch.Tensor) -> torch.Tensor:
    return (log_p.exp() * (log_p - log_q)).sum(1)


def plain_jsd(log_p: torch.Tensor, log_q: torch.Tensor) -> torch.Tensor:
    log_mixture = torch.logaddexp(log_p, log_q) - math.log(2)
    return 0.5 * (plain_kl_div(log_p, log_mixture) + plain_kl_div(log_q, log_mixture))


def inputs(rows: int = 2048, vocabulary: int = 32768, device: str = "cuda") -> list[torch.Tensor]:
    return [torch.randn(rows, vocabulary, device=device).log_softmax(1) for _ in range(2)]


def main() -> None:
    tensors = inputs(*map(int, sys.argv[1:]))
    for kernel, plain in ((jsd, plain_jsd), (kl_div, plain_kl_div)):
        torch.testing.assert_close(kernel(*tensors), plain(*tensors), rtol=1e-3, atol=1e-5)
        print(f"{kernel.name} agrees with torch")


if __name__ == "__main__":
    main()
