"""isotune.autotune, in this process."""

import collections
import dataclasses
import enum
import inspect
import linecache
import os
import threading

import pytest
import torch
import triton
import triton.language as tl

import isotune

N = 256
FACTOR = tl.constexpr(2.0)


def configs(**values):
    ((name, choices),) = values.items()
    return [triton.Config({name: choice}) for choice in choices]


def outcomes(candidates, name):
    return {each["config"][name]: each["outcome"] for each in candidates}


def quick_bench(call, quantiles):
    call()
    return [1.0, 1.0, 1.0]


@triton.jit
def doubled(values):
    return values * FACTOR


def test_it_takes_all_of_tritons_arguments():
    ours = list(inspect.signature(isotune.autotune).parameters.values())
    theirs = inspect.signature(triton.autotune).parameters.values()
    assert [(each.name, each.default) for each in theirs] == [
        (each.name, each.default) for each in ours[: len(theirs)]
    ]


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


@pytest.mark.parametrize("cause", ["a hook fails", "writes to an argument", "overlap"])
def test_what_would_go_otherwise_in_a_worker_falls_back(device, cause):
    caller = os.getpid()
    whole = torch.randn(192, device=device)
    out, work, x = whole[:64], whole[64:128], whole[128:]
    hook = (lambda *_, **__: 1 / (os.getpid() == caller)) if "hook" in cause else None
    grid = (lambda _: (len(work.zero_()[:1]),)) if "writes" in cause else (1,)
    x = torch.from_dlpack(x) if cause == "overlap" else x
    with pytest.warns(isotune.TuningWarning, match=cause):
        workspace_kernel("otherwise", pre_hook=hook, do_bench=quick_bench)[grid](out, work, x)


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


def workspace_kernel(name, **declared):
    source = f"""def {name}(out, work, x, PARTS: tl.constexpr):
    i = tl.arange(0, 64)
    tl.store(work + i, PARTS + tl.load(x + i))
    tl.store(out + i, tl.load(x + i) + PARTS * 1e-2)
"""
    linecache.cache[f"<{name}>"] = (0, None, source.splitlines(keepends=True), f"<{name}>")
    exec(compile(source, f"<{name}>", "exec"), globals())
    return isotune.autotune(configs(PARTS=[1, 2, 3]), key=[], **declared)(
        triton.jit(globals()[name])
    )


def test_a_workspace_is_named_with_the_line_that_declares_it(device, tried):
    out, work, x = (torch.randn(64, device=device) for _ in range(3))
    with pytest.warns(isotune.TuningWarning) as caught:
        workspace_kernel("undeclared", tolerance={"out": {"atol": 0.1}})[(1,)](out, work, x)
    (message,) = (str(each.message) for each in caught)
    assert "2 of 3 configs" in message and "`work`" in message and "(<undeclared>:1)" in message
    assert 'scratch = ["work"] under [tool.isotune.undeclared]' in message
    assert caught[0].filename == __file__

    workspace_kernel("declared", scratch=["work"], tolerance={"atol": 0.1})[(1,)](out, work, x)
    assert outcomes(tried("declared"), "PARTS") == {1: "ok", 2: "ok", 3: "ok"}
    with pytest.warns(isotune.TuningWarning, match="2 of 2 configs that ran contradict"):
        workspace_kernel("both_differ")[(1,)](out, work, x)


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


def test_what_cannot_be_copied_falls_back_with_one_warning(device, monkeypatch):
    lock = threading.Lock()

    @isotune.autotune(
        configs(BLOCK=[16, 32]), key=["n"], pre_hook=lambda *_, **__: lock, do_bench=quick_bench
    )
    @triton.jit
    def locked(out, n, BLOCK: tl.constexpr):
        tl.store(out, n)

    out = torch.zeros(1, device=device)
    with pytest.warns(isotune.TuningWarning) as caught:
        for n in (5, 6, 6):
            locked[(1,)](out, n)
    (message,) = (str(each.message) for each in caught)
    assert "locked: left to its own tuner" in message and "'_thread.lock'" in message
    assert out.item() == 6 and len(locked.cache) == 2
    monkeypatch.setenv("ISOTUNE_STRICT", "1")
    with pytest.raises(isotune.Error, match="strict: the kernel cannot be copied"):
        locked[(1,)](out, 7)


def test_a_local_class_with_methods_falls_back(device):
    @dataclasses.dataclass
    class Hooks:
        def before(self, *_, **__):
            pass

    kernel = workspace_kernel("methods", pre_hook=Hooks().before, do_bench=quick_bench)
    with pytest.warns(isotune.TuningWarning, match="Hooks is not in an importable module"):
        kernel[(1,)](*torch.randn(3, 64, device=device))


def test_a_kernel_that_cannot_be_checked_says_so(device):
    arguments = [torch.randn(64, device=device) for _ in range(3)]
    with pytest.warns(isotune.TuningWarning, match="no config is checked"):
        workspace_kernel("unchecked", scratch=["work", "out"])[(1,)](*arguments)


def test_an_old_triton_falls_back(device, monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.1.0")
    kernel = workspace_kernel("old", do_bench=quick_bench)
    with pytest.warns(isotune.TuningWarning, match="Triton 3.1.0 is too old"):
        kernel[(1,)](*torch.randn(3, 64, device=device))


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


@pytest.mark.gpu
def test_a_table_of_pointers_falls_back():
    @isotune.autotune(configs(BLOCK=[16, 32]), key=[])
    @triton.jit
    def indirect(table, BLOCK: tl.constexpr):
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)

    out = torch.zeros(1, device="cuda")
    with pytest.warns(isotune.TuningWarning, match="table holds addresses"):
        indirect[(1,)](torch.tensor([out.data_ptr()], device="cuda"))
    assert out.item() == 1


@pytest.mark.gpu
def test_graph_capture_uses_the_store_or_falls_back():
    declared = {"scratch": ["work"], "tolerance": {"atol": 1}}
    out, work, x = (torch.randn(64, device="cuda") for _ in range(3))
    stored = workspace_kernel("stored", **declared)
    stored[(1,)](out, work, x)
    stored.cache.clear()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        stored[(1,)](out, work, x)
    out.zero_()
    graph.replay()
    assert out.all()
    fresh = workspace_kernel("fresh", do_bench=lambda *_, **__: [1.0], **declared)
    fresh.warmup(out, work, x, grid=(1,))
    with (
        pytest.warns(isotune.TuningWarning, match="graph"),
        torch.cuda.graph(torch.cuda.CUDAGraph()),
    ):
        fresh[(1,)](out, work, x)
