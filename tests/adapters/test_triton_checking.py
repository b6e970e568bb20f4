"""Which configs isotune.autotune refuses, and which it must not."""

import enum

import pytest
import torch
import triton
import triton.language as tl
from triton_samples import N, configs, doubled, outcomes, workspace_kernel

import isotune


def test_a_config_that_skips_work_loses_though_the_output_is_right_already(device, tried):
    @isotune.autotune(configs(SHARE=[256, 255, 0, 512]), key=["n"])
    @triton.jit
    def skipping(out, x, n, SHARE: tl.constexpr):
        i = tl.arange(0, 256)
        tl.store(out + i, doubled(tl.load(x + i)), i < SHARE)

    x = torch.randn(N, device=device)
    out = 2 * x
    with pytest.warns(isotune.TuningWarning, match="2 of 4 configs were refused"):
        skipping[(1,)](out, x, N)
    assert outcomes(tried("skipping"), "SHARE") == {
        **{256: "ok", 512: "ok"},
        **{255: "wrong_result", 0: "wrong_result"},
    }
    assert skipping.best_config.kwargs["SHARE"] in (256, 512)
    assert skipping.cache == {(N, "torch.float32", "torch.float32"): skipping.best_config}
    timings = {each.kwargs["SHARE"]: ms[0] for each, ms in skipping.configs_timings.items()}
    assert timings[0] == float("inf") > timings[256] > 0


def test_a_copy_onto_equal_values_is_checked(device, tried):
    @isotune.autotune(configs(SHARE=[64, 63, 128]), key=[])
    @triton.jit
    def copying(out, x, SHARE: tl.constexpr):
        i = tl.arange(0, 64)
        tl.store(out + i, tl.load(x + i), i < SHARE)

    x = torch.randn(64, device=device)
    copying[(1,)](x.clone(), x)
    assert outcomes(tried("copying"), "SHARE") == {64: "ok", 63: "wrong_result", 128: "ok"}


def test_in_place_updates_are_checked_and_reach_the_caller_once(device, tried):
    @isotune.autotune(configs(FLOOR=[0.0, -0.25]), key=[])
    @triton.jit
    def rectify(x, calls, FLOOR: tl.constexpr):
        i = tl.arange(0, 256)
        tl.store(x + i, tl.maximum(tl.load(x + i), FLOOR))
        tl.atomic_add(calls, 1)

    x, calls = torch.randn(N, device=device), torch.zeros(1, dtype=torch.int32, device=device)
    expected = x.relu()
    with pytest.warns(isotune.TuningWarning, match="leave in `x`"):
        rectify[(1,)](x, calls)
    assert outcomes(tried("rectify"), "FLOOR") == {0.0: "ok", -0.25: "wrong_result"}
    assert torch.equal(x, expected) and calls.item() == 1


def test_an_accumulator_is_not_mistaken_for_an_output_to_spoil(device, tried):
    @isotune.autotune(configs(STEP=[1000.0, 2000.0, 1001.0]), key=[], tolerance={"rtol": 0.01})
    @triton.jit
    def accumulate(total, STEP: tl.constexpr):
        tl.store(total, tl.load(total) + STEP)

    accumulate[(1,)](torch.zeros(1, device=device))
    assert outcomes(tried("accumulate"), "STEP") == {1000: "ok", 2000: "wrong_result", 1001: "ok"}


def test_a_config_may_rewrite_what_the_reference_leaves_as_it_was(device, tried):
    @isotune.autotune(configs(FILL=[None, 0.0, 1.0]), key=[])
    @triton.jit
    def half(out, FILL: tl.constexpr):
        tl.store(out + tl.arange(0, 32), 5.0)
        if FILL is not None:
            tl.store(out + tl.arange(32, 64), FILL)

    half[(1,)](torch.zeros(64, device=device))
    assert outcomes(tried("half"), "FILL") == {None: "ok", 0: "ok", 1: "wrong_result"}


def test_a_nan_that_the_reference_writes_must_be_written(device, tried):
    @isotune.autotune(configs(SHARE=[64, 63, 128]), key=[])
    @triton.jit
    def marking(out, x, SHARE: tl.constexpr):
        i = tl.arange(0, 64)
        tl.store(out + i, tl.load(x + i), i < SHARE)

    x = torch.randn(64, device=device)
    x[63] = float("nan")
    marking[(1,)](torch.zeros_like(x), x)
    assert outcomes(tried("marking"), "SHARE") == {64: "ok", 63: "wrong_result", 128: "ok"}


def test_a_config_may_skip_what_the_reference_copies_onto_itself(device, tried):
    @isotune.autotune(configs(SHARE=[64, 32]), key=[])
    @triton.jit
    def passing(out, SHARE: tl.constexpr):
        i = tl.arange(0, SHARE)
        tl.store(out + i, tl.where(i < 32, 5.0, tl.abs(tl.load(out + i))))

    passing[(1,)](torch.ones(64, device=device))
    assert outcomes(tried("passing"), "SHARE") == {64: "ok", 32: "ok"}


def test_strides_aliasing_and_neighbours_are_the_real_ones(device, tried):
    @isotune.autotune(configs(CASE=["strided", "dense", "spills", "writes_input", "same"]), key=[])
    @triton.jit
    def shifted(out, alias, x, stride, CASE: tl.constexpr):
        i = tl.arange(0, 64)
        tl.store(out + i, tl.load(x + i * (1 if CASE == "dense" else stride)))
        tl.debug_barrier()
        tl.store(out + i, 1 + tl.load((out if CASE == "same" else alias) + i))
        if CASE == "spills":
            tl.store(out + 64, 7.0)
        if CASE == "writes_input":
            tl.store(x + 1, 7.0)

    whole, x = torch.zeros(N, device=device), torch.randn(64, 3, device=device)[:, 1]
    shifted[(1,)](whole[64:128], whole[64:], x, x.stride(0))
    found = {each["config"]["CASE"]: each.get("detail", "ok") for each in tried("shifted")}
    assert found["strided"] == found["same"] == "ok"
    assert found["dense"].startswith("out[1] is ")
    assert found["spills"].startswith("alias[64] is 7, expected")
    assert found["writes_input"] == "x was written, and the reference leaves it alone"
    assert torch.equal(whole[64:128], x + 1) and not whole[128:].any()


def test_a_stored_winner_is_checked_at_other_shapes(device, service):
    @triton.jit
    def covering(out, x, n, stride, STEPS: tl.constexpr):
        for step in range(STEPS):
            i = step * 64 + tl.arange(0, 64)
            tl.store(out + i, tl.load(x + i * stride, i < n), i < n)
            tl.debug_barrier()

    def first_call(n, stride=1):
        tuner = isotune.autotune(configs(STEPS=[256, 1]), key=[])(covering)
        out, x = torch.zeros(n, device=device), torch.randn(n * stride, device=device)[::stride]
        tuner[(1,)](out, x, n, stride)
        assert torch.equal(out, x)
        return tuner.best_config.kwargs["STEPS"], len(service.call("list", name="covering")["jobs"])

    assert first_call(64) == first_call(50, stride=2) == (1, 1)
    with pytest.warns(isotune.TuningWarning, match="1 of 2 configs were refused"):
        assert first_call(500) == first_call(500) == (256, 2)


def test_an_integer_output_that_is_right_already_is_checked(device, tried):
    @isotune.autotune(configs(CASE=["writes", "skips", "again"]), key=[])
    @triton.jit
    def largest(where, x, MODE: tl.constexpr, CASE: tl.constexpr):
        if CASE != "skips" and MODE == "on":
            tl.store(where, tl.argmax(tl.load(x + tl.arange(0, 64)), 0))

    mode = enum.Enum("Mode", {"ON": "on"}, type=str).ON
    x = torch.randn(64, device=device)
    largest[(1,)](x.argmax().view(1), x, mode)
    expected = {"writes": "ok", "skips": "wrong_result", "again": "ok"}
    assert outcomes(tried("largest"), "CASE") == expected


def test_a_workspace_is_named_with_the_line_that_declares_it(device, tried):
    out, work, x = (torch.randn(64, device=device) for _ in range(3))
    with pytest.warns(isotune.TuningWarning) as caught:
        workspace_kernel("undeclared", tolerance={"out": {"atol": 0.1}})[(1,)](out, work, x)
    (message,) = (str(each.message) for each in caught if "refused" in str(each.message))
    assert "2 of 3 configs" in message and "`work`" in message and "(<undeclared>:1)" in message
    assert 'scratch = ["work"] under [tool.isotune.undeclared]' in message
    assert caught[0].filename == __file__

    workspace_kernel("declared", scratch=["work"], tolerance={"atol": 0.1})[(1,)](out, work, x)
    assert outcomes(tried("declared"), "PARTS") == {1: "ok", 2: "ok", 3: "ok"}
    with pytest.warns(isotune.TuningWarning, match="2 of 2 configs that ran contradict"):
        workspace_kernel("both_differ")[(1,)](out, work, x)


def test_a_post_hook_that_undoes_the_launch_hides_nothing(device, tried):
    saved = []

    def save(arguments, reset_only=False):
        if not reset_only:
            assert not saved
            saved.append(arguments["x"].clone())

    @isotune.autotune(
        configs(STEP=[1, 2, 1.0]),
        key=[],
        pre_hook=save,
        post_hook=lambda arguments, exception: arguments["x"].copy_(saved.pop()),
    )
    @triton.jit
    def stepped(x, STEP: tl.constexpr):
        tl.store(x, tl.load(x) + STEP)

    x = torch.zeros(1, device=device)
    stepped[(1,)](x)
    by_index = outcomes(tried("stepped"), "config_index")
    assert by_index == {0: "ok", 1: "wrong_result", 2: "ok"} and x.item() == 1


def test_a_kernel_that_cannot_be_checked_says_so(device):
    arguments = [torch.randn(64, device=device) for _ in range(3)]
    with pytest.warns(isotune.TuningWarning, match="no config is checked"):
        workspace_kernel("unchecked", scratch=["work", "out"])[(1,)](*arguments)


@pytest.mark.gpu
def test_equal_binaries_run_once_and_a_large_output_is_checked_to_its_end(tried):
    listed = [triton.Config({"LOST": 0}, num_stages=stages) for stages in (1, 2, 3)]

    @isotune.autotune([*listed, triton.Config({"LOST": 1})], key=[])
    @triton.jit
    def large(out, x, n, LOST: tl.constexpr):
        i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(out + i, tl.load(x + i), i < n - LOST)

    x = torch.randn(1 << 25, device="cuda")
    large[(1 << 15,)](x.clone(), x, len(x))
    candidates = tried("large")
    assert sum("same_as" in each for each in candidates) == 2
    (wrong,) = (each for each in candidates if each["config"]["LOST"])
    assert wrong["detail"].startswith(f"out[{len(x) - 1}] is nan")
