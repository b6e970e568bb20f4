"""The compile role, for C and for CUDA (which needs NVRTC but no GPU)."""

import ctypes
import os
import re
import shutil
import struct
import subprocess

import pytest

from support.programs import WORKER
from support.toolkit import needs_toolkit
from support.worker_link import Workplace

OUT = {"name": "out", "type": "f32", "count": 4, "role": "out"}


def scalar(name, type_name):
    return {"name": name, "type": type_name, "value": 1}


def compile_job(folder, language, source, *, config=None, files=None, env=None, **members):
    config = config or {"A": 1}
    name = "k.cu" if language == "cuda" else "k.c"
    job = {
        "name": "k",
        "language": language,
        "source": name,
        "kernel": "k",
        "parameters": {key: [value] for key, value in config.items()},
        "arguments": [OUT],
        **({"grid": [1], "block": [32]} if language == "cuda" else {}),
        **members,
    }
    job = {key: value for key, value in job.items() if value is not None}
    return Workplace(folder, job, {name: source, **(files or {})}, env=env).compile(config)


def assert_ok(answer):
    assert answer.get("outcome") == "ok", answer


def assert_error(answer, kind, *words):
    assert (answer["type"], answer.get("kind")) == ("error", kind), answer
    for word in words:
        assert word in answer["message"]


def code_of(answer):
    assert_ok(answer)
    return os.pread(answer["descriptors"][0], 1 << 26, 0)


def call(answer, *values):
    """Calls the first launch with a buffer of four floats and `values`; returns the buffer."""
    assert_ok(answer)
    library = ctypes.CDLL(f"/proc/self/fd/{answer['descriptors'][0]}")
    out = (ctypes.c_float * 4)()
    held = [ctypes.c_void_p(ctypes.addressof(out)), *values]
    library[answer["kernels"][0]["name"]](
        (ctypes.c_void_p * len(held))(*map(ctypes.addressof, held))
    )
    return list(out)


def test_help_version_and_misuse():
    def run(*arguments):
        return subprocess.run([WORKER, *arguments], capture_output=True, text=True, check=False)

    assert "compile" in run("--help").stdout
    assert run("--version").stdout.startswith("isotune-worker ")
    assert run("juggle").returncode == run("compile").returncode == run().returncode == 2


@pytest.fixture(params=["gcc", "clang"])
def cc(request):
    if not shutil.which(request.param):
        pytest.skip(f"no {request.param}")
    return {"CC": request.param}


@pytest.mark.parametrize("linkage", ["", "static", "static inline", "inline"])
def test_c_function_is_called_with_its_arguments(tmp_path, cc, linkage):
    source = f"""#include <math.h>
        #include <stdbool.h>
        {linkage} int k(float *out, long n, double x, bool b) {{
            out[0] = A; out[1] = n; out[2] = cbrt(x); out[3] = b; return 0; }}"""
    arguments = [OUT, scalar("n", "i64"), scalar("x", "f64"), scalar("b", "bool")]
    answer = compile_job(tmp_path, "c", source, config={"A": 7}, arguments=arguments, env=cc)
    values = ctypes.c_int64(-(2**40)), ctypes.c_double(8), ctypes.c_bool(True)
    assert call(answer, *values) == [7, -(2**40), 2, 1]


def test_c_function_with_a_name_of_the_c_library(tmp_path):
    source = "void select(float *out) { out[0] = 5; }"
    assert call(compile_job(tmp_path, "c", source, kernel="select"))[0] == 5


def test_c_parameter_with_a_name_of_the_c_library(tmp_path, cc):
    source = "#include <strings.h>\nvoid k(float *out) { out[0] = index; }"
    answer = compile_job(tmp_path, "c", source, config={"A": 1, "index": 3, "B": 2}, env=cc)
    assert answer["outcome"] == "compile_error"
    assert re.match(r"in the macro 'index': error: expected .* rename this one", answer["detail"])


def test_c_strict_options_do_not_fail_the_caller(tmp_path, cc):
    source = "void k(float *out, int n);\nvoid k(float *out, int n) { out[0] = (float)n; }\n"
    options = ["-std=c89", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    options += ["-Wmissing-prototypes", "-fvisibility=hidden"]
    arguments = [OUT, scalar("n", "i32")]
    answer = compile_job(tmp_path, "c", source, arguments=arguments, options=options, env=cc)
    assert call(answer, ctypes.c_int32(3))[0] == 3


@pytest.mark.parametrize(
    ("parameter", "given", "words"),
    [
        ("int", "i64", "a 32-bit integer"),
        ("unsigned long", "i32", "a 64-bit integer"),
        ("short", "u8", "a 16-bit integer"),
        ("char", "i16", "an 8-bit integer"),
        ("float", "f64", "a float"),
        ("float", "i32", "a float"),
        ("double", "f32", "a double"),
        ("int", "f32", "a 32-bit integer"),
        ("int *", "i64", "is not"),
    ],
)
def test_c_scalar_that_does_not_match(tmp_path, cc, parameter, given, words):
    source = f"void k(float *out, {parameter} n) {{}}"
    answer = compile_job(tmp_path, "c", source, arguments=[OUT, scalar("rows", given)], env=cc)
    assert_error(answer, "job", f"'rows' is {given}", "parameter 2", words)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("void k(void) {}", "takes fewer"),
        ("void k(float *out, int n) {}", "takes more"),
        ("void k(long out) {}", "'out' is a buffer"),
        ("void other(float *out) {}", "no function 'k'"),
        ("int k;", "no function 'k'"),
        ("void k(float *out);", "does not define"),
    ],
)
def test_c_function_that_does_not_match(tmp_path, cc, source, words):
    assert_error(compile_job(tmp_path, "c", source, env=cc), "job", words)


def test_c_struct(tmp_path, cc):
    fields = [scalar("a", "i32"), scalar("b", "f64")]
    arguments = [OUT, {"name": "pair", "type": "struct", "fields": fields}]

    def build(members, parameter, dot):
        source = f"""typedef struct {{ {members} }} pair;
            void k(float *out, {parameter}) {{ out[0] = p{dot}a + p{dot}b; }}"""
        return compile_job(tmp_path, "c", source, arguments=arguments, env=cc)

    image = ctypes.create_string_buffer(struct.pack("id", 2, 0.5))
    assert call(build("int a; double b;", "pair p", "."), image)[0] == 2.5
    assert call(build("int a; double b;", "const pair *p", "->"), image)[0] == 2.5
    assert_error(build("int a; float b;", "pair p", "."), "job", "'pair' has 16 bytes")


@pytest.mark.parametrize(
    ("parameter", "given"), [("enum mode", "i32"), ("_Bool", "bool"), ("unsigned short", "bf16")]
)
def test_c_unusual_scalar_is_accepted(tmp_path, cc, parameter, given):
    source = f"enum mode {{ X, Y }}; void k(float *out, {parameter} n) {{}}"
    assert_ok(compile_job(tmp_path, "c", source, arguments=[OUT, scalar("n", given)], env=cc))


def test_c_open_brace_is_not_blamed_on_the_arguments(tmp_path, cc):
    answer = compile_job(tmp_path, "c", "void k(float *out) {", env=cc)
    assert answer["outcome"] == "compile_error"
    assert "expected" in answer["detail"] and "isotune" not in answer["log"]


def test_c_symbol(tmp_path):
    arguments = [OUT, {"name": "w", "type": "f32", "count": 2, "symbol": "table", "pass": False}]
    found = compile_job(tmp_path, "c", "float table[2]; void k(float *o) {}", arguments=arguments)
    assert found["symbols"] == {"table": "table"}
    for head in ("", "const float table[2] = {0};"):
        refused = compile_job(tmp_path, "c", head + "void k(float *o) {}", arguments=arguments)
        assert_error(refused, "job", "no variable 'table' that can be written")


def test_c_undefined_helper_is_a_compile_error(tmp_path):
    answer = compile_job(tmp_path, "c", "void g(void); void k(float *o) { g(); }")
    assert (answer["outcome"], answer["detail"]) == ("compile_error", "undefined reference to `g'")


@pytest.mark.parametrize(
    "script",
    [
        "kill -9 $$",
        "echo 'cc: fatal error: Killed signal terminated program cc1' >&2; exit 1",
        "echo 'k.c:9:1: fatal error: error writing to x.s: No space left on device' >&2; exit 1",
    ],
)
def test_c_compiler_failed_by_the_machine(tmp_path, script):
    compiler = tmp_path / "cc"
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    answer = compile_job(tmp_path, "c", "void k(float *o) {}", env={"CC": str(compiler)})
    assert_error(answer, "machine")
    assert re.search("[Kk]illed|No space", answer["message"])


def test_c_compiler_missing(tmp_path):
    answer = compile_job(tmp_path, "c", "void k(float *o) {}", env={"CC": "no-such-cc"})
    assert_error(answer, "machine", "no-such-cc", "C compiler")


@pytest.fixture(params=["c", pytest.param("cuda", marks=needs_toolkit)])
def language(request):
    return request.param


def kernel(language, body=""):
    return f"{'__global__ ' if language == 'cuda' else ''}void k(float *out) {{ {body} }}\n"


def test_digest_follows_the_code_and_not_the_macros(tmp_path, language):
    source = "#include <assert.h>\n#ifdef __CUDACC__\n"
    source += "namespace { __device__ float hidden; }\n#else\nstatic float hidden;\n#endif\n"
    source += kernel(language, "assert(out); out[0] = USED + hidden++;")

    def digest(place, used, idle):
        config = {"USED": used, "IDLE": idle}
        return compile_job(tmp_path / place, language, source, config=config)["digest"]

    assert digest("a", 1, 1) == digest("b", 1, 1000) != digest("c", 2, 1)


def test_digest_tells_apart_the_kernels_of_one_source(tmp_path, language):
    source = kernel(language) + kernel(language, "*out = 1;").replace("k(", "other(")
    first, second = (
        compile_job(tmp_path, language, source, config={"K": name}, kernel="K")["digest"]
        for name in ("k", "other")
    )
    assert first != second


def test_failed_assertion_has_one_detail_for_all_configs(tmp_path, language):
    source = '\ufeff#include <assert.h>\r\n#include "inc/limit.h"\r\n' + kernel(language)
    files = {"inc/limit.h": '\nstatic_assert(A < 4, "No space left on device");\n'}
    first, second = (
        compile_job(tmp_path / str(a), language, source, config={"A": a}, files=files)
        for a in (8, 16)
    )
    assert first["outcome"] == "compile_error"
    assert first["detail"] == second["detail"]
    assert re.match(r"inc/limit\.h[(:]2\b.*assert.*No space", first["detail"])


def test_error_names_the_line_after_a_flood_of_warnings(tmp_path, language):
    source = "#warning nothing much\n" * 999 + kernel(language, "out[0] = nonsense;")
    answer = compile_job(tmp_path, language, source)
    assert re.match(r"k\.cu?[(:]1000\b.*nonsense", answer["detail"])
    assert answer["detail"] in answer["log"]


def test_missing_header_names_the_cure(tmp_path, language):
    source = "#include <tile.h>\n" + kernel(language)
    files = {"inc/tile.h": ""}
    detail = compile_job(tmp_path, language, source, files=files)["detail"]
    assert all(word in detail for word in ("tile.h", "`files`", "`include_dirs`"))
    assert_ok(compile_job(tmp_path, language, source, files=files, include_dirs=["inc"]))


def test_bad_option(tmp_path, language):
    answer = compile_job(tmp_path, language, kernel(language), options=["--no-such-option"])
    assert_error(answer, "job", "options", "no-such-option")


def test_own_header_with_a_standard_name(tmp_path, language):
    source = '#include "math.h"\n' + kernel(language, "out[0] = MINE;")
    assert_ok(compile_job(tmp_path, language, source, files={"math.h": "#define MINE 1\n"}))


@needs_toolkit
class TestCuda:
    @pytest.mark.parametrize("order", [1, -1])
    def test_usual_headers_work_together_beside_short_parameter_names(self, tmp_path, order):
        headers = """stdint.h cstdint stddef.h math.h cmath float.h limits.h stdio.h stdlib.h
            string.h assert.h type_traits limits algorithm cuda.h cuda_runtime.h cuda_fp16.h
            cuda_bf16.h cuda_fp8.h mma.h cooperative_groups.h""".split()
        source = "".join(f"#include <{name}>\n" for name in headers[::order])
        source += """
            struct pair { int a; double b; };
            static_assert(offsetof(pair, b) == 8 && sizeof(CUtensorMap) == 128, "");
            static_assert(N + x + size == 9 && std::is_same<T, half>::value, "");
            static_assert(INT32_MAX == INT_MAX && FLT_MAX == std::numeric_limits<float>::max(), "");
            float twice(float v) { return 2 * v; }
            __global__ void k(float *out, const __grid_constant__ CUtensorMap map) {
                cooperative_groups::this_thread_block().sync();
                nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sum;
                nvcuda::wmma::fill_fragment(sum, NAN);
                std::uint64_t wide = UINT64_C(1) << 40;
                assert(out);
                memcpy(out, &wide, 8);
                printf("%f", std::max(twice(std::sqrt(out[2])), (float)T(out[3])));
                out[4] = (float)__nv_bfloat16(M_PI) + (float)__nv_fp8_e4m3(out[5]);
            }"""
        config = {"T": "half", "N": 2, "x": 3, "size": 4}
        assert_ok(compile_job(tmp_path, "cuda", source, config=config))

    def test_macro_that_the_source_redefines_keeps_its_value(self, tmp_path):
        source = '#undef A\n#define A 5\n#include <cuda_fp16.h>\nstatic_assert(A == 5, "");\n'
        assert_ok(compile_job(tmp_path, "cuda", source + kernel("cuda")))

    def test_what_nvcc_declares_unasked(self, tmp_path):
        source = "constexpr float lowest = -INFINITY;\n"
        source += kernel("cuda", "uint i = INT_MAX; int64_t j = i; out[j] = out[0] ? lowest : NAN;")
        assert_ok(compile_job(tmp_path, "cuda", source, options=["-std=c++11"]))

    @pytest.mark.parametrize(
        "source",
        [
            "typedef unsigned long uint64_t; typedef char int8_t;" + kernel("cuda", "*out = NAN;"),
            "const float INFINITY = 1e30f; typedef long uint;" + kernel("cuda"),
            "constexpr float M_PI = 3.14f;" + kernel("cuda"),
            "__global__ void k(float *o, cudaTextureObject_t t) { *o = tex1Dfetch<float>(t, 0); }",
        ],
    )
    def test_sources_that_rule_out_a_short_cut(self, tmp_path, source):
        assert_ok(compile_job(tmp_path, "cuda", source))

    def test_host_code_is_passed_over_and_lines_keep_their_numbers(self, tmp_path):
        source = """#include <cuda_runtime.h>
            #include <vector>
            static void report(cudaError_t e) { if (e) exit(1); }
            #define CHECK(call) report(call)
            float helper(float x) { return x + 1; }
            __global__ void k(float *out) { static_assert(A == 1, "no"); *out = helper(1); }
            extern "C" void launch(float *out, cudaStream_t s) { k<<<1, 1, 0, s>>>(out); }
            int main() { std::vector<float> v; float *p; CHECK(cudaMalloc(&p, 4)); launch(p, 0); }
            """
        assert_ok(compile_job(tmp_path, "cuda", source))
        refused = compile_job(tmp_path, "cuda", source, config={"A": 2})
        assert refused["detail"].startswith("k.cu(6): error: static assertion failed")

    def test_template_parameters_may_have_the_parameters_names(self, tmp_path):
        source = """#include <stdint.h>
            template <typename T, int A> __global__ void k(T *out) { *out = A + B; }"""
        config = {"T": "float", "A": 4, "B": 1}
        answer = compile_job(tmp_path, "cuda", source, kernel="k<T, A>", config=config)
        assert answer["kernels"][0]["name"] == "_Z1kIfLi4EEvPT_"

    def test_sizes_of_large_parameters(self, tmp_path):
        source = "struct S { char c[20000]; }; __global__ void k(char a, S s, short *o) {}"
        answer = compile_job(tmp_path, "cuda", source)
        assert answer["kernels"][0]["parameter_bytes"] == [1, 20000, 8]

    def test_names_are_lowered(self, tmp_path):
        source = """namespace a { __constant__ float table[2]; namespace b {
            template <class E, int W> __global__ void k(E *out) { *out = table[W]; } } }"""
        table = {"name": "w", "type": "f32", "count": 2, "symbol": "a::table", "pass": False}
        answer = compile_job(
            tmp_path, "cuda", source, kernel="a::b::k<float, A>", arguments=[OUT, table]
        )
        assert code_of(answer).startswith(b"\x7fELF")
        assert answer["kernels"][0]["name"] == "_ZN1a1b1kIfLi1EEEvPT_"
        assert answer["symbols"] == {"a::table": "_ZN1a5tableE"}

    @pytest.mark.parametrize("name", ["nope", "ns::nope<A>", "helper", "both"])
    def test_unknown_kernel(self, tmp_path, name):
        source = """namespace ns {} __device__ void helper() {}
            __global__ void both(int) {} __global__ void both(float) {} __global__ void k() {}"""
        launches = [{"kernel": each, "grid": [1], "block": [1]} for each in ("k", name)]
        answer = compile_job(
            tmp_path, "cuda", source, launches=launches, kernel=None, grid=None, block=None
        )
        assert_error(answer, "job", f"no kernel '{name}'")

    def test_template_that_refuses_one_value(self, tmp_path):
        source = "template <int W, int (*)[W - 1] = nullptr> __global__ void k(float *) {}"
        answer = compile_job(tmp_path, "cuda", source, kernel="k<A>", config={"A": 0})
        assert answer["outcome"] == "compile_error"

    @pytest.mark.parametrize(
        ("members", "words"),
        [
            ({"arch": "sm_70"}, "sm_70"),
            ({"options": ["-Xptxas=--no-such-option"]}, "no-such-option"),
            ({"options": ["-maxrregcount=many"]}, "maxrregcount"),
        ],
    )
    def test_target_that_cannot_work(self, tmp_path, members, words):
        assert_error(compile_job(tmp_path, "cuda", kernel("cuda"), **members), "job", words)

    @pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_90a", "sm_100"])
    @pytest.mark.parametrize("floats", [0, 1000])
    def test_resources_agree_with_ptxas(self, tmp_path, arch, floats):
        source = """extern __shared__ float extra[];
            extern "C" __global__ void other(float *o) { *o = 1; }
            extern "C" __global__ void __launch_bounds__(96) k(float *out) {
            #if A
                __shared__ float tile[A];
                tile[threadIdx.x] = out[9]; __syncthreads(); out[1] = tile[(int)out[2]];
            #endif
                out[0] = sinf(extra[threadIdx.x]); }"""
        answer = compile_job(tmp_path, "cuda", source, config={"A": floats}, arch=arch)
        found = answer["kernels"][0]
        assert found["max_threads"] == 96
        assert found["parameter_bytes"] == [8]
        # ptxas pads the static part to the alignment of the dynamic one.
        assert 4 * floats <= found["shared_bytes"] < 4 * floats + 16
        refused = compile_job(
            tmp_path,
            "cuda",
            source + "__global__ void big(char *o) { __shared__ volatile char s[1 << 20]; "
            "s[*o] = 1; }",
            config={"A": floats},
            arch=arch,
            options=["-Xptxas=-v"],
        )
        report = re.search(r"properties for k\n.*\n.*Used (\d+) registers", refused["log"])
        assert found["registers"] == int(report[1])

    def test_too_much_shared_memory_has_one_detail(self, tmp_path):
        source = """template <int W> __global__ void k(char *o) {
            __shared__ volatile char s[W]; s[*o] = 1; }"""
        first, second = (
            compile_job(tmp_path, "cuda", source, kernel="k<A>", config={"A": size})["detail"]
            for size in (60000, 70000)
        )
        assert first == second
        assert "too much shared data" in first

    def test_unusable_library(self, tmp_path):
        (tmp_path / "lib").mkdir()
        library = tmp_path / "lib" / "libnvrtc.so.13"
        subprocess.run(["cc", "-shared", "-o", library, "-xc", "/dev/null"], check=True)
        env = {"LD_LIBRARY_PATH": str(library.parent), "CUDA_HOME": ""}
        assert_error(compile_job(tmp_path, "cuda", kernel("cuda"), env=env), "machine", "NVRTC")

    def test_support_unit(self, tmp_path):
        job = {"name": "k", "language": "cuda", "source": "k.cu", "kernel": "k", "grid": [1]}
        job |= {"block": [1], "parameters": {"x": [1]}, "arguments": [OUT]}
        answer = Workplace(tmp_path, job, {"k.cu": ""}).compile(unit="support")
        assert code_of(answer).startswith(b"\x7fELF")
