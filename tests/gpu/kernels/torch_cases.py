"""Ways for a torch callable to be right, wrong or too large. Half of the right output is zero."""

import torch

COUNT = 1 << 20


def make(config):
    case = config["CASE"]
    x = torch.randn(COUNT, device="cuda")
    x[COUNT // 2 :] = 0
    kept = torch.empty_like(x)

    def run():
        if case == "in_place":
            return x.mul_(2)
        if case == "waits":
            x[0].item()
        if case == "too_large":
            torch.empty(1 << 45, device="cuda")
        if case == "bad_index":
            x[torch.full((1,), COUNT, device="cuda")]
        out = kept if case.startswith("kept") else torch.empty_like(x)
        end = COUNT // 2 if case.endswith("half") else COUNT
        torch.mul(x[:end], 2, out=out[:end])
        return out

    return run
