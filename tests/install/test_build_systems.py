"""The CMake package, the Make fragment and Meson, driven through the example projects."""

import json
import re
import shutil

import pytest

from support.manual import EXAMPLES
from support.programs import BUILD, ROOT, private_environment
from support.projects import GENERATORS, SYSTEMS, Project, run
from support.toolkit import needs_toolkit

CHECKED_IN_LOCK = ROOT / "examples" / "saxpy" / "isotune.lock"
every_system = pytest.mark.parametrize("system", SYSTEMS)
with_meson = pytest.mark.parametrize("system", [*SYSTEMS, "meson"])


@pytest.fixture
def project(system, daemon, tmp_path):
    # Make cannot have spaces in its paths; CMake can.
    folder = tmp_path / ("example" if system == "make" else "an example é")
    return Project(system, folder, BUILD, daemon.cli.environment, USE_CUDA="OFF")


@pytest.fixture
def no_daemon(short_path):
    return {**private_environment(short_path), "ISOTUNE_SOCKET": str(short_path / "nobody")}


def stored_jobs(daemon):
    return daemon.cli.json("list")["jobs"]


@every_system
def test_only_a_real_change_tunes_or_compiles(project, daemon):
    (project.kernel / "formula.h").rename(project.kernel / "nested.h")
    (project.kernel / "formula.h").write_text('#include "nested.h"\n')
    project.build()
    winner = daemon.cli.json("best", "saxpy_host")["best"]["config"]
    assert f"ITEMS={winner['ITEMS']}: 0 of 4096 wrong" in project.run_program()

    stamps, objects = project.times("*stamp"), project.times("*.o")
    project.build()
    assert (project.times("*stamp"), project.times("*.o")) == (stamps, objects)

    project.edit("saxpy_host.json")
    project.build()
    assert project.times("*stamp") != stamps
    assert project.times("*.o") == objects

    # The compiler's own depfile rebuilds the kernel's object, which includes this header.
    project.edit("nested.h")
    stamps, header = project.times("*stamp"), project.times("saxpy_tuned.h")
    project.build()
    assert project.times("*stamp") != stamps
    assert project.times("saxpy_tuned.h") == header
    assert project.times("main*.o").items() <= objects.items()
    assert len(stored_jobs(daemon)) == 1

    project.edit("nested.h", "((a) * (x) + (y))", "((y) + (a) * (x))")
    assert "nested.h changed" in project.build()
    assert len(stored_jobs(daemon)) == 2

    project.edit("saxpy_host.json", '"N": 4096', '"N": 1000')
    project.build()
    assert "0 of 1000 wrong" in project.run_program()
    stamps = project.times("*stamp")
    project.build()
    assert project.times("*stamp") == stamps


@with_meson
def test_changed_options_and_lost_headers_are_noticed(project):
    project.build()
    project.variables["ISOTUNE_FLAGS"] = "--set N=512"
    project.build()
    assert "0 of 512 wrong" in project.run_program()

    project.header.unlink()
    project.build()
    assert project.macro("PROBLEM_N") == 512

    project.edit("saxpy_host.c", '#include "formula.h"', "#define FORMULA(a, x, y) (a * x + y)")
    (project.kernel / "formula.h").unlink()
    project.build()
    assert "0 of 512 wrong" in project.run_program()


@every_system
def test_identical_requests_share_one_job(system, project, daemon):
    job, copies = "../saxpy/saxpy_host.json", range(8)
    if system in GENERATORS:
        script = project.source / "CMakeLists.txt"
        lines = [f"isotune_add_kernel(k{i} JOB {job} HEADER saxpy_tuned.h)" for i in copies]
    else:
        script = project.source / "Makefile"
        lines = [f"$(call isotune_kernel,build/{i}/saxpy_tuned.h,{job})" for i in copies]
        lines += [f"build/saxpy: | build/{i}/saxpy_tuned.h" for i in copies]
    script.write_text(script.read_text() + "\n".join(lines) + "\n")
    project.build()

    headers = [path.read_text() for path in project.times("saxpy_tuned.h")]
    assert len(headers) == 9
    assert sum("#define SAXPY_HOST_ITEMS " in text for text in headers) == 8
    assert len({re.findall(r"ITEMS (\d+)", text)[0] for text in headers}) == 1
    (stored,) = stored_jobs(daemon)
    assert len(daemon.call("results", job=stored["job"])["candidates"]) == 3


@with_meson
def test_a_lock_file_needs_no_daemon(system, project, daemon, no_daemon, tmp_path):
    project.lock.unlink(missing_ok=True)
    project.build()
    (entry,) = json.loads(project.lock.read_text())["entries"]
    variables = {"ISOTUNE_MODE": "lock", "ISOTUNE_DEVICE": entry["device"]["name"]}
    runner = Project(system, tmp_path / "runner", BUILD, no_daemon, USE_CUDA="OFF", **variables)
    shutil.copy(project.lock, runner.lock)
    runner.build()
    assert runner.run_program() == project.run_program()

    runner.variables["ISOTUNE_DEVICE"] = "No Such GPU"
    assert "No Such GPU" in runner.build(fails=True)
    runner.variables.update(variables)
    runner.edit("formula.h", "((a) * (x) + (y))", "((y) + (a) * (x))")
    assert "isotune.lock" in runner.build(fails=True)
    runner.variables["ISOTUNE_FLAGS"] = "--fallback default"
    runner.build()
    assert "ITEMS=1: 0 of 4096 wrong" in runner.run_program()


@every_system
def test_best_mode_never_tunes(project, daemon):
    project.variables["ISOTUNE_MODE"] = "best"
    project.build(fails=True)
    assert stored_jobs(daemon) == []
    project.variables["ISOTUNE_MODE"] = "tuned"
    with pytest.raises(AssertionError, match="ISOTUNE_MODE must be tune, best or lock"):
        project.build()


@needs_toolkit
@with_meson
def test_the_cuda_example_builds_from_its_lock_file(system, no_daemon, tmp_path):
    """If the lock has gone stale, tests/gpu/test_build.py makes a new one."""
    entries = json.loads(CHECKED_IN_LOCK.read_text())["entries"]
    entry = next(each for each in entries if each["name"] == "saxpy")
    variables = {"ISOTUNE_MODE": "lock", "ISOTUNE_DEVICE": entry["device"]["name"]}
    runner = Project(system, tmp_path / "runner", BUILD, no_daemon, **variables)
    runner.build()
    assert {name: runner.macro(name) for name in entry["config"]} == entry["config"]
    assert b".nv_fatbin" in (runner.output / "saxpy").read_bytes()


@pytest.mark.parametrize("system", ["meson"])
def test_meson_tunes_and_compiles_only_after_a_real_change(project, daemon):
    project.build()
    objects = project.times("*.o")
    assert "no work to do" in project.build()
    project.edit("saxpy_host.json")
    assert "from the store" in project.build()
    assert "no work to do" in project.build()
    assert project.times("*.o") == objects
    project.edit("formula.h", "((a) * (x) + (y))", "((y) + (a) * (x))")
    assert "formula.h changed" in project.build()
    assert len(stored_jobs(daemon)) == 2


def fetching(system, folder, origin, env, **variables):
    """The CMake example, with the manual's lines for find_package, and no isotune to find."""
    project = Project(system, folder, folder / "nowhere", env, USE_CUDA="OFF", **variables)
    script = project.source / "CMakeLists.txt"
    lines = re.sub(r"GIT_REPOSITORY [^)]*", origin, EXAMPLES["builds.md#fetchcontent"])
    script.write_text(script.read_text().replace("find_package(isotune 0.1 REQUIRED)\n", lines))
    return project


@pytest.mark.parametrize("system", GENERATORS)
def test_fetchcontent_builds_the_source_and_takes_the_tarball(system, daemon, no_daemon, tmp_path):
    variables = {"ISOTUNE_MAKE_ARGUMENTS": "--old-file=build/flags"}
    environment = daemon.cli.environment
    project = fetching(system, tmp_path / "a b", f'SOURCE_DIR "{ROOT}"', environment, **variables)
    # To save a whole build it starts from this one's objects, less one that embeds files.
    built = project.output / "_deps/isotune-build/tree/build"
    shutil.copytree(BUILD / "obj", built / "obj", ignore=shutil.ignore_patterns("tests", "live.o"))
    assert "cc client/report/live.c" in project.build()
    assert "0 of 4096 wrong" in project.run_program()
    stamps, objects = project.times("stamp"), project.times("*.o")
    project.build()
    assert (project.times("stamp"), project.times("*.o")) == (stamps, objects)

    (tarball,) = (BUILD / "dist").glob("isotune-*.tar.gz")
    device = daemon.cli.json("best", "saxpy_host")["device"]["name"]
    variables = {"ISOTUNE_MODE": "lock", "ISOTUNE_DEVICE": device}
    runner = fetching(system, tmp_path / "runner", f'URL "{tarball}"', no_daemon, **variables)
    shutil.copy(project.lock, runner.lock)
    runner.build()
    assert runner.run_program() == project.run_program()


def test_cmake_refuses_a_later_version_and_unknown_arguments(tmp_path):
    for lines, message in (
        ("find_package(isotune 99 REQUIRED)", "99"),
        ("find_package(isotune)\nisotune_add_kernel(k JOB j.json HEDER k.h)", "HEDER"),
    ):
        head = "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n"
        (tmp_path / "CMakeLists.txt").write_text(head + lines)
        command = ["cmake", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={BUILD}"]
        assert message in run(*command, fails=True)


@pytest.mark.parametrize(
    "language, path", [("cmake", "CMakeLists.txt"), ("make", "Makefile"), ("meson", "meson.build")]
)
def test_the_manual_quotes_the_examples(language, path):
    quoted = EXAMPLES[f"builds.md#{language}"].splitlines()
    assert quoted
    assert set(quoted) <= set((ROOT / "examples" / language / path).read_text().splitlines())
