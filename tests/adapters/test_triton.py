"""isotune.autotune as a stand-in for triton.autotune."""

import collections
import inspect
import threading

import pytest
import torch
import triton
import triton.language as tl
from triton_samples import N, configs, doubled, outcomes, workspace_kernel

import isotune


def test_it_takes_all_of_tritons_arguments():
    ours = list(inspect.signature(isotune.autotune).parameters.values())
    theirs = inspect.signature(triton.autotune).parameters.values()
    assert [(each.name, each.default) for each in theirs] == [
        (each.name, each.default) for each in ours[: len(theirs)]
    ]


def test_failures_that_came_of_the_arguments_are_not_kept(device):
    @isotune.autotune(configs(BLOCK=[16, 32]), key=[])
    @triton.jit
    def far(out, offset, BLOCK: tl.constexpr):
        tl.store(out + offset, 1.0)

    out = torch.zeros(1, device=device)
    with pytest.raises(isotune.NoWorkingConfigError):
        far[(1,)](out, 1 << 44)
    far[(1,)](out, 0)
    assert out.item() == 1


def test_a_misaligned_tensor_is_tuned_apart(device, service):
    @isotune.autotune(configs(WARPS=[1, 2]), key=[])
    @triton.jit
    def aligned(out, WARPS: tl.constexpr):
        tl.store(out + tl.arange(0, 64), 1.0)

    whole = torch.zeros(N, device=device)
    for start in (0, 4, 1):
        aligned[(1,)](whole[start:])
    assert list(aligned.cache) == [("torch.float32",), ("torch.float32", ("out",))]
    assert len(service.call("list", name="aligned")["jobs"]) == 2


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"scratch": ["wrok"]}, "scratch: unknown name 'wrok'; there are: PARTS, out, work, x"),
        ({"scratch": "work"}, "scratch: must be a list"),
        ({"tolerance": 0.1}, "tolerance: must be a table"),
        ({"tolerance": {"out": {"atol": -1}}}, "tolerance.out.atol: must be a number from 0"),
    ],
)
def test_a_slip_in_a_declaration_is_refused_at_once(declared, message):
    with pytest.raises(isotune.BadJobError, match=f"^slip: {message}"):
        workspace_kernel("slip", **declared)


def test_pruning_heuristics_resets_and_hooks_work_as_tritons(device, tried):
    def first_three(given, named, **keywords):
        assert named["n"] == N and keywords["scale"] == 3
        return given[:3]

    def clear(arguments):
        arguments["seen"].zero_()

    listed = [triton.Config({"BLOCK": size}, pre_hook=clear) for size in (32, 64, 256, 512)]
    pruning = {"early_config_prune": first_three}

    @isotune.autotune(listed, key=["n"], prune_configs_by=pruning, reset_to_zero=["total"])
    @triton.heuristics({"STEPS": lambda arguments: arguments["n"] // arguments["BLOCK"]})
    @triton.jit
    def summed(total, seen, x, n, scale, BLOCK: tl.constexpr, STEPS: tl.constexpr):
        tl.static_assert(STEPS * BLOCK == 256)
        values = tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
        tl.atomic_add(total, scale * tl.sum(values))
        tl.atomic_add(seen, BLOCK)

    x, total = torch.rand(N, device=device), torch.ones(1, device=device)
    seen = torch.ones(1, dtype=torch.int32, device=device)
    unpicklable = threading.Lock()
    summed[lambda meta: unpicklable and (meta["STEPS"],)](total, seen, x, N, scale=3)
    assert outcomes(tried("summed"), "BLOCK") == {32: "ok", 64: "ok", 256: "ok"}
    torch.testing.assert_close(total[0], 3 * x.sum())
    assert seen.item() == N


def test_arguments_and_configs_may_hold_types_functions_and_tuples(device, tried):
    Pair = collections.namedtuple("Pair", "left right")

    @isotune.autotune(configs(KIND=[tl.float32, tl.float64]), key=[])
    @triton.jit
    def applied(out, pair, absent, FUNCTION: tl.constexpr, KIND: tl.constexpr):
        i = tl.arange(0, 64)
        tl.store(out + i, FUNCTION(tl.load(pair.left + i).to(KIND)) + tl.load(pair.right + i))

    out, left, right = torch.randn(3, 64, device=device)
    applied[(1,)](out, Pair(left, right), None, doubled)
    assert [each["outcome"] for each in tried("applied")] == ["ok", "ok"]
    torch.testing.assert_close(out, 2 * left + right)


def test_when_no_config_works_the_failures_are_grouped(device):
    @isotune.autotune(configs(BLOCK=[3, 5, 7]), key=[])
    @triton.jit
    def hopeless(out, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), 1.0)

    with pytest.raises(isotune.NoWorkingConfigError) as raised:
        hopeless[(1,)](torch.zeros(8, device=device))
    first, group, _ = str(raised.value).splitlines()
    assert first == "hopeless: no config works, of 3 tried:"
    assert group.startswith("  3 ") and "power of 2" in group


def test_one_interpreter_serves_every_kernel_and_a_restart_is_survived(device, service):
    def preloads():
        workers = service.call("status")["workers"]
        return [each["pid"] for each in workers if each["job"] == "preload"]

    arguments = torch.randn(3, 64, device=device)
    declared = {"scratch": ["work"], "tolerance": {"atol": 1}}
    workspace_kernel("first", **declared)[(1,)](*arguments)
    before = preloads()
    workspace_kernel("second", **declared)[(1,)](*arguments)
    assert preloads() == before and len(before) == 1
    service.restart()
    workspace_kernel("third", **declared)[(1,)](*arguments)
    assert service.call("best", name="third")["complete"]


@pytest.mark.gpu
def test_descriptors_get_their_shapes_from_a_configs_hook(tried):
    from triton.tools.tensor_descriptor import TensorDescriptor

    def shape(arguments):
        arguments["tiles"].block_shape = [arguments["ROWS"], 64]

    listed = [triton.Config({"ROWS": rows}, pre_hook=shape) for rows in (8, 32)]

    @isotune.autotune(listed, key=[])
    @triton.jit
    def tiled(tiles, ROWS: tl.constexpr):
        corner = [tl.program_id(0) * ROWS, 0]
        tiles.store(corner, tiles.load(corner) + 1)

    x = torch.zeros(4096, 64, device="cuda")
    tiles = TensorDescriptor.from_tensor(x, [1, 1])
    tiled[lambda meta: (4096 // meta["tiles"].block_shape[0],)](tiles)
    assert outcomes(tried("tiled"), "ROWS") == {8: "ok", 32: "ok"} and (x == 1).all()
