"""The run role on the host back end, with real faults."""

import os
import signal
import struct

import pytest
from tests.support.trials import Trials
from tests.support.worker_link import Workplace

N = 1000
HEAD = "#include <math.h>\n#include <stdint.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
OUT = {"name": "out", "type": "f32", "count": N, "role": "out"}
X = {"name": "x", "type": "f32", "count": N, "fill": {"expr": "i"}}
DOUBLE = f"for (int i = 0; i < {N}; i++) out[i] = 2 * x[i];"
GOOD, BAD = {"BAD": 0}, {"BAD": 1}


@pytest.fixture
def make(tmp_path):
    made = []

    def make(body, arguments=(OUT, X), signature="float *out, float *x", files=None, **members):
        head = HEAD + members.pop("head", "")
        job = {
            "name": "test",
            "language": "c",
            "source": "k.c",
            "kernel": "k",
            "parameters": {"BAD": [0, 1, 2]},
            "arguments": list(arguments),
            **members,
        }
        if "launches" in job:
            del job["kernel"]
        source = f"{head}\nvoid k({signature}) {{ {body} }}\n"
        made.append(
            Trials(Workplace(tmp_path / str(len(made)), job, {"k.c": source, **(files or {})}))
        )
        return made[-1]

    yield make
    for trials in made:
        trials.close()


def verdict(trials, config=BAD, **members):
    if not trials.prepared:
        assert trials.prepare(GOOD).get("outcome") == "ok", trials.prepared
    result = trials.run(config, **members)
    return result.get("outcome", result["type"]), result.get("detail")


def npy(descr, shape, data, fortran=False):
    text = f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text + data


def floats(values):
    return struct.pack(f"<{N}f", *values)


def test_a_good_config_is_checked_and_timed(make):
    trials = make(DOUBLE)
    assert trials.prepare(GOOD)["warnings"] == []
    with trials.start() as worker:
        result = trials.run_in(worker, BAD)
        assert result["outcome"] == "ok"
        assert 1 <= len(result["samples_ms"]) <= 5
        assert all(sample > 0 for sample in result["samples_ms"])
        assert "launch" in worker.phases
        worker.socket.close()
        assert worker.wait() == 0


def test_shared_memory_is_sealed(make):
    for descriptor in make(DOUBLE).prepare(GOOD)["descriptors"]:
        with pytest.raises(PermissionError):
            os.pwrite(descriptor, b"x", 0)


@pytest.mark.parametrize(
    ("slip", "detail"),
    [
        ("out[1000] = 1;", "write past the end of out, at out[1000]"),
        ("out[-1] = 1;", "write before the start of out, at out[-1]"),
        ("out[1001] *= 2;", "write past the end of out, at out[1001]"),
        ("out[1000] = x[1000];", "write past the end of out, at out[1000]"),
        ("out[100000] = 1;", "read or write past the end of out, at out[100000]"),
        ("out[-100000] = 1;", "read or write before the start of out, at out[-100000]"),
        ("x[17] = 1;", "write into the input x, at x[17]"),
        ("x[1000] = 1;", "write past the end of x, at x[1000]"),
        ("out[0] = x[5000];", "read or write past the end of x, at x[5000]"),
    ],
)
def test_an_overrun_names_the_buffer(make, slip, detail):
    outcome, text = verdict(make(f"{DOUBLE} if (BAD) {{ {slip} }}"))
    # Whether a near miss meets the canary or the unmapped range depends on the page size.
    assert (outcome, text.endswith(detail)) == ("out_of_bounds", True), text


@pytest.mark.parametrize(
    ("slip", "status"),
    [
        ("*(volatile int *)8 = 1;", -signal.SIGSEGV),
        ("kill(getpid(), 11);", -signal.SIGSEGV),
        ("abort();", -signal.SIGABRT),
        ("_exit(0);", 0),
    ],
)
def test_other_faults_end_the_process_in_the_launch_phase(make, slip, status):
    trials = make(f"{DOUBLE} if (BAD) {{ {slip} }}", head="#include <signal.h>\n")
    trials.prepare(GOOD)
    with trials.start() as worker:
        assert trials.run_in(worker, BAD)["status"] == status
        assert worker.phases[-1] == "launch"


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (
            "for (int i = 0; i < (BAD ? 500 : 1000); i++) out[i] = 2 * x[i];",
            "out[500] is nan, expected 1000 (not written); 500 of 1000 elements differ",
        ),
        (
            f"{DOUBLE} if (BAD) out[7] = NAN;",
            "out[7] is nan, expected 14; 1 of 1000 elements differ",
        ),
        (
            f"{DOUBLE} if (BAD) out[999] += 2.5f;",
            "out[999] is 2000.5, expected 1998; 1 of 1000 elements differ",
        ),
        (
            f"{DOUBLE} out[3] = BAD ? -INFINITY : INFINITY;",
            "out[3] is -inf, expected inf; 1 of 1000 elements differ",
        ),
        (
            f"{DOUBLE} out[4] = -1e30f; if (BAD) out[5] = 15;",
            "out[5] is 15, expected 10; 1 of 1000 elements differ",
        ),
        (
            "for (int i = BAD ? 0 : 1; i < 1000; i++) out[i] = x[i];",
            "out[0] is 0, expected nan (the reference does not write it); "
            "1 of 1000 elements differ",
        ),
    ],
)
def test_a_wrong_result_says_where(make, body, detail):
    outcome, said = verdict(make(body))
    assert (outcome, said.partition("; it would pass")[0]) == ("wrong_result", detail)


def test_integers_are_exact_whatever_the_rtol(make):
    out = {"name": "out", "type": "i64", "count": 3, "role": "out"}
    body = "out[0] = out[1] = -1; out[2] = INT64_MIN + BAD;"
    trials = make(body, [out], "int64_t *out", tolerance={"rtol": 0.5})
    assert verdict(trials)[1].startswith(f"out[2] is {1 - 2**63}, expected {-(2**63)};")


def test_the_tolerance_can_be_set(make):
    body = "for (int i = 0; i < 1000; i++) out[i] = x[i] * (1 + BAD * 1e-5f);"
    assert verdict(make(body))[0] == "ok"
    assert verdict(make(body, tolerance={"rtol": 0, "atol": 0}))[0] == "wrong_result"


def test_a_border_may_stay_untouched(make):
    trials = make("for (int i = 1; i < 999; i++) out[i] = x[i];")
    assert verdict(trials)[0] == "ok"
    assert trials.prepared["warnings"] == []


@pytest.mark.parametrize("fill", [0, 1.5, "normal", {"uniform": [1, 2]}, {"expr": "i % 7"}])
def test_every_launch_starts_from_the_same_data(make, fill):
    out = {**OUT, "role": "inout", "fill": fill, "offset": 3}
    trials = make("for (int i = 0; i < 1000; i++) out[i] = 2 * out[i] + x[i];", [out, X])
    assert verdict(trials, mode="careful")[0] == "ok"


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (f"static int runs; if (BAD && ++runs > 1) return; {DOUBLE}", "(not written)"),
        (f"static int runs; {DOUBLE} if (BAD && ++runs > 1) out[0] = 9;", "out[0] is 9"),
    ],
)
def test_a_config_that_turns_wrong_is_caught(make, body, detail):
    outcome, text = verdict(make(body))
    assert outcome == "wrong_result"
    assert text.startswith("after repeated launches: ")
    assert detail in text


def test_a_careful_round_checks_every_launch(make):
    trials = make(DOUBLE + "static int calls; out[5] += BAD && ++calls == 5;")
    outcome, detail = verdict(trials, mode="careful")
    assert outcome == "wrong_result" and detail.startswith("after repeated launches: out[5]")


def test_careful_rounds_share_the_codes_state_and_quick_ones_do_not(make):
    trials = make(f"static int runs; {DOUBLE} if (BAD && ++runs > 60) out[0] = 9;")
    trials.prepare(GOOD)
    with trials.start() as worker:
        quick = [trials.run_in(worker, BAD, keep=True)["outcome"] for _ in range(40)]
        assert set(quick) == {"ok"}
        for _ in range(30):
            result = trials.run_in(worker, BAD, mode="careful", keep=True)
            if result["outcome"] != "ok":
                break
        assert result["outcome"] == "wrong_result"


def test_a_reused_worker_runs_each_binary_and_leaks_nothing(make):
    scratch = {"name": "spare", "type": "f32", "count": "1000 * (BAD + 1)", "role": "scratch"}
    body = f"{DOUBLE} spare[1000 * BAD + 999] = 1; if (BAD == 2) out[0] = 9;"
    trials = make(body, [OUT, X, scratch], "float *out, float *x, float *spare")
    trials.prepare(GOOD)
    with trials.start() as worker:
        held = []
        for turn in range(20):
            assert trials.run_in(worker, {"BAD": turn % 2}, keep=True)["outcome"] == "ok"
            with open(f"/proc/{worker.process.pid}/maps") as maps:
                held.append(maps.read().count("memfd:"))
        assert held[1] == held[-1]
        assert trials.run_in(worker, {"BAD": 2}, keep=True)["outcome"] == "wrong_result"
        assert worker.wait() == 0


def test_scratch_that_cannot_fit_is_the_configs_fault(make):
    scratch = {"name": "spare", "type": "u8", "count": "2 ** (46 * BAD)", "role": "scratch"}
    arguments = [OUT, X, {**scratch, "pass": False}]
    trials = make(DOUBLE, arguments, parameters={"BAD": [0, 1]})
    assert verdict(trials)[0] == "out_of_memory"


def test_buffers_that_cannot_fit_are_the_jobs_fault(make):
    error = make(DOUBLE, [OUT, {**X, "count": 2**44}]).prepare(GOOD)
    assert (error["kind"], "the buffers take" in error["message"]) == ("job", True)


def test_a_slow_config_is_cut_short(make):
    trials = make(f"{DOUBLE} usleep(BAD == 2 ? 80000 : 1000);")
    trials.prepare(GOOD)
    assert len(trials.run(BAD, best_ms=0.1)["samples_ms"]) <= 2
    assert len(trials.run({"BAD": 2}, best_ms=0.1)["samples_ms"]) == 1


@pytest.mark.parametrize(
    ("body", "out", "warning"),
    [
        ("", OUT, "leaves out untouched"),
        ("", {**OUT, "role": "inout"}, "leaves out untouched"),
        ("for (int i = 0; i < 1000; i++) out[i] = 0;", OUT, "out is all zero"),
        (f"{DOUBLE} out[1] = NAN;", OUT, "holds NaN in 1 of 1000"),
    ],
)
def test_a_weak_reference_gives_a_warning(make, body, out, warning):
    trials = make(body, [out, X])
    assert verdict(trials)[0] == "ok"
    [text] = trials.prepared["warnings"]
    assert warning in text


def test_the_reference_is_guarded_too(make):
    result = make(f"{DOUBLE} out[1000] = 1;").prepare(GOOD)
    assert (result["outcome"], result.get("fds", 0)) == ("out_of_bounds", 0)


def test_a_reference_kernel(make):
    files = {"r.c": f"void r(float *out, float *x) {{ {DOUBLE} }}"}
    reference = {"kernel": "r", "source": "r.c"}
    trials = make(f"{DOUBLE} out[0] += BAD;", files=files, reference=reference)
    assert trials.prepare(None, "reference")["outcome"] == "ok"
    assert [verdict(trials, config)[0] for config in (GOOD, BAD)] == ["ok", "wrong_result"]


def test_reference_files_and_input_files(make):
    files = {
        "x.bin": floats(range(N)),
        "out.npy": npy("<f4", (10, 100), floats(range(0, 2 * N, 2))),
    }
    arguments = [OUT, {**X, "fill": {"file": "x.bin"}}]
    reference = {"files": {"out": "out.npy"}}
    trials = make(f"{DOUBLE} out[0] += BAD;", arguments, files=files, reference=reference)
    assert trials.prepare(None, None)["warnings"] == []
    assert [verdict(trials, config)[0] for config in (GOOD, BAD)] == ["ok", "wrong_result"]


def test_a_formula_as_the_reference(make):
    trials = make(DOUBLE + "out[7] += BAD;", reference={"files": {"out": {"expr": "2 * i"}}})
    trials.prepare(None, None)
    assert [verdict(trials, config)[0] for config in (GOOD, BAD)] == ["ok", "wrong_result"]


def test_without_a_reference_only_the_guards_count(make):
    trials = make("if (BAD) out[1000] = 1;", reference="none")
    assert trials.prepare(None, None)["warnings"] == []
    assert [verdict(trials, config)[0] for config in (GOOD, BAD)] == ["ok", "out_of_bounds"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.npy", npy("<f8", (N,), bytes(8 * N)), "dtype '<f8', but f32 needs '<f4'"),
        ("x.npy", npy(">f4", (N,), bytes(4 * N)), "big-endian"),
        ("x.npy", npy("<f4", (10, 100), bytes(4 * N), fortran=True), "Fortran order"),
        ("x.npy", npy("<f4", (999,), bytes(4 * 999)), "999 elements, but the count is 1000"),
        ("x.npy", npy("<f4", (N,), bytes(100)), "holds 100 bytes"),
        ("x.npy", bytes(4 * N), "not a .npy file"),
        ("x.bin", bytes(4 * N + 1), "holds 4001 bytes"),
    ],
    ids=range(7),
)
def test_a_bad_data_file_is_the_jobs_error(make, name, content, cause):
    error = make(DOUBLE, [OUT, {**X, "fill": {"file": name}}], files={name: content}).prepare(GOOD)
    assert error["kind"] == "job"
    assert f"{name}, for argument x" in error["message"]
    assert cause in error["message"]


def test_offsets_structs_and_several_launches(make):
    fields = [
        {"name": "tag", "type": "i8", "value": 7},
        {"name": "data", "buffer": "x"},
        {"name": "factor", "type": "f64", "value": 0.5},
    ]
    arguments = [
        OUT,
        {**X, "offset": 1},
        {"name": "spare", "type": "f32", "count": N, "role": "scratch"},
        {"name": "p", "type": "struct", "fields": fields},
    ]
    head = """struct p { int8_t tag; float *data; double factor; };
        void first(float *spare, struct p p) {
            if (p.tag != 7 || (uintptr_t)p.data % 256 != 4) abort();
            for (int i = 0; i < 1000; i++) spare[i] = p.data[i] * p.factor;
        }"""
    launches = [
        {"kernel": "first", "args": ["spare", "p"], "when": "BAD == 0"},
        {"kernel": "k", "args": ["out", "spare"]},
    ]
    files = {"out.bin": floats(range(N))}
    reference = {"files": {"out": "out.bin"}}
    trials = make(DOUBLE, arguments, head=head, launches=launches, files=files, reference=reference)
    trials.prepare(None, None)
    assert [verdict(trials, config)[0] for config in (GOOD, BAD)] == ["ok", "wrong_result"]


@pytest.mark.parametrize("linkage", ["", "static", '__attribute__((visibility("hidden")))'])
def test_a_symbol_gets_its_copy(make, linkage):
    arguments = [OUT, {**X, "pass": False, "symbol": "x"}]
    files = {"out.bin": floats(range(0, 2 * N, 2))}
    members = {"files": files, "head": f"{linkage} float x[{N}];"}
    trials = make(
        DOUBLE, arguments, "float *out", reference={"files": {"out": "out.bin"}}, **members
    )
    trials.prepare(None, None)
    assert verdict(trials)[0] == "ok"


def test_threads_outlive_their_code_and_their_overruns_are_named(make):
    body = f"""
        #pragma omp parallel for num_threads(2)
        for (int i = 0; i < {N}; i++) out[i + (BAD == 2 && i == {N - 1}) * 100000] = x[i];
    """
    trials = make(body, options=["-fopenmp"])
    trials.prepare(GOOD)
    with trials.start() as worker:
        outcomes = [trials.run_in(worker, {"BAD": bad}, keep=True) for bad in (0, 1, 0, 2)]
    assert [result.get("outcome") for result in outcomes] == ["ok", "ok", "ok", "out_of_bounds"]
