"""Compiling with nvcc: the mistakes that are named, and what its shell never gets to see."""

import subprocess

import pytest

from support.jobs import write_job
from support.landlock import needs_landlock
from support.launchers import STREAM, N, X, Y
from support.stand_in_driver import StandIn
from support.toolkit import needs_toolkit

pytestmark = needs_toolkit

SOURCE = """
struct Pair { int a, b; };
__global__ void twice(float *__restrict__ y, const float *x, int n) {}
__global__ void scaled(float *y, const float *x, float by) {}
__global__ void paired(float *y, const float *x, Pair pair) {}
__global__ void three(float *y, const float *x, const float *z) {}
template <class T> __global__ void typed(T *y, const T *x, int n) {}
"""
HOST = """
void run(float *y, const float *x, int n, cudaStream_t stream) {}
void open(int flags) {}
extern "C" int cublasCreate_v2(void **);
void needs_blas(float *, const float *, int) { cublasCreate_v2(0); }
int main() { return 1; }
"""
KERNEL = {"kernel": "twice", "grid": 1, "block": 32}


def job(folder, source=SOURCE, files=None, **keys):
    base = {} if "launcher" in keys else {**KERNEL, "compiler": "nvcc"}
    spec = {"source": "k.cu", "problem": {"N": 32}, "arguments": [Y, X, N], **base, **keys}
    return write_job(folder, {"parameters": {"WAY": [1]}, **spec}, source, files)


def refusal(cli, path, status=2):
    return cli.run("check", path, status=status).stderr


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kernel": "scaled"}, "argument n is i32, but parameter 3 of kernel scaled is a float"),
        ({"kernel": "paired"}, "argument n has 4 bytes, but parameter 3 of kernel paired takes 8"),
        ({"args": ["y", "x"]}, "kernel twice takes 3 arguments, but the job passes 2"),
        (
            {"kernel": "three", "arguments": [Y, X, {**N, "type": "i64"}]},
            "argument n is i64, but parameter 3 of kernel three is a pointer",
        ),
        ({"kernel": "thrice"}, "k.cu has no kernel 'thrice'"),
    ],
    ids=["kind", "size", "count", "pointer", "name"],
)
def test_a_kernel_is_held_to_its_prototype(cli, tmp_path, compiler, keys, message):
    assert message in refusal(cli, job(tmp_path, compiler=compiler, **keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"launcher": "run"}, "launcher run takes more arguments than the 3 that the job passes"),
        (
            {"launcher": "run", "arguments": [Y, STREAM, N, X]},
            "argument stream is a stream, but parameter 2 of launcher run is a pointer",
        ),
        (
            {"launcher": "run", "setup": "open", "arguments": [Y, X, N, STREAM]},
            "setup open takes 1 arguments, but the job passes 4",
        ),
        ({"launcher": "twice"}, 'twice is a __global__ function; name it as "kernel"'),
        ({"kernel": "needs_blas"}, 'needs_blas is a host function; name it as "launcher"'),
        ({"kernel": "typed"}, "give all its template arguments"),
        ({"launcher": "needs_blas"}, "cublasCreate_v2' (name its library"),
        ({"launcher": "needs_blas", "options": ["-lno_such"]}, "cannot find -lno_such"),
        ({"options": ["-std=c++99"]}, "options: nvcc fatal"),
        ({"arch": "sm_12"}, "arch: "),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_mistakes_are_named(cli, tmp_path, keys, message):
    assert message in refusal(cli, job(tmp_path, SOURCE + HOST, **keys))


def test_a_zero_stands_for_a_null_pointer(cli, tmp_path):
    null = {"name": "z", "type": "u64", "value": 0}
    cli.run("check", job(tmp_path, kernel="three", arguments=[Y, X, null]))


def test_a_parameter_that_collides_with_a_header_is_named(cli, tmp_path):
    source = "#include <thrust/pair.h>\n#include <thrust/functional.h>\nint x[T];" + SOURCE
    said = refusal(cli, job(tmp_path, source, parameters={"T": [4]}))
    assert "the macro 'T' collides with a name in /" in said


def test_nvrtc_names_nvcc_as_the_cure(cli, tmp_path):
    source = "#include <cublas_v2.h>\n#include <sys/wait.h>\nint main() { wait(0); }" + SOURCE
    assert 'set "compiler": "nvcc"' in refusal(cli, job(tmp_path, source, compiler="nvrtc"))
    path = job(tmp_path, compiler="nvrtc", options=["-lcublas"])
    assert '"compiler": "nvcc"' in refusal(cli, path)
    cli.run("check", job(tmp_path, source, options=["-lcublas", "-O3", "-Xcompiler", "-Wall"]))


def test_a_missing_nvcc_is_named(make_daemon, tmp_path):
    path, variables = job(tmp_path), {"CUDACXX": "/no/such/nvcc"}
    with StandIn() as driver:
        daemon = make_daemon(env=driver.env)
        for command in ("check", "tune"):
            said = daemon.cli.run(command, path, status=1, env=variables).stderr
            assert "cannot find" in said and "nvcc" in said
        assert driver.events("context") == []


def test_text_stays_text(cli, tmp_path):
    folder = "in $((6*7)) `x` 'y"
    source = f"""
        #include "found.h"
        #define TEXT_(x) #x
        #define TEXT(x) TEXT_(x)
        static_assert(sizeof TEXT(X) == sizeof "$((20+22))", "");
        static_assert(sizeof TEXT(Y) == sizeof "$HOME", "");
        static_assert(sizeof QUOTED == sizeof "a, b", "");
        {SOURCE}"""
    path = job(
        tmp_path,
        files={f"{folder}/found.h": "", "$((1+1)) k.cu": source},
        include_dirs=[folder],
        options=["-DX=$((20+22))", '-DQUOTED="a, b"'],
        parameters={"Y": ["$HOME"]},
    )
    path.write_text(path.read_text().replace('"k.cu"', '"$((1+1)) k.cu"'))
    temporary = tmp_path / "$((1+1))`false`"
    temporary.mkdir()
    cli.run("check", path, env={"TMPDIR": str(temporary), "NVCC_APPEND_FLAGS": "--no-such-flag"})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"options": ["-l$(id)"]}, "nvcc hands it to a shell"),
        ({"options": ["-Xcompiler", "-O2;id"]}, "nvcc hands it to a shell"),
        ({"options": ["-l{L}"], "parameters": {"L": ["m", "`id`"]}}, '"-l`id`" is not allowed'),
        ({"options": ["--run"]}, "it must be an option of nvcc"),
        ({"options": ["-o", "x"]}, "it must be an option of nvcc"),
        ({"launcher": "run); f("}, "must be one C++ expression"),
        ({"launcher": "run", "grid": 1}, "grid: a launcher chooses this itself"),
        ({"launcher": "run", "kernel": "k"}, "so give only one"),
        ({"launcher": "run", "compiler": "nvrtc"}, "only nvcc compiles"),
        ({"setup": "open"}, "setup: only a launcher has a setup"),
        ({"arguments": [Y, STREAM]}, "only a launcher takes a stream"),
        ({"layout": {"launcher": "pad"}}, "layout: must be a kernel"),
        ({"compiler": "nvrtc", "environment": {"A": "1"}}, "a cuda job does not have this key"),
        ({"language": "nvcc"}, "unknown language"),
    ],
)
def test_a_bad_job_is_refused_as_it_is_read(cli, tmp_path, keys, message):
    assert message in refusal(cli, job(tmp_path, **keys))


@needs_landlock
def test_nvcc_reads_nothing_outside_the_snapshot(cli, tmp_path):
    secret = tmp_path / "secret.h"
    secret.write_text("the_secret\n")
    source = f'#define PLACE "{secret}"\n#include PLACE\n' + SOURCE
    said = refusal(cli, job(tmp_path, source))
    assert "Permission denied" in said and "the_secret" not in said


def test_pips_cutlass_is_found_and_a_change_to_it_is_a_miss(make_daemon, tmp_path):
    header = tmp_path / "site/cutlass_library/source/include/cutlass/cutlass.h"
    path = job(tmp_path / "job", "#include <cutlass/cutlass.h>\n" + SOURCE)
    variables = {"PYTHONPATH": str(tmp_path / "site"), "PATH": "/usr/bin:/bin"}
    with StandIn() as driver:
        cli = make_daemon(env=driver.env).cli
        assert "pip install nvidia-cutlass" in cli.run("tune", path, status=3, env=variables).stderr
        header.parent.mkdir(parents=True)
        header.write_text("\n")
        cli.run("tune", path, env=variables)
        cli.run("best", path, env=variables)
        header.write_text("// changed\n")
        assert "cutlass.h changed" in cli.run("best", path, status=4, env=variables).stderr


def test_names_like_the_glue_s_options_in_two_words_and_a_library_elsewhere(cli, tmp_path):
    library = tmp_path / "opt/libfoo.so"
    library.parent.mkdir()
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=b"int foo(void) { return 1; }", check=True)
    source = """
        extern "C" int foo();
        constexpr int w = W;
        #undef W
        int W = 3;
        template <int... A> void run(float *, const float *, int) { W = foo() + w; }
        void su() {}"""
    names = ["count", "at", "result", "argument", "pointer"]
    path = job(
        tmp_path / "job",
        source,
        launcher=f"run<{', '.join(names)}>",
        setup="su",
        parameters={name: [1] for name in names},
        options=["-D", "W=4", "-L", str(library.parent), "-l foo", "-Xcompiler", "-Wall -O2"],
    )
    cli.run("check", path)


def test_a_parameter_that_the_source_declares_is_pointed_out(make_daemon, tmp_path):
    source = "namespace {\nconstexpr int T = 256;\n}\n" + SOURCE
    with StandIn() as driver:
        cli = make_daemon(env=driver.env).cli
        said = cli.run("tune", job(tmp_path, source, parameters={"T": [64]}, block="T")).stderr
    assert "the parameter T changes nothing in the code: k.cu:2 declares" in said
    source = "__device__ int used[T];\nint main() { int T = 3; }" + SOURCE
    said = refusal(cli, job(tmp_path, source, parameters={"T": [64]}, block="T"))
    assert "is no macro, since the file also declares the name" in said
