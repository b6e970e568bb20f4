"""Every fenced example in the README and docs/ is run, here or by the test that is named here."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from support import scenes, tutorial
from support.jobs import faulty_job, scale_job, write_job
from support.manual import EXAMPLES, PAGES, anchors, prose
from support.programs import ISOTUNE, ROOT
from support.stand_in_driver import StandIn, needs_stand_in
from support.toolkit import needs_toolkit
from support.trials import Trials
from support.worker_link import Workplace
from support.workloads import write_tiles

DIAGRAMS = {
    "architecture.md#architecture",
    "architecture.md#the-daemons-layers",
    "architecture.md#the-pipeline",
    "checking.md#guards",
    "checking.md#comparing",
}

VIA = "cluster/test_cluster.py::test_a_machine_with_no_daemon_tunes_on_another"
QUOTED = "install/test_build_systems.py::test_the_manual_quotes_the_examples"
DROP_IN = "adapters/test_programs.py::test_a_library_is_tuned_once_and_again_when_it_changes"
ELSEWHERE = {
    "README.md#isotune": DROP_IN,
    "drop-in.md#triton-and-helion-programs": DROP_IN,
    "drop-in.md#recording-a-workload": (
        "adapters/test_recording.py::test_tuned_stored_and_fallen_back_calls_add_up"
    ),
    "drop-in.md#settings": "e2e/test_python_runner.py::test_the_manuals_settings",
    "README.md#isotune:4": (
        "install/test_packages.py::test_a_clone_without_a_toolkit_builds_installs_and_tunes"
    ),
    "README.md#installing:2": (
        "install/test_wheel.py::test_a_git_url_gives_the_gpu_back_end_without_a_toolkit"
    ),
    "README.md#isotune:5": "gpu/test_faults.py::test_the_demo_has_both_faults_and_a_speed_up",
    "builds.md#cmake": QUOTED,
    "builds.md#fetchcontent": (
        "install/test_build_systems.py::test_fetchcontent_builds_the_source_and_takes_the_tarball"
    ),
    "builds.md#make": QUOTED,
    "builds.md#meson": QUOTED,
    "clusters.md#tuning-from-a-machine-with-no-gpu": VIA,
    "clusters.md#tuning-from-a-machine-with-no-gpu:2": VIA,
    "clusters.md#a-slurm-job-array": "cluster/test_cluster.py::test_a_sweep_is_spread_over_nodes",
    "workloads.md#dispatch": "e2e/test_dispatch.py::test_the_manuals_examples",
    "workloads.md#in-c-and-c": "e2e/test_dispatch.py::test_the_manuals_examples",
    "workloads.md#in-python": "e2e/test_dispatch.py::test_the_manuals_examples",
    "kernels/README.md#the-shipped-kernels": (
        "gpu/test_shipped.py::test_kl_div_comes_near_the_copy_bandwidth"
    ),
    "kernels/README.md#matmul_bias-and-scaled_mm": "gpu/test_shipped.py::test_matrix_products",
    "protocol.md#socket-protocol": (
        "e2e/test_protocol.py::test_socat_tunes_and_runs_the_manual_s_example"
    ),
    "results.md#comparing": (
        "e2e/test_compare.py::test_problems_stand_side_by_side_as_the_manual_shows"
    ),
    "python.md#a-job-in-ten-lines": "gpu/test_python.py::test_the_manuals_example",
}
HERE = {name for name in EXAMPLES if name.startswith("tutorial.md#")}

SCALE_SOURCE = """\
__global__ void scale(float *out, const float *x, int n)
{
    int first = (blockIdx.x * BLOCK + threadIdx.x) * VEC;
    for (int i = first; i < first + VEC && i < n; i++)
        out[i] = 2 * x[i];
}
"""


def examples(**names):
    """Passes those blocks to a test, by argument name, and counts them as covered."""
    HERE.update(names.values())
    texts = tuple(EXAMPLES.get(name) for name in names.values())
    return pytest.mark.parametrize(list(names), [texts], ids=["example"])


def shell(cli, script, status=0, **variables):
    """Runs the script as a user would, free of the Make that may be running the tests."""
    env = {name: value for name, value in cli.environment.items() if not name.startswith("MAKE")}
    env |= {"PATH": f"{ISOTUNE.parent}:{os.environ['PATH']}", **variables}
    for name in ("CC", "CFLAGS", "MFLAGS"):
        env.pop(name, None)
    done = subprocess.run(
        ["sh", "-ec", script], cwd=cli.cwd, env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def members(value, place=""):
    """Each member's place and kind. What lies inside a config or a problem is the user's."""
    if isinstance(value, dict):
        if place.endswith((".config", ".problem", ".symbols")):
            return {(place, "object")}
        inner = [members(item, f"{place}.{name}") for name, item in value.items()]
        return {(place, "object")}.union(*inner)
    if isinstance(value, list):
        return {(place, "list")}.union(*(members(item, f"{place}[]") for item in value))
    return {(place, "float" if type(value) is int else type(value).__name__)}


def assert_members_are_real(example, *real):
    shown, rest = set(), example.replace("{...}", "{}").strip()
    while rest:
        value, end = json.JSONDecoder().raw_decode(rest)
        shown |= members(value)
        rest = rest[end:].lstrip()
    assert shown and shown - set().union(*map(members, real)) == set()


def test_every_example_is_covered():
    assert set(EXAMPLES) == DIAGRAMS | HERE | set(ELSEWHERE)
    for test in ELSEWHERE.values():
        file, name = test.split("::")
        assert f"\ndef {name}(" in (ROOT / "tests" / file).read_text()


def test_links_resolve_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken, "\n".join(broken)
    readme, *pages = PAGES
    paths = [page.relative_to(readme.parent) for page in pages]
    assert [path for path in paths if f"]({path}) |" not in prose(readme)] == []


def test_no_page_has_a_heading_twice():
    assert [page.name for page in PAGES if len(set(anchors(page))) < len(anchors(page))] == []


def test_the_pages_that_the_source_and_the_man_pages_name_exist():
    folders = "client common daemon examples kernels mk packaging scripts systemd tests worker"
    command = ["grep", "-rIhoE", r"(docs/|^\.IR? )[a-z-]+\.md(#[a-z0-9-]+)?", "--exclude-dir=build"]
    found = subprocess.check_output([*command, *folders.split()], cwd=ROOT, text=True)
    named = set(re.findall(r"([a-z-]+\.md)#?(.*)", found))
    known = {(page.name, anchor) for page in PAGES for anchor in ("", *anchors(page))}
    assert len(named) > 10 and named - known == set()


def test_the_options_targets_and_paths_that_are_named_exist(cli):
    text = "\n".join(page.read_text() for page in PAGES)
    commands = re.findall(r"^  ([a-z]+) ", cli.run("--help").stdout, re.M)
    for command in commands:
        offered = set(re.findall(r"--[\w-]+", cli.run(command, "--help").stdout))
        for words in re.findall(rf"(?:`|isotune ){command} ([^`&#\n]*)", text):
            unquoted = re.sub(r"'.*?'", "", words)
            assert set(re.findall(r"--[\w-]+", unquoted)) <= offered, f"{command} {words}"
    called = re.findall(r"`isotune\s([a-z]+)", text)
    called += re.findall(r"(?:^|&& )isotune ([a-z]+) ", "".join(EXAMPLES.values()), re.M)
    assert set(called) <= set(commands)

    makefiles = "".join(file.read_text() for file in [ROOT / "Makefile", *ROOT.glob("mk/*.mk")])
    targets = " ".join(re.findall(r"^\.PHONY:(.*)", makefiles, re.M)).split()
    assert set(re.findall(r"(?:`|^)make ([a-z][\w-]*)", text, re.M)) <= set(targets)

    folders = "client|common|daemon|examples|kernels|scripts|systemd|tests|worker"
    paths = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./*-]*[\w*]", text)
    assert paths and [path for path in paths if not list(ROOT.glob(path))] == []


def test_every_outcome_is_described():
    outcomes = re.findall(r'\] = "(\w+)"', (ROOT / "common/job/outcome.c").read_text())
    page = (ROOT / "docs/promises.md").read_text()
    assert outcomes and [name for name in outcomes if f"`{name}`" not in page] == []


def test_the_quoted_messages_are_in_the_source():
    files = [ROOT / "scripts/need"]
    for folder in ("client", "common", "daemon", "worker"):
        files += [*(ROOT / folder).rglob("*.c"), *(ROOT / folder).rglob("*.py")]
    literals = re.sub(r'"\s+f?"', "", "\n".join(file.read_text() for file in files))
    literals = literals.replace('\\"', '"')
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    messages = [text.strip() for cell in cells for _, text in re.findall(r"(`+)(.+?)\1", cell)]
    patterns = {text: re.escape(text).replace(r"\.\.\.", r"%[\w.]+") for text in messages}
    assert len(messages) > 30
    assert [text for text in messages if not re.search(patterns[text], literals)] == []


@examples(command="README.md#installing")
def test_the_readme_names_the_packages_that_the_build_needs(command):
    needs = re.search(r"^    build\)\n(.*?);;", (ROOT / "scripts/need").read_text(), re.M | re.S)
    named = set(command.partition(" -y ")[2].split()) - {"\\"}
    assert named == {"python3-venv", *re.findall(r" ([\w-]+):", needs[1])}


@needs_stand_in
@needs_toolkit
def test_the_tutorial(make_daemon, tmp_path):
    rules = [{"kernel": "ILi4E", "fault": 716}, {"kernel": "ILi2E", "block": 512, "ms": 0.005}]
    with StandIn(kernels=rules) as driver:
        env = make_daemon(env=driver.env).cli.environment
        env["PATH"] = f"{ISOTUNE.parent}:{env['PATH']}"
        # The reader's own program has no sanitizer, though the stand-in may.
        env["ASAN_OPTIONS"] = f"{env.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
        tutorial.follow(tmp_path, env, runs_kernels=False)
        for program in ("workstation/build/rows", "runner/ci/rows"):
            assert tutorial.built_with(tmp_path / program, env) == "VEC=2, THREADS=512"


@needs_stand_in
@examples(
    script="README.md#isotune:2",
    lines="README.md#isotune:3",
    source="tutorial.md#1-a-slow-kernel-that-faults",
    project="tutorial.md#5-build-with-the-winner:2",
)
def test_the_readme_s_ways_in(make_daemon, tmp_path, script, lines, source, project):
    assert set(lines.splitlines()) <= set(project.splitlines())
    (tmp_path / "rows.cu").write_text(source.replace("rows = 128", "rows = 2"))
    with StandIn(kernels=[{"kernel": "ILi2E", "block": 256, "ms": 0.005}]) as driver:
        shell(make_daemon(env=driver.env).cli, script)
    header = (tmp_path / "rows_tuned.h").read_text()
    assert "#define SCALE_ROWS_THREADS 256" in header and "#define SCALE_ROWS_VEC 2" in header


@needs_stand_in
@examples(
    whole="jobs.md#job-files",
    launches="jobs.md#launches",
    expressions="jobs.md#expressions",
)
def test_job_files_compile(cli, tmp_path, whole, launches, expressions):
    scale = json.loads(whole)
    split = json.loads(whole) | json.loads("{" + launches + "}")
    split["problem"]["TILES"] = 4
    split["parameters"]["SPLIT"] = [2, 1]
    split["arguments"].append({"name": "sums", "type": "f32", "count": "SPLIT", "role": "scratch"})
    for key in ("kernel", "grid", "block", "default"):
        del split[key]
    source = SCALE_SOURCE + "__global__ void partial(float *, const float *, int, float *) {}\n"
    source += "__global__ void reduce(float *, const float *) {}\n"
    for job, valid in ((scale, 17), (split, 34), (scale | json.loads(f"{{{expressions}}}"), 16)):
        path = write_job(tmp_path, job, source)
        assert cli.json("space", path)["valid"] == valid
        cli.run("check", path)


@examples(checker="checking.md#a-checker")
def test_the_checker_accepts_any_split(daemon, tmp_path, checker):
    source = """void scale(float *a, float *b, const float *x, int n)
    { for (int i = 0; i < n; i++) a[i] = x[i] * SHARE / 4, b[i] = SHARE > 2 ? 0 : x[i] - a[i]; }"""
    out, *inputs = scale_job()["arguments"]
    job = scale_job(
        arguments=[{**out, "name": "a"}, {**out, "name": "b"}, *inputs],
        parameters={"SHARE": [1, 2, 3]},
        default={"SHARE": 1},
        checker={"function": "check", "source": "check.c"},
    )
    answer = daemon.cli.json("tune", write_job(tmp_path, job, source, {"check.c": checker}))
    assert answer["counts"] == {"ok": 2, "wrong_result": 1}


@examples(message="jobs.md#errors-in-an-expression")
def test_an_expression_s_error_reads_as_shown(cli, tmp_path, message):
    job = scale_job(parameters={"BLOCK": [1]}, constraints=["2 * BLOKC"], default=None)
    assert message.strip() in cli.run("space", write_job(tmp_path, job), status=2).stderr


@needs_stand_in
@examples(
    first="kernels/README.md#the-shipped-kernels",
    second="kernels/README.md#matmul_bias-and-scaled_mm",
)
def test_the_shipped_jobs_compile_as_they_are_called(cli, first, second):
    for script in (first, second):
        (words,) = re.findall(r"^isotune tune (.*)", script, re.M)
        cli.run("check", *shlex.split(words), cwd=ROOT)


@needs_stand_in
@examples(job="launchers.md#a-launcher")
def test_the_launcher_s_job_fits_its_prototype(cli, tmp_path, job):
    source = """
        template <int ITEMS> void run_twice(float *y, const float *x, int n, int threads) {}
        void open_blas() {}
        void blas_twice(float *y, const float *x, int n) {}"""
    assert "reference" in cli.run("check", write_job(tmp_path, json.loads(job), source)).stdout


@examples(
    rules="results.md#rules",
    repro="results.md#repros",
    finding="results.md#sanitizers",
    report="results.md#html",
)
def test_failures_are_explained_as_shown(daemon, tmp_path, rules, repro, finding, report):
    path = faulty_job(tmp_path).rename(tmp_path / "job.json")
    daemon.cli.run("tune", path)
    # The example of a group is whichever of its configs ended first.
    said, shown = (
        re.sub(r"for example: .*", "", text)
        for text in (daemon.cli.run("explain", path).stdout, rules)
    )
    assert shown in said
    assert "repro: out_of_bounds" in shell(daemon.cli, f"exec 2>&1\n{repro}", status=2)
    said = daemon.cli.run("explain", path, "--sanitize", "--config", "STAGES=2,TILE=8").stdout
    assert finding.replace("/home/me", str(tmp_path)) in said
    shell(daemon.cli, report)
    assert "out_of_bounds" in (tmp_path / "report.html").read_text()


@examples(script="clusters.md#merging-by-hand")
def test_shards_are_merged_by_hand(make_daemon, tmp_path, script):
    request = scenes.shell(range(6), name="scale")
    write_job(tmp_path, request["job"], files=request["files"])
    one, other = make_daemon(), make_daemon()
    for daemon, line in zip((one, other, one), script.splitlines(), strict=True):
        shell(daemon.cli, line)
    answer = one.cli.json("best", "scale.json")
    assert (scenes.winner(answer), answer["tried"]) == (0, 6)


@examples(
    keys="workloads.md#workloads-and-dispatch",
    summary="workloads.md#the-answer",
    csv="workloads.md#in-a-file",
    lines="workloads.md#in-a-file:2",
)
def test_a_workload_is_answered_as_shown(daemon, tmp_path, keys, summary, csv, lines):
    path = write_tiles(tmp_path, **json.loads(f"{{{keys}}}"))
    assert summary in daemon.cli.run("tune", path).stdout
    write_tiles(tmp_path, workload="shapes", max_configs=2)
    for text in (csv, lines):
        (tmp_path / "shapes").write_text(text)
        assert summary in daemon.cli.run("best", path).stdout


@examples(
    job="launchers.md#programs-as-candidates", program="launchers.md#programs-as-candidates:2"
)
def test_a_program_is_tuned(daemon, tmp_path, job, program):
    path = write_job(tmp_path, json.loads(job), files={"bench.py": program})
    assert daemon.cli.json("tune", path)["best"]["config"] == {"TILE": 16}


@needs_toolkit
@examples(job="launchers.md#the-two-steps")
def test_a_program_is_built(cli, tmp_path, job):
    files = {"bench.cu": "int main() { return TILE; }\n"}
    cli.run("check", write_job(tmp_path, json.loads(job), files=files))


@examples(
    job="python.md#a-job-in-ten-lines:2",
    program="python.md#a-job-in-ten-lines:3",
)
def test_a_python_program_tunes_its_kernel(daemon, tmp_path, job, program):
    preamble = "x, y = 1, 2\ndef add(x, y, BLOCK, num_warps):\n    print(BLOCK, num_warps)\n"
    # Only one config is right, so no timing can change the winner.
    source = "def make(config):\n    return lambda: config == {'BLOCK': 1024, 'num_warps': 4}\n"
    write_job(tmp_path, json.loads(job), source, files={"main.py": preamble + program})
    command = f"{shlex.quote(sys.executable)} main.py"
    assert shell(daemon.cli, command, PYTHONPATH=str(ROOT / "client/python")) == "1024 4\n"


@needs_stand_in
@examples(answer="protocol.md#answers", status="protocol.md#status", notice="protocol.md#progress")
def test_the_protocol_s_members_are_sent(make_daemon, answer, status, notice):
    first = scenes.cuda([1])
    second = scenes.cuda(range(1, 7), default={"ID": 1})
    rules = [{"grid": 3, "fault": 716}, {"sleep_ms": 20}]
    with StandIn(kernels=rules) as driver, (daemon := make_daemon(env=driver.env)).connect() as rpc:
        rpc.call("tune", **first)
        rpc.send("tune", **second, watch=True)
        statuses, notices = [], []
        while "method" in (message := rpc.receive()):
            notices.append(message)
            statuses.append(daemon.call("status"))
    assert_members_are_real(answer, message["result"])
    assert_members_are_real(notice, *notices)
    assert_members_are_real(status, *statuses)


@needs_stand_in
@examples(compiled="workers.md#compile", ran="workers.md#run")
def test_the_workers_members_are_sent(tmp_path, compiled, ran):
    taps = {"name": "taps", "type": "f32", "value": 1, "symbol": "filter", "pass": False}
    job = scenes.cuda([1, 2, 3], arguments=[scenes.OUT, taps])["job"]
    source = """__constant__ float filter;
        __global__ void __launch_bounds__(32) k(int *out) { static_assert(ID < 3, ""); }"""
    rules = [{"grid": 2, "writes": [{"argument": 0, "bytes": 4, "byte": 9}]}]
    with StandIn(kernels=rules, stranger_busy=True) as driver:
        trials = Trials(Workplace(tmp_path, job, {"k.cu": source}, env=driver.env))
        results = [trials.prepare({"ID": 1}), trials.run({"ID": 1}, mode="careful")]
        results.append(trials.run({"ID": 2}))
        driver.update(kernels=[{"writes": []}])
        results.append(trials.prepare({"ID": 1}))
        good, bad = trials.binary({"ID": 1}, "candidate"), trials.place.compile({"ID": 3})
        trials.close()
    assert_members_are_real(compiled, good, bad)
    assert_members_are_real(ran, *results)
