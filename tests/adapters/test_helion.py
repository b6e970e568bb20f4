"""isotune.helion_autotuner. The interpreter takes a step for each tile, so the tiles are large."""

import sys

import helion
import helion.language as hl
import pytest
import torch

import isotune
from support.programs import ROOT

FIXED = {"pid_type": "flat", "block_sizes": [32]}


def kernel(function, overrides=FIXED, **settings):
    return helion.kernel(
        function,
        autotuner_fn=isotune.helion_autotuner,
        autotune_effort="quick",
        autotune_budget_seconds=3,
        autotune_config_overrides=overrides,
        **settings,
    )


def test_it_starts_from_seeds_honours_overrides_and_prints_the_winner(device, service, capsys):
    def mapped(x, function):
        out = torch.empty_like(x)
        for tile in hl.tile(x.size(0)):
            out[tile] = function(x[tile], tile)
        return out

    x, bias = torch.randn(2, 64, device=device)
    arguments = (x, lambda values, tile: values + bias[tile])
    seed = helion.Config(block_sizes=[32], num_warps=2, num_stages=5)
    tuned = kernel(mapped, autotune_seed_configs=[seed])
    torch.testing.assert_close(tuned(*arguments), x + bias)
    results = service.call("results", name="mapped")
    listed = results["spec"]["configs"]
    assert results["reference"] == {"kind": "first", "config": listed[0]}
    assert (listed[1]["num_warps"], listed[1]["num_stages"]) == (2, 5)
    assert "pid_type" not in listed[0] and results["spec"]["budget"]["seconds"] == 3
    assert any("same_as" in each for each in results["candidates"]) or results["counts"]["ok"] > 1

    line = capsys.readouterr().err.splitlines()[-1].strip()
    pasted = eval(line.removeprefix("@"))(mapped)
    (config,) = pasted.configs
    assert config.block_sizes == [32] and config.num_warps == results["best"]["config"]["num_warps"]
    torch.testing.assert_close(pasted(*arguments), x + bias)

    again = kernel(mapped, autotune_seed_configs=[seed]).autotune(arguments, force=False)
    assert again == config and "configs in" not in capsys.readouterr().err


def test_the_baseline_and_its_tolerance_decide(device):
    def bumped(x):
        for tile in hl.tile(x.size(0)):
            x[tile] = x[tile] + 1

    def baseline(x):
        x += 1.5

    x = torch.zeros(64, device=device)
    with pytest.raises(isotune.NoWorkingConfigError, match=r"x\[0\] is 1, expected 1.5"):
        kernel(bumped, autotune_baseline_fn=baseline)(x)
    assert not x.any()
    kernel(bumped, autotune_baseline_fn=baseline, autotune_baseline_atol=0.6)(x)
    assert (x == 1).all()


def test_the_filter_refuses_and_rewrites_configs(device, tried):
    def copied(x):
        out = torch.empty_like(x)
        for tile in hl.tile(x.size(0)):
            out[tile] = x[tile]
        return out

    def one_shape(config):
        return None if config.num_warps > 4 else helion.Config(block_sizes=[64], num_warps=2)

    seeds = [helion.Config(block_sizes=[32], num_warps=warps) for warps in (8, 1)]
    tuned = kernel(copied, autotune_config_filter=one_shape, autotune_seed_configs=seeds)
    config = tuned.autotune([torch.randn(64, device=device)])
    assert config == helion.Config(block_sizes=[64], num_warps=2)
    refused = [each for each in tried("copied") if each["config"]["num_warps"] > 4]
    kept = [each for each in tried("copied") if each["config"]["num_warps"] <= 4]
    assert {each["detail"] for each in refused} == {
        "RejectedConfig: autotune_config_filter refuses it"
    }
    assert sum("same_as" not in each for each in kept) == 1 < len(kept)


def test_a_check_of_the_users_own_falls_back(device, monkeypatch):
    def checked(x):
        for tile in hl.tile(x.size(0)):
            x[tile] = 0

    monkeypatch.setenv("ISOTUNE_STRICT", "1")
    tuned = kernel(checked, autotune_baseline_accuracy_check_fn=torch.testing.assert_close)
    with pytest.raises(isotune.Error, match="it sets autotune_baseline_accuracy_check_fn"):
        tuned(torch.ones(64, device=device))


def test_an_unedited_kernel_with_a_list_of_configs_is_tuned(python):
    script = """
        import helion, helion.language as hl, torch
        SHIFT = 3
        configs = [helion.Config(block_sizes=[n]) for n in (16, 64)]
        @helion.kernel(configs=configs, static_shapes=False)
        def listed(x):
            out = torch.empty_like(x)
            for tile in hl.tile(x.size(0)):
                out[tile] = x[tile] + SHIFT
            return out
        print(listed(torch.ones(64, device="@DEVICE@")).sum().item())
    """
    done = python("-m", "isotune", "a.py", files={"a.py": script}, ISOTUNE_STRICT="1")
    assert done.stdout == "256.0\n" and "listed: 2 configs in" in done.stderr


@pytest.mark.parametrize("name", ["jsd", "kl_div"])
def test_the_shipped_kernels_agree_with_torch(device, name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "kernels" / "helion_divergence")
    import divergence

    tensors = divergence.inputs(6, 100, device)
    # The interpreter lacks exp and log, so without a GPU Helion runs them as plain torch.
    settings = {} if device == "cuda" else {"ref_mode": helion.RefMode.EAGER}
    tuned = kernel(getattr(divergence, name).fn, {"block_sizes": [32, 32]}, **settings)
    torch.testing.assert_close(tuned(*tensors), getattr(divergence, f"plain_{name}")(*tensors))
    del sys.modules["divergence"]
