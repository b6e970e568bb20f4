"""Whatever a compiler or an interpreter read outside the snapshot decides a hit."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.jobs import write_job
from support.scenes import cuda, failure, host, outcomes, shell, winner
from support.stand_in_driver import StandIn, needs_stand_in
from support.stores import pages, put, refusal

NO_CONFIG, MISS, BAD_PARAMS = 3, 4, -32602
COMPILERS = [name for name in ("gcc", "clang") if shutil.which(name)]
# Only the config that GOOD names gives the reference's output, so a stale binary shows.
PICKY = "void k(int *out) { *out = ID == GOOD; }\nvoid one(int *out) { *out = 1; }\n"


@pytest.fixture
def outside(short_path):
    """A folder in no snapshot."""
    (short_path / "out side").mkdir()
    return short_path / "out side"


@pytest.fixture
def reader(make_daemon, outside):
    """reader(**variables) gives a daemon whose confined compilers may read that folder."""
    return lambda **variables: make_daemon(env={"LD_LIBRARY_PATH": str(outside), **variables})


def exported(daemon):
    return list(pages(daemon, "export", "records"))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def picky(head, *options, **changes):
    request = host([1, 2], options=list(map(str, options)), reference={"kernel": "one"}, **changes)
    return {**request, "files": {"k.c": f"{head}\n{PICKY}"}}


def assert_follows(daemon, request, change, named, **flags):
    """Config 1 wins, and is stored, until `change` makes that config 2."""
    assert winner(daemon.call("tune", **request)) == 1
    assert daemon.call("tune", **request)["cached"]
    change()
    assert str(named) in str(refusal(daemon, MISS, "best", **request))
    answer = daemon.call("tune", **request, **flags)
    assert not answer["cached"] and str(named) in answer["miss"]
    assert winner(answer) == 2 and outcomes(daemon, request)[1] != "ok"
    assert daemon.call("best", **request)["job"] == answer["job"]


def assert_recovers(daemon, request, path, text):
    failure(daemon, request, NO_CONFIG)
    refusal(daemon, NO_CONFIG, "best", **request)
    write(path, text)
    assert f"{path} is new" in str(refusal(daemon, MISS, "best", **request))
    answer = daemon.call("tune", **request)
    assert answer["best"] and f"{path} is new" in answer["miss"]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    "way", ["-I", "-isystem", "-MMD", "-include", "absolute", "nested", "forced"]
)
def test_a_header_changes(reader, outside, compiler, way):
    header = write(outside / "good.h", "#define GOOD 1\n")
    write(outside / "first.h", '#include "good.h"\n')
    request = {
        "-include": picky("", "-include", header),
        "absolute": picky(f'#include "{header}"'),
        "nested": picky("#include <first.h>", "-I", outside),
        "-MMD": picky("#include <good.h>", "-MMD", "-isystem", outside),
        "-isystem": picky("#include <good.h>", "-isystem", outside),
    }.get(way, picky("#include <good.h>", f"-I{outside}"))
    daemon = reader(CC=compiler)
    assert_follows(
        daemon, request, lambda: write(header, "#define GOOD 2\n"), header, force=way == "forced"
    )


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("head", ["#include <sub/good.h>", "#include <deep/first.h>"])
def test_a_header_appears_after_a_failure(reader, outside, compiler, head):
    write(outside / "deep/first.h", '#include "sub/good.h"\n')
    folder = outside / ("deep" if "deep" in head else "new")
    request = picky(head, f"-I{outside}", f"-I{outside}/new")
    del request["job"]["reference"]
    assert_recovers(reader(CC=compiler), request, folder / "sub/good.h", "#define GOOD 1\n")


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_header_that_failed_is_mended(reader, outside, compiler):
    header, daemon = write(outside / "good.h", "#error not yet\n"), reader(CC=compiler)
    request = host([1], options=["-include", str(header)])
    failure(daemon, request, BAD_PARAMS)
    request["files"]["k.c"] = f'#include "{header}"\n' + request["files"]["k.c"]
    del request["job"]["options"]
    failure(daemon, request, NO_CONFIG)
    log = daemon.call("results", **request)["candidates"][0]["log"]
    assert "not yet" in log and "search" not in log and "ignoring" not in log
    write(header, "\n")
    assert daemon.call("tune", **request)["miss"] == f"{header} changed"


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("way", ["hides", "asked"])
def test_a_new_header_changes_the_code(reader, outside, compiler, way):
    write(outside / "late/good.h", "#define GOOD 1\n")
    header = outside / "early" / ("good.h" if way == "hides" else "better.h")
    head = "#if __has_include(<better.h>)\n#include <better.h>\n#else\n#include <good.h>\n#endif"
    request = picky(head, f"-I{outside}/early", f"-I{outside}/late")
    assert_follows(reader(CC=compiler), request, lambda: write(header, "#define GOOD 2\n"), header)


def test_a_checker_s_header_changes(reader, outside):
    header = write(outside / "good.h", "#define GOOD 1\n")
    request = host([1, 2], "out[0] = ID;", checker={"source": "check.c", "function": "check"})
    request["files"]["check.c"] = (
        f'#include "{header}"\n'
        "const char *check(int **got, int **expected, int **initial, void *counts)\n"
        '{ return got[0][0] == GOOD ? 0 : "no"; }\n'
    )
    assert_follows(reader(), request, lambda: write(header, "#define GOOD 2\n"), header)


def test_a_link_to_a_folder_of_headers_is_turned(reader, outside):
    for number in (1, 2):
        write(outside / f"{number}/good.h", f"#define GOOD {number}\n")
    link = outside / "current"
    link.symlink_to("1")

    def turn():
        link.unlink()
        link.symlink_to("2")

    assert_follows(reader(), picky("#include <good.h>", "-isystem", link), turn, link / "good.h")


@pytest.mark.parametrize("way", ["archive", "object", "script", "source", "response", "nested"])
def test_what_is_linked_or_named_by_an_option_changes(reader, outside, way):
    def build(number):
        write(outside / "value.h", f"#define VALUE {number}\n")
        write(outside / "value.rsp", f"-DGOOD={number}\n")
        commands = "cc -c -fPIC good.c && ar rcD libgood.a good.o"
        subprocess.run(commands, shell=True, check=True, cwd=outside)

    write(outside / "good.c", '#include "value.h"\nint good(void) { return VALUE; }\n')
    write(outside / "last.c", "int last;\n")
    write(outside / "libscript.so", f'INPUT("{outside}/good.o")\n')
    write(outside / "outer.rsp", f"-O1 '@{outside}/value.rsp'\n")
    build(1)
    options, named = {
        "archive": ([f"-L{outside}", "-lgood"], "libgood.a"),
        "object": ([outside / "good.o"], "good.o"),
        "script": ([f"-L{outside}", "-lscript"], "good.o"),
        "source": ([outside / "good.c", outside / "last.c"], "value.h"),
        "response": ([f"@{outside}/value.rsp"], "value.rsp"),
        "nested": ([f"@{outside}/outer.rsp"], "value.rsp"),
    }[way]
    request = picky("#ifndef GOOD\nint good(void);\n#define GOOD good()\n#endif", *options)
    assert_follows(reader(), request, lambda: build(2), outside / named)


def test_only_content_counts_and_old_results_come_back(reader, outside):
    header, daemon = write(outside / "good.h", "#define GOOD 1\n"), reader()
    request = picky("#include <good.h>", f"-I{outside}")
    first = daemon.call("tune", **request)
    before = header.stat()
    write(header, "#define GOOD 2\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    refusal(daemon, MISS, "best", **request, nearest=True)
    second = daemon.call("tune", **request)
    assert (winner(second), second["job_hash"]) == (2, first["job_hash"])
    write(header, "#define GOOD 1\n")
    write(outside / "unread.h", "")
    daemon.restart()
    again = daemon.call("tune", **request)
    assert again["cached"] and (again["job"], winner(again)) == (first["job"], 1)
    header.unlink()
    assert f"{header} is gone" in str(refusal(daemon, MISS, "best", **request))


def test_an_earlier_release_s_winner_does_not_stand_in_for_a_stale_one(reader, outside):
    header, daemon = write(outside / "good.h", "#define GOOD 1\n"), reader()
    request = picky("#include <good.h>", f"-I{outside}")
    daemon.call("tune", **request)
    job = exported(daemon)[0]
    del job["dependencies"]
    job["parts"]["method"] = job["about"]["method"] = 1
    text = json.dumps(job["parts"], sort_keys=True, separators=(",", ":"))
    put(daemon, [{**job, "key": hashlib.sha256(text.encode()).hexdigest()}])
    assert_follows(daemon, request, lambda: write(header, "#define GOOD 2\n"), header)


def test_a_job_whose_binaries_were_all_cached_has_their_dependencies(reader, outside):
    header, daemon = write(outside / "good.h", "#define GOOD 1\n"), reader()
    daemon.call("tune", **picky("#include <good.h>", f"-I{outside}"))
    request = picky("#include <good.h>", f"-I{outside}", name="other")
    candidates = daemon.call("results", job=daemon.call("tune", **request)["job"])["candidates"]
    assert not any("compile_ms" in each for each in candidates)
    assert_follows(daemon, request, lambda: write(header, "#define GOOD 2\n"), header)


def test_a_header_changes_while_the_job_runs(reader, outside):
    header, daemon = write(outside / "good.h", "\n"), reader()
    body = f'FILE *f = fopen("{header}", "w"); fputs("/**/", f); fclose(f);'
    request = host([1], body, options=["-include", str(header)])
    daemon.call("tune", **request)
    assert f"{header} changed" in daemon.call("tune", **request)["miss"]


def test_an_export_answers_where_the_files_are_missing_and_not_where_they_differ(reader, outside):
    header, there, here = write(outside / "good.h", "#define GOOD 1\n"), reader(), reader()
    request = picky("#include <good.h>", f"-I{outside}")
    assert_follows(there, request, lambda: write(header, "#define GOOD 2\n"), header)
    header.unlink()
    put(here, exported(there))
    assert exported(here) == exported(there)
    assert winner(here.call("best", **request)) == 2 and len(here.call("list")["jobs"]) == 2
    assert outcomes(here, request) == {1: "wrong_result", 2: "ok"}
    write(header, "#define GOOD 3\n")
    assert f"{header} changed" in str(refusal(here, MISS, "best", **request))
    job = exported(there)[0]
    for bad in (3, [3], [["/a"]], [["/a", 3]], [["/a", "0" * 65]]):
        refusal(here, BAD_PARAMS, "import", records=[{**job, "dependencies": bad}])


@needs_stand_in
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
@pytest.mark.parametrize(
    ("file_mode", "folder_mode", "tells"),
    [(0o644, 0o755, True), (0o640, 0o755, False), (0o644, 0o750, False)],
)
def test_a_forged_export_tells_nothing_of_a_private_file(
    make_daemon, short_path, outside, file_mode, folder_mode, tells
):
    secret = write(outside / "secret", "1234")
    (short_path / "link").symlink_to(secret)
    secret.chmod(file_mode)
    outside.chmod(folder_mode)
    short_path.chmod(0o755)
    with StandIn() as driver:
        daemon = make_daemon(env=driver.env)
        daemon.folder.chmod(0o755)
        daemon.call("tune", **cuda([1]))
        job, *rest = exported(daemon)
        answers = []
        for user, guess in ((61001, b"1234"), (61002, b"4321")):
            os.seteuid(user)
            try:
                rpc = daemon.connect()
            finally:
                os.seteuid(0)
            with rpc:
                pair = [str(short_path / "link"), hashlib.sha256(guess).hexdigest()]
                put(rpc, [{**job, "dependencies": [pair]}, *rest])
                answers.append(rpc.call("tune", **cuda([1]))["cached"])
    assert answers == [True, not tells]


@needs_stand_in
def test_nvrtc_s_headers_count(make_daemon, outside):
    header, request = outside / "tile.cuh", cuda([1])
    request["files"]["k.cu"] = (
        f'#include <cuda/std/cstdint>\n#define NAME "{header}"\n#include NAME\n'
        "__global__ void k(int *out) { *out = VALUE; }\n"
    )
    with StandIn() as driver:
        libraries = f"{driver.env['LD_LIBRARY_PATH']}:{outside}"
        daemon = make_daemon(env={**driver.env, "LD_LIBRARY_PATH": libraries, "CUDA_HOME": ""})
        assert_recovers(daemon, request, header, "#define VALUE 7\n")
        first = daemon.call("results", **request)["candidates"][0]["binary"]
        write(header, "#define VALUE 8\n")
        assert daemon.call("tune", **request, force=True)["miss"] == f"{header} changed"
        assert daemon.call("results", **request)["candidates"][0]["binary"] != first
        names = [Path(name).name for name, _ in exported(daemon)[0]["dependencies"]]
        assert {"cstdint", "__config"} <= set(names)


@needs_stand_in
def test_the_toolkit_s_header_changes_or_another_toolkit_is_used(make_daemon, short_path):
    def toolkit(name, value):
        """NVRTC takes the headers beside it."""
        (short_path / name / "lib").mkdir(parents=True)
        for library in (Path(shutil.which("nvcc")).resolve().parents[1] / "lib64").glob(
            "libnvrtc*"
        ):
            if library.name.startswith("libnvrtc.so.") and library.name.count(".") == 2:
                shutil.copy(library, short_path / name / "lib")
            elif "builtins.so" in library.name:
                (short_path / name / "lib" / library.name).symlink_to(library)
        return write(short_path / name / "include/cuda_fp16.h", f"#define VALUE {value}\n")

    header, request = toolkit("one", 7), cuda([1])
    request["files"]["k.cu"] = "#include <cuda_fp16.h>\n__global__ void k(int *o) { *o = VALUE; }"
    with StandIn() as driver:
        libraries = f"{short_path}/one/lib:{driver.env['LD_LIBRARY_PATH']}"
        daemon = make_daemon(env={**driver.env, "LD_LIBRARY_PATH": libraries, "CUDA_HOME": ""})
        daemon.call("tune", **request)
        write(header, "#define VALUE 8\n")
        assert daemon.call("tune", **request)["miss"] == f"{header} changed"
        other = toolkit("two", 9)
        daemon.environment["LD_LIBRARY_PATH"] = libraries.replace("/one/", "/two/")
        daemon.restart()
        assert daemon.call("tune", **request)["miss"] == f"{other} changed"


def script(path, text):
    write(path, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return path


@pytest.mark.parametrize("way", ["options", "wrapper", "path", "behind"])
def test_the_daemon_s_compiler_changes_and_keeps_its_version(reader, outside, way):
    real, tools = shutil.which("gcc"), outside.parent / "tools/bin"
    if way == "behind":
        tools.mkdir(parents=True)
        compiled_by = subprocess.check_output([real, "-print-prog-name=cc1"], text=True).strip()

    def wrap(number, name="cc"):
        if way == "behind":
            return script(tools / "cc1", f'exec {compiled_by} -DGOOD={number} "$@"')
        return script(tools / name, f'exec {real} -DGOOD={number} "$@"')

    wrapper = wrap(1)
    compiler = {"options": "gcc -DGOOD=1", "behind": f"gcc -B{tools}/", "path": ""}.get(way)
    path = f"{tools}/../lib:{tools}:{os.environ['PATH']}"
    daemon = reader(
        CC=str(wrapper) if compiler is None else compiler,
        PATH=path if way == "path" else os.environ["PATH"],
        LD_LIBRARY_PATH=str(tools),
    )

    def change():
        if way == "options":
            daemon.environment["CC"] = "gcc -DGOOD=2"
            daemon.restart()
        else:
            wrap(2, "../lib/cc" if way == "path" else "cc")

    named = {"options": "CC changed", "path": "lib/cc changed"}.get(way, f"{wrapper} changed")
    assert_follows(daemon, picky(""), change, named)


@pytest.mark.parametrize("way", ["response", "CC"])
def test_a_parameter_that_only_an_option_names_gets_binaries_of_its_own(reader, way):
    changes = {"options": ["@flags.rsp"], "files": ["flags.rsp"]} if way == "response" else {}
    request = host([1, 2], reference={"kernel": "one"}, **changes)
    request["files"] = {"k.c": PICKY.replace("ID == GOOD", "FINE"), "flags.rsp": "-DFINE=ID==2"}
    daemon = reader(CC="cc" if changes else "cc -DFINE=ID==2")
    request["job"]["budget"] = {"candidates": 1}
    failure(daemon, request, NO_CONFIG)
    del request["job"]["budget"]
    assert winner(daemon.call("tune", **request)) == 2


def test_the_caller_s_compiler_changes_for_a_daemon_started_on_demand(cli, tmp_path):
    path = write_job(tmp_path, picky("")["job"], "#ifndef GOOD\n#define GOOD 2\n#endif\n" + PICKY)
    cli.environment.pop("CC", None)
    assert winner(cli.json("tune", path, env={"CC": "cc -DGOOD=1"})) == 1
    assert "CC " in cli.run("best", path, env={"CC": "cc -DGOOD=2"}, status=MISS).stderr
    answer = cli.json("tune", path)
    assert winner(answer) == 2 and "CC is gone" in answer["miss"]
    assert winner(cli.json("best", path, env={"CC": "cc -DGOOD=1"})) == 1


def test_the_caller_s_compiler_changes_for_a_command(daemon, outside):
    tool = script(outside.parent / "tool", "echo 1")
    request = shell([1, 2], '[ "$($CC)" = "$ID" ] || exit 1')
    request["environment"] = {"CC": str(tool)}
    assert_follows(daemon, request, lambda: script(tool, "echo 2"), tool)
    request["environment"] = {"CC": "echo 1"}
    answer = daemon.call("tune", **request)
    assert winner(answer) == 1 and "CC changed" in answer["miss"]


def python(head, value, body="", **environment):
    source = (
        f"import importlib, os, runpy, sys\n{head}\n"
        f"def make(config):\n    {body}\n    return lambda: int(config['ID'] == {value})\n"
        "def one(config):\n    return lambda: 1\n"
    )
    job = {"name": "k", "source": "k.py", "kernel": "make", "gpu": False}
    job |= {"parameters": {"ID": [1, 2]}, "reference": {"kernel": "one"}}
    return {"job": job, "files": {"k.py": source}, "environment": environment}


@pytest.mark.parametrize("way", ["through", "sys.path", "lazy", "by name", "by path", "installed"])
def test_a_python_module_changes(daemon, outside, way):
    folder = outside / "site-packages" if way == "installed" else outside
    module = write(folder / "deep.py", "GOOD = 1\n")
    write(folder / "near.py", "from deep import GOOD\n")
    write(folder / "near-1.dist-info/METADATA", "Name: near\nVersion: 1\n")
    extend = f"sys.path.append({str(folder)!r})"
    request = {
        "sys.path": python(f"{extend}; import deep", "deep.GOOD"),
        "lazy": python(extend, "near.GOOD", "import near"),
        "by name": python(extend, "importlib.import_module('de' + 'ep').GOOD"),
        "by path": python("", "good", f"good = runpy.run_path({str(module)!r})['GOOD']"),
    }.get(way, python("import near", "near.GOOD", PYTHONPATH=str(folder)))
    second = module.stat().st_mtime_ns // 10**9 * 10**9
    os.utime(module, ns=(second, second))

    def change():
        """Within the second, and before the bytecode was written, as far as Python can tell."""
        write(module, "GOOD = 2\n")
        os.utime(module, ns=(second + 2, second + 2))
        for bytecode in folder.glob("__pycache__/*"):
            os.utime(bytecode, ns=(second + 1, second + 1))

    assert_follows(daemon, request, change, f"{module} changed")


def test_a_python_module_appears_or_is_found_elsewhere(daemon, outside):
    write(outside / "near/near.py", "from deep import GOOD\n")
    search = f"{outside}/near:{outside}/one"
    request = python("", "near.GOOD", "import near", PYTHONPATH=search)
    failure(daemon, request, NO_CONFIG)
    module = write(outside / "one/deep.py", "GOOD = 1\n")
    assert daemon.call("tune", **request)["miss"] == f"{module} is new"
    other = write(outside / "two/deep.py", "GOOD = 2\n")
    environment = request["environment"]
    moved = search.replace("/one", "/two")
    assert_follows(daemon, request, lambda: environment.update(PYTHONPATH=moved), other)
    (outside / "two").rename(outside / "three")
    environment["PYTHONPATH"] = search.replace("/one", "/three")
    assert daemon.call("tune", **request)["cached"]


def test_a_python_module_that_crashed_is_mended(daemon, outside):
    module = write(outside / "deep.py", "import os\nos.abort()\n")
    request = python(f"sys.path.append({str(outside)!r})", "deep.GOOD", "import deep")
    failure(daemon, request, NO_CONFIG)
    write(module, "GOOD = 2\n")
    answer = daemon.call("tune", **request)
    assert (winner(answer), answer["miss"]) == (2, f"{module} changed")


def test_a_large_distribution_counts_by_its_record(daemon, outside):
    site = outside / "site-packages"
    write(site / "large/__init__.py", "from .part import GOOD\n")
    listing = "".join(f"large/{number}.py,sha256={'0' * 43},1\n" for number in range(1000))

    def install(number):
        write(site / "large/part.py", f"GOOD = {number}{' ' * number}\n")
        return write(site / "large_cu13-1.dist-info/RECORD", f"{listing}large/part.py,{number},1\n")

    record = install(1)
    request = python(f"sys.path.append({str(site)!r})", "importlib.import_module('large').GOOD")
    assert_follows(daemon, request, lambda: install(2), record)
    assert not [name for name, _ in exported(daemon)[0]["dependencies"] if "part.py" in name]


@pytest.mark.parametrize(
    "body",
    [
        "open(f'{AT}/m.py', 'w').write(f'PID = {os.getpid()}'); runpy.run_path(f'{AT}/m.py')",
        "os.system(f'cc -shared -xc /dev/null -o \"{AT}/m.so\"'); ctypes.CDLL(f'{AT}/m.so')",
        "os.environ['TRITON_CACHE_DIR'] = AT; os.system(f'echo >\"{AT}/m.py\"'); import m",
    ],
    ids=["written", "built", "cached"],
)
def test_code_that_the_job_generates_does_not_count(daemon, outside, body):
    request = python(f"import ctypes; AT = {str(outside)!r}; sys.path.append(AT)", "1", body)
    request["job"] |= {"parameters": {"ID": [1]}}
    daemon.call("tune", **request)
    assert daemon.call("tune", **request)["cached"]
