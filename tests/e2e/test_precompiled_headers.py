"""Precompiled headers change nothing but the time. NVRTC is real, and the GPU is a stand-in."""

import contextlib
import glob
import os
import shutil
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.programs import wait_until
from support.scenes import cuda, settings
from support.stand_in_driver import needs_stand_in
from support.toolkit import needs_toolkit
from support.worker_link import Workplace

pytestmark = [needs_stand_in, needs_toolkit]

MADE, REFUSED = "its headers are precompiled", "its headers cannot be precompiled"
TILE = """\
#pragma once
#include <cuda/inner>
template <int ID> __device__ int tile() { return ID * VALUE; }
#ifdef CUB_DOUBLE
#define FACTOR 2
#elif CUB_LEVEL > 1
#define FACTOR 4
#elif defined(TRIPLE)
#define FACTOR 3
#else
#define FACTOR 1
#endif
#define CUB_VERSION 2
#undef CUB_PRIVATE
"""
KERNEL = "__global__ void k(int *out) { *out = FACTOR * tile<ID>(); }\n"
SLOW = """\
__global__ void slow(float *x)
{
#pragma unroll
    for (int i = 0; i < (ID == 4 ? 60 : 0); i++)
        x[i] = tanf(x[i]);
}"""
CUB_SOURCE = """\
#ifndef BLOCK_THREADS
#define BLOCK_THREADS 32
#endif
#include <cub/block/block_radix_sort.cuh>
__global__ void k(int *out)
{
    static_assert(ID != 3, "not three");
    int keys[ID] = {out[threadIdx.x]};
    cub::BlockRadixSort<int, BLOCK_THREADS, ID>().Sort(keys);
    out[threadIdx.x] = keys[0] + __LINE__;
}
"""


@pytest.fixture(scope="module")
def library():
    """A copy of NVRTC, which takes the headers beside it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "lib"
        folder.mkdir()
        for each in (Path(shutil.which("nvcc")).resolve().parents[1] / "lib64").glob("libnvrtc*"):
            if each.name.startswith("libnvrtc.so.") and each.name.count(".") == 2:
                shutil.copy(each, folder)
                if b"nvrtcSetPCHHeapSize" not in each.read_bytes():
                    pytest.skip("this NVRTC has no precompiled headers")
            elif "builtins.so" in each.name:
                (folder / each.name).symlink_to(each)
        yield folder


@pytest.fixture
def inner(library):
    """A header of a tiny toolkit that only its <cuda/tile> includes."""
    include = library.parent / "include"
    (include / "cuda").mkdir(parents=True, exist_ok=True)
    (include / "cuda_fp16.h").write_text("")
    (include / "cuda/tile").write_text(TILE)
    (include / "cuda/inner").write_text("#define VALUE 7\n")
    return include / "cuda/inner"


def ask(place, config, header=None, **members):
    request = {"type": "compile", "unit": "candidate", "config": config, **members}
    with place.start("compile") as worker:
        if header:
            return worker.ask({**request, "header": header["header"]}, header["descriptors"])
        return worker.ask(request)


def product(answer):
    code = [os.pread(fd, 1 << 26, 0) for fd in answer.get("descriptors", [])]
    return answer["outcome"], answer.get("detail"), answer.get("log"), answer.get("kernels"), code


def test_cub_gives_the_same_cubin_and_the_same_error(tmp_path, library):
    parameters = {"ID": [1, 2, 3], "BLOCK_THREADS": [64, 128]}
    job = cuda([], parameters=parameters, options=["-lineinfo"])["job"]
    place = Workplace(tmp_path, job, {"k.cu": CUB_SOURCE})
    header = ask(place, {"ID": 1, "BLOCK_THREADS": 64}, precompile=True)
    config = {"ID": 2, "BLOCK_THREADS": 128}
    quick = ask(place, config, header)
    assert quick["header"] == header["header"]
    assert product(quick) == product(ask(place, config))
    failed = ask(place, {**config, "ID": 3}, header)
    assert failed["detail"] == 'k.cu(7): error: static assertion failed with "not three"'
    with pytest.raises(PermissionError):
        os.write(header["descriptors"][0], b"x")
    os.close(header["descriptors"][0])
    assert not list(place.scratch.iterdir())


@pytest.mark.parametrize(
    ("head", "changes", "fate"),
    [
        ("#include <cuda/tile>", {}, "used"),
        ('#define ROWS 4\n#include <stdio.h>\n#include "own.h"', {}, "used"),
        ("#define CUB_DOUBLE\n#include <cuda/tile>", {}, "used"),
        ("#include <cuda/tile>\n#ifndef _A\n#define _A\n#endif", {}, "used"),
        ("#include <cuda/tile>\nint main() { cudaFree(0); }", {}, "used"),
        ("#include <cuda/tile>", {"defines": {"TRIPLE": "ID"}}, "used"),
        ("#include <cuda/tile>", {"options": ["--maxrregcount=3{ID}"]}, "used"),
        ("#include <cuda/tile>", {"defines": {"CUB_DOUBLE": "ID"}}, "unused"),
        ("#include <cuda/tile>\n#if 0\n#undef ID\n#endif", {}, "none"),
        ("#include <cuda/tile>\ntypedef char uint32_t;", {}, "unused"),
        ("#include <cuda/tile>\nint a = ID == 2 ? missing : 0;", {}, "unused"),
        ("#define TRIPLE\n#include <cuda/tile>", {}, "none"),
        ("#if ID == 2\n#define CUB_DOUBLE\n#endif\n#include <cuda/tile>", {}, "none"),
        ("#if ID\n#include <cuda/tile>\n#endif", {}, "none"),
        ("#ifndef _G\n#define _G\n#define CUB_LEVEL 2\n#include <cuda/tile>\n#endif", {}, "used"),
        ("#define CUB_VERSION 2\n#include <cuda/tile>", {}, "used"),
        ("#define CUB_VERSION 1\n#include <cuda/tile>", {}, "none"),
        ("#define CUB_PRIVATE\n#include <cuda/tile>", {}, "none"),
        ("#define CUB_LEVEL MINE\n#define MINE 2\n#include <cuda/tile>", {}, "none"),
        ("#define MINE 2\n#include <cuda/tile>", {"options": ["-DCUB_LEVEL=MINE"]}, "none"),
        ("#define MINE 2\n#include <cuda/tile>", {"defines": {"CUB_LEVEL": "'MINE'"}}, "none"),
        ("#include <cuda/tile>\n#include <cuda/missing>", {}, "none"),
    ],
)
def test_a_header_is_used_only_where_it_changes_nothing(
    tmp_path, library, inner, head, changes, fate
):
    own = "#ifndef OWN_H\n#define OWN_H\n#include <cuda/tile>\n#endif\n"
    files = {"k.cu": f"{head}\n{KERNEL}", "own.h": own}
    env = {"LD_LIBRARY_PATH": str(library), "CUDA_HOME": ""}
    place = Workplace(tmp_path, cuda([1, 2], **changes)["job"], files, env=env)
    header = ask(place, {"ID": 1}, precompile=True)
    assert (header["outcome"], "header" in header) == ("ok", fate != "none")
    if fate == "none":
        return
    plain = ask(place, {"ID": 2})
    if fate == "used":
        inner.write_text("#error this is read only without the precompiled header\n")
    offered = ask(place, {"ID": 2}, header)
    assert ("header" in offered) == (fate == "used")
    assert product(offered) == product(plain)


def test_cub_is_never_read_under_minimal(tmp_path, library, inner):
    (inner.parents[1] / "cub").mkdir(exist_ok=True)
    (inner.parents[1] / "cub/late").write_text("#ifdef __CUDACC_RTC_MINIMAL__\n#error\n#endif\n")
    files = {"k.cu": "__global__ void k(int *out) {}\n#include <cub/late>\n"}
    env = {"LD_LIBRARY_PATH": str(library), "CUDA_HOME": ""}
    assert ask(Workplace(tmp_path, cuda([1])["job"], files, env=env), {"ID": 1})["outcome"] == "ok"


@pytest.fixture
def env(library, inner, driver):
    libraries = f"{library}:{driver.env['LD_LIBRARY_PATH']}"
    return {**driver.env, "LD_LIBRARY_PATH": libraries, "CUDA_HOME": ""}


@pytest.fixture
def daemon(make_daemon, tmp_path, env):
    return make_daemon(*settings(tmp_path, compile_jobs=2), env=env)


def tiles(ids, head="#include <cuda/tile>", **changes):
    return {**cuda(ids, **changes), "files": {"k.cu": f"{head}\n{KERNEL}"}}


def binaries(daemon, job):
    candidates = daemon.call("results", job=job)["candidates"]
    assert {each["outcome"] for each in candidates} == {"ok"}
    return {each["config"]["ID"]: each["binary"] for each in candidates}


def tune(daemon, request):
    return binaries(daemon, daemon.call("tune", **request)["job"])


def holds_header(pid):
    for fd in glob.glob(f"/proc/{pid}/fd/*"):  # noqa: PTH207
        with contextlib.suppress(OSError):
            if "precompiled" in os.readlink(fd):
                return True
    return False


def test_binaries_depend_on_what_the_header_was_made_of(daemon, inner):
    request = tiles(range(1, 8))
    before = tune(daemon, request)
    assert daemon.log.count(MADE) == 1
    wait_until(lambda: not holds_header(daemon.pid), "the header to be freed")
    inner.write_text("#define VALUE 8\n")
    answer = daemon.call("tune", **request)
    assert answer["miss"] == f"{inner} changed"
    after = binaries(daemon, answer["job"])
    assert daemon.log.count(MADE) == 2
    assert len({*before.values(), *after.values()}) == 14
    assert after == tune(daemon, tiles(range(1, 8), "#if ID\n#include <cuda/tile>\n#endif"))
    assert daemon.log.count("precompiled") == 2


def test_few_binaries_get_no_header(daemon):
    tune(daemon, tiles([1, 2, 3]))
    tune(daemon, tiles(range(4, 20), budget={"candidates": 3}))
    tune(daemon, tiles([], parameters={"ID": [20, 21], "UNUSED": [1, 2, 3]}))
    assert "precompiled" not in daemon.log


def test_each_problem_of_a_workload_may_have_binaries_of_its_own(daemon):
    workload = [{"problem": {"N": n}} for n in (1, 2, 3)]
    request = tiles([1, 2, 3], problem={"N": 1}, workload=workload, defines={"ROWS": "N"})
    daemon.call("tune", **request)
    assert daemon.log.count(MADE) == 1


def test_a_job_goes_on_when_its_header_is_refused(daemon):
    assert len(tune(daemon, tiles(range(1, 8), "#define TRIPLE\n#include <cuda/tile>"))) == 7
    assert daemon.log.count(REFUSED) == 1


@contextlib.contextmanager
def held_job(daemon, driver, request):
    """Runs the body once the header is made, while slow launches hold the search back."""
    driver.update(kernels=[{"sleep_ms": 100}])
    with ThreadPoolExecutor() as pool:
        result = pool.submit(tune, daemon, request)
        try:
            wait_until(lambda: MADE in daemon.log, "the header")
            yield result
        finally:
            driver.update(kernels=None)


def test_a_change_during_a_job_ends_its_header(daemon, driver, inner):
    with held_job(daemon, driver, tiles(range(1, 25))) as result:
        inner.write_text("#define VALUE 8\n")
    assert f"its precompiled header is dropped: {inner} changed" in daemon.log
    assert result.result()[24] == tune(daemon, tiles([24], "#include <cuda/tile> // anew"))[24]


def test_a_header_is_no_config_s_scratch_space(make_daemon, tmp_path, env):
    daemon = make_daemon(*settings(tmp_path, compile_jobs=1, worker_scratch="4M"), env=env)
    # The stand-in's memory would count too, and a cold cache takes much of it.
    request = tiles(range(1, 6), f"#include <cuda/tile>\n{SLOW}", timing={"cache": "warm"})
    assert len(tune(daemon, request)) == 5
    assert daemon.log.count(MADE) == 1


def test_a_crash_with_a_header_is_no_config_s_fault(daemon, driver):
    def crash_a_compiler():
        children = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()
        for pid in filter(holds_header, children):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGSEGV)
        return not holds_header(daemon.pid)

    with held_job(daemon, driver, tiles(range(1, 9), f"#include <cuda/tile>\n{SLOW}")) as result:
        wait_until(crash_a_compiler, "the header to be dropped")
        assert not result.done()
    assert len(result.result()) == 8
