"""What users of isotune.autotune say is right, and the checks that need no word from them."""

import warnings

import pytest
import torch
import triton
import triton.language as tl
from triton_samples import configs, outcomes

import isotune
from isotune._dropin import report, settings
from isotune._dropin.session import session


@triton.jit
def quantise(steps, values, x, WAY: tl.constexpr):
    i = tl.arange(0, 64)
    step = i + (1 if WAY == "one_step" else 9 if WAY == "far" else 0)
    tl.store(steps + (63 - i if WAY == "reversed" else i), step.to(tl.int8))
    tl.store(values + i, tl.where(i == (5 if WAY == "one_flip" else -1), 9.0, tl.load(x + i)))


def is_a_permutation(got, expected, inputs):
    assert torch.equal(got["values"], inputs["x"]), "the values changed"
    return torch.equal(got["steps"].sort()[0], expected["steps"])


@pytest.mark.parametrize(
    ("declared", "passing"),
    [
        ({"tolerance": {"atol": 1}}, []),
        ({"tolerance": {"steps": {"atol": 1}, "mismatch": 0.02}}, ["one_step", "one_flip"]),
        ({"order": {"steps": "any"}}, ["reversed"]),
        ({"checker": is_a_permutation}, ["reversed"]),
    ],
)
def test_the_users_rules_decide(device, tried, declared, passing):
    ways = ["exact", "reversed", "one_step", "one_flip", "far"]
    steps, x = torch.zeros(64, dtype=torch.int8, device=device), torch.rand(64, device=device)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", isotune.TuningWarning)  # that many configs are refused
        isotune.autotune(configs(WAY=ways), key=[], **declared)(quantise)[(1,)](steps, x * 0, x)
    found = outcomes(tried("quantise"), "WAY")
    assert [way for way in ways if found[way] == "ok"] == ["exact", *passing]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"order": {"step": "any"}}, "order: unknown name 'step'"),
        ({"order": {"steps": "sorted"}}, 'order.steps: must be "same" or "any"'),
        ({"tolerance": {"mismatch": 1}}, "mismatch: is a share"),
        ({"deterministic": "yes"}, "deterministic: must be true or false"),
        ({"checker": "absent:check"}, "checker: cannot find absent:check"),
    ],
)
def test_a_slip_is_refused_at_once(declared, message):
    with pytest.raises(isotune.BadJobError, match=message):
        isotune.autotune(configs(WAY=["exact", "far"]), key=[], **declared)(quantise)


def test_the_project_file_asks_for_determinism_and_names_a_checker(python, tried):
    files = {
        "pyproject.toml": """
            [tool.isotune]
            deterministic = true
            [tool.isotune.jittery]
            checker = "checks:is_near"
        """,
        "checks.py": "def is_near(got, expected): return (got['out'] - expected['out']).max() < 1",
        "a.py": """
            import time, torch, triton, triton.language as tl
            def shake(arguments):
                arguments["out"].fill_(time.monotonic_ns() % 9973 / 9973 * arguments["NOISE"])
            listed = [triton.Config({"NOISE": n}, pre_hook=shake) for n in (0.0, 0.5)]
            @triton.autotune(listed, key=[])
            @triton.jit
            def jittery(out, x, NOISE: tl.constexpr):
                i = tl.arange(0, 4)
                tl.store(out + i, tl.load(out + i) + tl.load(x + i))
            jittery[(1,)](*(torch.rand(4, device="@DEVICE@") for _ in range(2)))
        """,
    }
    python("-m", "isotune", "a.py", files=files, ISOTUNE_STRICT="1")
    details = {each["config"]["NOISE"]: each.get("detail") for each in tried("jittery")}
    assert details[0] is None and details[0.5].startswith("out differs from call to call")


def test_the_project_file_sets_wait_and_timing_and_a_delay_is_told(
    device, service, capsys, monkeypatch, tmp_path
):
    @triton.jit
    def patient(out, N: tl.constexpr):
        tl.store(out + tl.arange(0, 4), 1.0)

    def resume_once_told(progress):
        show_progress(progress)
        if "waiting" in progress:
            show_progress(progress)
            service.call("resume")

    table = {"wait": 2.5, "timing": {"cache": "warm"}}
    monkeypatch.setattr(settings, "_read", lambda: (tmp_path / "pyproject.toml", table))
    show_progress = report.show_progress
    monkeypatch.setattr(report, "show_progress", resume_once_told)
    tuned = isotune.autotune([triton.Config({"N": n}) for n in (1, 2)], key=[])(patient)
    service.call("pause")
    try:
        tuned[(1,)](torch.zeros(4, device=device))
    finally:
        service.call("resume")
    assert capsys.readouterr().err.count("patient: waiting: an operator has paused") == 1
    spec = service.call("results", name="patient")["spec"]
    assert (spec["timeouts"]["wait_seconds"], spec["timing"]) == (2.5, {"cache": "warm"})


def test_a_first_config_that_is_outvoted_gives_way(device, service, capsys):
    @triton.jit
    def voted(out, x, SHARE: tl.constexpr):
        i = tl.arange(0, 64)
        tl.store(out + i, 2 * tl.load(x + i), i < SHARE)

    for is_first_run in (True, False):
        out, x = torch.zeros(64, device=device), torch.randn(64, device=device)
        tuner = isotune.autotune(configs(SHARE=[32, 64, 65, 66]), key=[])(voted)
        with pytest.warns(isotune.TuningWarning, match=r"\(SHARE=32.*\) is outvoted.* 3 configs"):
            tuner[(1,)](out, x)
        assert torch.equal(out, 2 * x)
        assert ("configs" in capsys.readouterr().err) == is_first_run
    assert len(service.call("list", name="voted")["jobs"]) == 2


def test_guards_and_other_values_show_what_the_first_call_hides(device, tried):
    @isotune.autotune(configs(CASE=["honest", "rounds", "spills", "same"]), key=[])
    @triton.jit
    def gathered(out, x, indices, CASE: tl.constexpr):
        i = tl.arange(0, 64)
        values = tl.load(x + tl.load(indices + i))
        if CASE == "rounds":
            values = (values * 4).to(tl.int32) / 4
        tl.store(out + i, values)
        if CASE == "spills":
            tl.store(out + 64, 1.0)

    x, indices = torch.arange(64, device=device) / 4, torch.randperm(64, device=device)
    gathered[(1,)](torch.zeros_like(x), x, indices)
    found = {each["config"]["CASE"]: each.get("detail", "ok") for each in tried("gathered")}
    assert found["honest"] == found["same"] == "ok" and "second set" in found["rounds"]
    assert found["spills"] == "write past the end of out, at out[64]"


def test_it_says_what_cannot_be_checked_well(device):
    @isotune.autotune(configs(SAME=[1, 2]), key=[])
    @triton.jit
    def sparse(out, count, SAME: tl.constexpr):
        tl.store(out, tl.load(count).to(tl.float32))

    with pytest.warns(isotune.TuningWarning) as caught:
        sparse[(1,)](torch.zeros(64, device=device), torch.ones(1, device=device).int())
    said = " ".join(str(each.message) for each in caught)
    assert (
        "writes only 1 of the 64 elements of out" in said
        and "second set of inputs was left" in said
    )


def test_other_values_leave_a_config_free_to_rewrite_what_was_there(device, tried):
    @isotune.autotune(configs(FILLS=[False, True]), key=[])
    @triton.jit
    def padded(out, x, FILLS: tl.constexpr):
        i = tl.arange(0, 64)
        tl.store(out + i, tl.load(x + i, i < 32, 0.0), (i < 32) | FILLS)

    padded[(1,)](torch.zeros(64, device=device), torch.randn(32, device=device))
    assert outcomes(tried("padded"), "FILLS") == {False: "ok", True: "ok"}


def test_a_winner_from_before_the_stricter_checks_is_tuned_again(device, monkeypatch):
    @triton.jit
    def earlier(out, x, SAME: tl.constexpr):
        tl.store(out, tl.load(x))

    def ask(method, *rest):
        methods.append(method)
        answer = real_ask(method, *rest)
        return {**answer, "predates_checks": True} if method == "best" else answer

    methods, real_ask = [], session.ask
    monkeypatch.setattr(session, "ask", ask)
    for _ in range(2):
        isotune.autotune(configs(SAME=[1, 2]), key=[])(earlier)[(1,)](
            *torch.rand(2, 4, device=device)
        )
    assert methods.count("tune") == 2


def test_a_kernel_that_adds_to_nan_is_refused(device, monkeypatch):
    @triton.jit
    def adding(out, x, SHARE: tl.constexpr):
        i = tl.arange(0, SHARE)
        tl.store(out + i, tl.load(out + i) + tl.load(x + i))

    def call(**options):
        tuner = isotune.autotune(configs(SHARE=[64, 32]), key=[], **options)(adding)
        tuner[(1,)](torch.full((64,), torch.nan, device=device), torch.rand(64, device=device))
        return tuner.best_config.kwargs

    monkeypatch.setenv("ISOTUNE_STRICT", "1")
    with pytest.raises(isotune.Error, match="out depends on the NaN that it held"):
        call()
    with pytest.warns(isotune.TuningWarning, match="1 of 2 configs were refused"):
        assert call(reset_to_zero=["out"]) == {"SHARE": 64}
