"""What a sweep's header, module and table choose, and that they agree with isotune itself."""

import itertools
import json
import os
import runpy
import shutil
import sys

import pytest

from support.headers import STRICT, compile_and_run
from support.jobs import scale_job, write_job
from support.manual import EXAMPLES
from support.programs import BUILD, ISOTUNE, ROOT
from support.projects import GENERATORS, run
from support.stand_in_driver import StandIn, needs_stand_in

FILES = ["--header", "tuned.h", "--module", "tuned.py", "--table", "tuned.json"]
DEFAULTS = ["--lock", "absent", "--fallback", "default"]

CUDA_SOURCE = 'extern "C" __global__ void k(float *out, float *spare, int n) {}\n'
CUDA_JOB = {
    "name": "k",
    "source": "k.cu",
    "problem": {"M": 64, "N": 8, "AREA": "ROWS * N", "ROWS": "M + 0", "MODE": "row-major"},
    "parameters": {"TILE": [1, 4, 16, 64], "SPLIT": "[s for s in [1, 2, 4] if s * s <= N]"},
    "defines": {"WIDE": "N > 100"},
    "constraints": ["M % TILE == 0", "AREA // (M - 7) != 0 and MODE in ['row-major']"],
    "launches": [
        {
            "kernel": "k",
            "grid": ["ceil_div(N, 3)", "M / TILE"],
            "block": ["32 * SPLIT"],
            "shared_bytes": "min(AREA, device.sm_count * 100)",
        },
        {"kernel": "k", "when": "SPLIT > 1 and M > 100", "grid": ["2 * N"], "block": [32]},
    ],
    "arguments": [
        {"name": "out", "type": "f32", "count": "AREA", "role": "out"},
        {"name": "spare", "type": "f32", "count": "(SPLIT - 1) * AREA", "role": "scratch"},
        {"name": "n", "type": "i32", "value": "N"},
    ],
    "default": {"TILE": 1, "SPLIT": 1},
}
CUDA_WINNERS = {(2, 4): (1, 2), (2, 21): (1, 1), (192, 4): (64, 1), (192, 21): (16, 4)}


def relock(folder, winners):
    """Rewrites the lock file with (problem, config, device changes), keeping its job hash."""
    lock = json.loads((folder / "lock").read_text())
    first = lock["entries"][0]
    lock["entries"] = [
        {**first, "problem": problem, "config": config, "device": {**first["device"], **device}}
        for problem, config, device in winners
    ]
    (folder / "lock").write_text(json.dumps(lock))


def module_in(folder):
    return runpy.run_path(str(folder / "tuned.py"))


def table_in(folder, name="tuned.json"):
    return json.loads((folder / name).read_text())


def c_plans(folder, points):
    """For each point, None or the entry's index and every number of its plan."""
    calls = ", ".join(f"{{{m}, {n}}}" for m, n in points)
    said = compile_and_run(
        folder,
        f"static const long long at[][2] = {{{calls}}};"
        f"for (int i = 0; i < {len(points)}; i++) {{"
        "const struct k_entry *entry = k_select(at[i][0], at[i][1]); struct k_entry_plan plan;"
        'if (!entry || !k_make_plan(entry, at[i][0], at[i][1], &plan)) { puts("null"); continue; }'
        'printf("[%d", entry->index);'
        "for (int k = 0; k < 2; k++) { const struct k_entry_launch *l = &plan.launch[k];"
        'printf(",%d,%u,%u,%u,%u", l->enabled, l->grid[0], l->grid[1], l->block[0],'
        "l->shared_bytes); }"
        'printf(",%lld]\\n", plan.scratch_bytes.spare); }',
    )
    return [json.loads(line) for line in said.splitlines()]


def flat(index, plan):
    launches = [
        [launch["enabled"], *launch["grid"][:2], launch["block"][0], launch["shared_bytes"]]
        for launch in plan["launches"]
    ]
    return [index, *itertools.chain(*launches), plan["scratch_bytes"]["spare"]]


@pytest.fixture
def cuda_sweep(make_daemon, cli, tmp_path):
    """The files of CUDA_JOB with CUDA_WINNERS."""
    write_job(tmp_path, CUDA_JOB, CUDA_SOURCE)
    with StandIn() as driver:
        make_daemon(env=driver.env).cli.run("tune", "k.json", "--candidates", 1, "--lock", "lock")
    winners = [
        (
            {"M": m, "N": n, "AREA": m * n, "ROWS": m, "MODE": "row-major"},
            {"TILE": tile, "SPLIT": split},
            {},
        )
        for (m, n), (tile, split) in CUDA_WINNERS.items()
    ]
    relock(tmp_path, winners)
    done = cli.run(
        "best", "k.json", "--lock", "lock", "--set", "M=2,192", "--set", "N=4,21", *FILES
    )
    assert done.stderr == ""


@needs_stand_in
def test_select_and_its_plan_agree_with_best_nearest(cuda_sweep, cli, tmp_path):
    ms, ns = [1, 2, 48, 64, 65, 192, 208, 4096, 65536 * 16], [3, 4, 15, 16, 21, 100]
    points = list(itertools.product(ms, ns))
    sets = ["--set", "M=" + ",".join(map(str, ms)), "--set", "N=" + ",".join(map(str, ns))]
    nearest = cli.json("best", "k.json", "--lock", "lock", "--nearest", *sets, "--table", "oracle")
    (oracle,) = table_in(tmp_path, "oracle")["models"]
    tuned = [answer.get("tuned_problem", answer["problem"]) for answer in nearest["sweep"]]
    wanted = [
        flat(list(CUDA_WINNERS).index((problem["M"], problem["N"])), entry)
        for problem, entry in zip(tuned, oracle["entries"], strict=True)
    ]
    assert {plan[0] for plan in wanted} == {0, 1, 2, 3}
    # A division by zero, a define that differs, a grid too tall, and no blocks at all.
    refused = [(7, 4), (64, 101), (65537, 4), (0, 4), (-64, 4), (2**62, 2**62)]
    wanted += [None] * len(refused)
    assert c_plans(tmp_path, points + refused) == wanted

    module = module_in(tmp_path)
    for (m, n), plan in zip(points + refused, wanted, strict=True):
        entry = module["select"](m, n)
        assert entry is module["select"](N=n, M=m)
        index = entry and module["MODELS"][0].entries.index(entry)
        assert (entry and flat(index, module["make_plan"](entry, m, N=n))) == plan
    assert module["make_plan"](module["select"](192, 4), 65, 4) is None
    with pytest.raises(TypeError, match=r"the arguments are \(M, N\)"):
        module["select"](1)


@needs_stand_in
def test_the_header_compiles_everywhere_and_lists_configs_for_templates(cuda_sweep, cli, tmp_path):
    (tmp_path / "unused.c").write_text('#include "tuned.h"\nint main(void) { return 0; }\n')
    (tmp_path / "used.cu").write_text(
        '#include "tuned.h"\ntemplate <int T> struct tile { enum { size = T }; };\n'
        "#define IS(i) static_assert(tile<k_configs[i].TILE>::size == K_CONFIG_##i##_TILE, #i);\n"
        'K_FOR_EACH_CONFIG(IS)\nstatic_assert(K_CONFIG_COUNT == 4, "");\n'
        "int main() { return k_select(64, 4)->config_index; }\n"
    )
    flags = [*STRICT, "-Wshadow", "-Wconversion", "-fsyntax-only"]
    for c, cxx in [("gcc", "g++"), ("clang", "clang++")]:
        if shutil.which(c) and shutil.which(cxx):
            run(c, "-std=c99", *flags, "unused.c", cwd=tmp_path)
            for standard, file in [(11, "used.cu"), (20, "used.cu"), (17, "unused.c")]:
                run(cxx, f"-std=c++{standard}", *flags, "-xc++", file, cwd=tmp_path)
    if shutil.which("nvcc"):
        run("nvcc", "-Werror", "all-warnings", "-ptx", "-x", "cu", "unused.c", cwd=tmp_path)
    source = f'#include "tuned.h"\nstatic_assert(K_CONFIG_2_TILE == 64, "");\n{CUDA_SOURCE}'
    cli.run("check", write_job(tmp_path, {**CUDA_JOB, "name": "user", "source": "u.cu"}, source))


def test_a_gpu_gets_its_model_by_name_then_by_capability_then_the_first(daemon, cli, tmp_path):
    write_job(tmp_path, scale_job(constraints=["WORK < 3 or N <= device.sm_count"]))
    daemon.cli.run("tune", "scale.json", "--candidates", 1, "--lock", "lock")
    facts = {"gpu": True, "sm_count": 100}
    models = {"A": (80, [1, 2]), 'B "*/é': (90, [2, 3]), "C": (90, [3, 3])}
    winners = [
        ({"N": n}, {"WORK": work}, {"name": name, "compute_capability": capability, **facts})
        for name, (capability, works) in models.items()
        for n, work in zip([8, 64], works, strict=True)
    ]
    relock(tmp_path, winners)
    command = ["best", "scale.json", "--lock", "lock", "--all-devices", "--set", "N=8,64", *FILES]
    cli.run(*command)
    asked = [("C", 80, 9), ("new", 90, 9), ("new", 90, 99), ("new", 90, 101), ("new", 70, 99)]
    works = [3, 2, 3, 2, 2]
    said = compile_and_run(
        tmp_path,
        "".join(
            f'printf("%lld ", scale_select_on(scale_model_for("{name}", {cc}), {n})->config.WORK);'
            for name, cc, n in asked
        )
        + 'printf("%d %d %d %lld %d %s", SCALE_MODEL_COUNT, SCALE_CONFIG_COUNT, SCALE_COUNT,'
        "scale_select(9)->config.WORK, !scale_select_on(&scale_models[2], 101),"
        "scale_model_for(NULL, 90)->name);",
    )
    assert said == " ".join(map(str, works)) + ' 3 3 2 1 1 B "*/é'
    module = module_in(tmp_path)
    chosen = [module["model_for"](name, divmod(cc, 10)).select(n) for name, cc, n in asked]
    assert [entry["config"]["WORK"] for entry in chosen] == works
    table = table_in(tmp_path)
    assert (table["format"], table["version"], table["arguments"]) == ("isotune-table", 1, ["N"])
    assert table["configs"] == [{"WORK": 1}, {"WORK": 2}, {"WORK": 3}]
    assert [model["name"] for model in table["models"]] == list(models)
    assert [entry["config_index"] for entry in table["models"][1]["entries"]] == [1, 2]
    cli.run(*command, "--device", "C")
    assert module_in(tmp_path)["select"](9)["config"] == {"WORK": 3}


def test_what_cannot_be_translated_serves_only_where_it_was_tuned(cli, tmp_path):
    write_job(tmp_path, scale_job(constraints=["N < 10 or len(str(N)) < 3"]))
    done = cli.run("best", "scale.json", *DEFAULTS, "--set", "N=4,20", *FILES)
    assert done.stderr.count('cannot compute "N < 10 or len(str(N)) < 3"') == 1
    sizes, wanted = [4, 5, 9, 20, 21, 100], [4, 4, 20, 20, 0, 0]
    said = compile_and_run(
        tmp_path,
        "".join(
            f'printf("%lld ", scale_select({n}) ? scale_select({n})->problem.N : 0);' for n in sizes
        ),
    )
    select = module_in(tmp_path)["select"]
    found = [entry["problem"]["N"] if entry else 0 for entry in map(select, sizes)]
    assert list(map(int, said.split())) == found == wanted


def test_users_text_stays_text(cli, tmp_path):
    odd = "*/ \"'''\\ ??/ é\u2028\n$P @ %s"
    config = {"lambda": [[1, None], odd], "int": None, "int_": odd, "rate": 0.5}
    problems = [
        {"class": "'a*/'", "shape": [1, [2]], "self": 1.5},
        {"class": "'a*/'", "shape": None, "self": 8},
        {"class": "é", "shape": None, "self": 8},
    ]
    job = {
        "name": "odd",
        "source": "odd.py",
        "kernel": "f",
        "problem": problems[0],
        "workload": [{"problem": problem} for problem in problems],
        "configs": [config],
        "default": config,
        "constraints": ["self < 100 and (not shape or shape[0] == 1) and '*/' not in ['\"']"],
    }
    write_job(tmp_path, job, "def f(): pass\n")
    cli.run("best", "odd.json", *DEFAULTS, *FILES)
    module = module_in(tmp_path)
    assert module["CONFIGS"] == table_in(tmp_path)["configs"] == [config]
    assert module["ARGUMENTS"] == ("class", "self", "shape")
    select, entries = module["select"], module["MODELS"][0].entries
    assert select("a*/", 3, (1, (2,))) is select("a*/", 3, [1, [2]]) is entries[0]
    assert select(**{"class": "é", "self": 2.5, "shape": None}) is entries[2]
    assert select("é", 100, None) is select("b", 8, None) is None
    body = 'printf("%d %s", odd_select("é", 2.5, "null")->index, odd_configs[0].int__);'
    assert compile_and_run(tmp_path, body) == f"2 {odd}"


def test_one_problem_has_a_table_and_module_that_a_build_can_depend_on(cli, tmp_path):
    write_job(tmp_path)
    command = ["best", "scale.json", *DEFAULTS, "--module", "tuned.py", "--table", "tuned.json"]
    cli.run(*command, "--depfile", "d")
    assert "tuned.json:" in (tmp_path / "d").read_text()
    assert module_in(tmp_path)["select"]()["config"] == {"WORK": 2}
    for name in ("tuned.py", "tuned.json"):
        os.utime(tmp_path / name, (1, 1))
    cli.run(*command, "--stamp", "stamp")
    assert {(tmp_path / name).stat().st_mtime for name in ("tuned.py", "tuned.json")} == {1}
    for option, path in [("--table", "scale.json"), ("--module", "scale.c")]:
        done = cli.run("best", "scale.json", *DEFAULTS, option, path, status=2)
        assert "would overwrite" in done.stderr
    done = cli.run("best", "scale.json", "--table", "x", "--module", "x", status=2)
    assert "both name x" in done.stderr


@pytest.mark.parametrize("system", ["cmake-make", "make"])
def test_a_build_makes_the_table_and_module_and_restores_them(system, daemon, tmp_path):
    write_job(tmp_path, scale_job(workload=[{"problem": {"N": n}} for n in (8, 64)]))
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\nfind_package(isotune REQUIRED)\n"
        "isotune_add_kernel(k JOB scale.json LOCK lock ALL_DEVICES MAX_CONFIGS 1\n"
        "                   TABLE tuned.json MODULE tuned.py)\n"
    )
    (tmp_path / "Makefile").write_text(
        f"include {BUILD}/share/isotune/isotune.mk\nall: b/tuned.py\n"
        "ISOTUNE_LOCK := lock\nISOTUNE_ALL_DEVICES := 1\nISOTUNE_MAX_CONFIGS := 1\n"
        "ISOTUNE_TABLE := b/tuned.json\nISOTUNE_MODULE := b/tuned.py\n"
        "$(call isotune_kernel,b/k.h,scale.json)\n$(call isotune_kernel,b/other.h,scale.json)\n"
    )

    def build(mode):
        settings = {"env": daemon.cli.environment, "cwd": tmp_path}
        if system == "make":
            return run("make", f"ISOTUNE_MODE={mode}", **settings)
        variables = [f"-DCMAKE_PREFIX_PATH={BUILD}", f"-DISOTUNE_MODE={mode}"]
        run("cmake", "-B", "b", "-G", GENERATORS[system], *variables, **settings)
        return run("cmake", "--build", "b", "--verbose", **settings)

    said = build("tune")
    assert "--max-configs" in said and "--all-devices" not in said
    assert "--all-devices" in build("lock")
    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "b").rglob("*stamp")}
    build("lock")
    assert stamps and stamps == {path: path.stat().st_mtime_ns for path in stamps}
    (tmp_path / "b/tuned.py").unlink()
    build("lock")
    assert module_in(tmp_path / "b")["CONFIGS"] == table_in(tmp_path / "b")["configs"] != []


@needs_stand_in
def test_the_manuals_examples(make_daemon, cli, tmp_path):
    """Also builds the example project, with a workload that the stand-in fills quickly."""
    shutil.copytree(ROOT / "examples/dispatch", tmp_path, dirs_exist_ok=True)
    (tmp_path / "isotune.lock").unlink(missing_ok=True)
    job = json.loads((tmp_path / "matmul.json").read_text())
    job["workload"] = job["workload"][:2]
    job["problem"] |= {"N": 256, "K": 256}
    (tmp_path / "matmul.json").write_text(json.dumps(job))
    with StandIn() as driver:
        tuner = make_daemon(env=driver.env).cli
        tuner.run("tune", "matmul.json", "--candidates", 1, "--lock", "isotune.lock")
    env = {**cli.environment, "PATH": f"{ISOTUNE.parent}:{os.environ['PATH']}"}
    run("sh", "-ec", EXAMPLES["workloads.md#dispatch"], env=env, cwd=tmp_path)
    shutil.copy(tmp_path / "matmul_tuned.h", tmp_path / "tuned.h")
    said = compile_and_run(tmp_path, EXAMPLES["workloads.md#in-c-and-c"])
    assert said == "config 0, 5 blocks along y\n"
    said = run(sys.executable, "-S", "-c", EXAMPLES["workloads.md#in-python"], cwd=tmp_path)
    assert said == "64 [4, 5, 1]\n"

    (tmp_path / "matmul_tuned.h").unlink()
    env["ISOTUNE_SOCKET"] = str(tmp_path / "nobody")
    run("cmake", "-B", "b", "-DCMAKE_CUDA_ARCHITECTURES=90", env=env, cwd=tmp_path)
    assert "warning" not in run("cmake", "--build", "b", env=env, cwd=tmp_path)
    assert b".nv_fatbin" in (tmp_path / "b/dispatch").read_bytes()


def test_the_examples_lock_file_is_that_of_its_job(cli):
    example = ROOT / "examples/dispatch"
    query = ["--lock", example / "isotune.lock", "--all-devices"]
    for answer in cli.json("best", example / "matmul.json", *query)["devices"]:
        assert (answer["match"], len(answer["configs"])) == ("exact", 4)
