"""One forward and backward pass of a layer of flash-linear-attention, which must be installed."""

import json
import sys
import time

import torch
from fla.layers import GatedLinearAttention

torch.manual_seed(0)
layer = GatedLinearAttention(hidden_size=1024, num_heads=4).to("cuda", torch.bfloat16)
x = torch.randn(4, 2048, 1024, device="cuda", dtype=torch.bfloat16, requires_grad=True)
gradient = torch.randn_like(x)


def step():
    x.grad = None
    y = layer(x)[0]
    y.backward(gradient)
    torch.cuda.synchronize()
    return y.detach(), x.grad


began = time.monotonic()
outputs = step()
measured = {"tuning_s": time.monotonic() - began, "tuned_at": time.time()}
times = []
for _ in range(20):
    began = time.monotonic()
    step()
    times.append((time.monotonic() - began) * 1e3)
# A sample of each output, for comparing the two tuners.
sample = [each.flatten()[::4099].float().tolist() for each in outputs]
json.dump({**measured, "winner_ms": min(times), "outputs": sample}, sys.stdout)
