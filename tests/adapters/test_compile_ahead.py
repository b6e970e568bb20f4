"""The GPU's side of compiling, with the real compilers and a driver that finds no device."""

import json
import os
import textwrap

import pytest

from support import no_device
from support.python_link import GPU, Server, serving, workplace

pytestmark = pytest.mark.no_gpu

COPY = """
    import torch, triton, triton.language as tl
    @triton.jit
    def copy(out, x, BLOCK: tl.constexpr):
        tl.static_assert(BLOCK <= 512, "too wide")
        tl.store(out + tl.arange(0, BLOCK), tl.load(x + tl.arange(0, BLOCK)))
"""
JOB = """
    import helion, helion.language as hl
    SMS = torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count
    assert SMS == 132 and triton.runtime.driver.active.get_current_target().arch == 90
    class Copy(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x * 1)
        @staticmethod
        def backward(context, gradient):
            assert gradient.is_cuda
            copy[(1,)](gradient, gradient, 32)
            return gradient
    def negated(x):
        assert x.is_cuda
        out = torch.empty_like(x)
        for tile in hl.tile(x.size(0)):
            out[tile] = -x[tile]
        return out
    def make(config):
        x = torch.randn(1024).cuda().softmax(0)[config.get("offset", 0) :]
        assert x.is_cuda and x.device.type == "cuda"
        if config.get("case") == "default_device":
            torch.set_default_device("cuda")
            return lambda: copy[(1,)](torch.empty(64), torch.tensor([1.0] * 64), 64)
        if config.get("case") == "backward":
            return lambda: Copy.apply(x.requires_grad_()).sum().backward()
        if config.get("case") == "helion":
            return lambda: helion.kernel(negated, config=helion.Config(block_sizes=[128]))(x)
        out = torch.empty(1024, device=x.device)
        return lambda: copy[(1,)](out, x, config["BLOCK"] or int(x[0]))
"""
# A program on a GPU that is only described. It saves the request that it would have sent.
CAPTURING = """
    import json, os, sys
    from isotune._worker.stand_in import StandIn
    StandIn(json.loads(sys.argv[1]))
    import isotune, torch, triton
    from isotune import _capture, _parcels
    from isotune._dropin.session import session
    from isotune._internals.torch import allow_tensors_without_data, phantom
    allow_tensors_without_data()
    torch.cuda.get_device_properties(0).uuid = "0"
    torch.cuda.is_current_stream_capturing = lambda: False
    _capture.storage_bytes = lambda tensor: tensor
    _capture._refuse_overlaps = lambda _: None
    _capture.Writer = lambda _: _parcels.Writer([])
    _parcels.Writer.add_tensor = lambda *_: _parcels.Span(True, 0, 0)
    def save(method, job, progress=None, fds=()):
        if method == "best":
            raise isotune.NotStoredError("")
        open("request", "w").write(json.dumps([job.source, job.members]))
        open("parcel", "wb").write(os.pread(fds[0], 1 << 24, 0))
        os._exit(0)
    session.ask, session.preload = save, lambda source: None
    def tensor(*shape, offset=0):
        return phantom(torch.float16, shape, torch.empty(shape).stride(), offset)
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return no_device.build(tmp_path_factory.mktemp("driver"))


def compiled(server, **config):
    request = {"type": "compile", "unit": "candidate", "config": config}
    return server.fork("compile").ask(request)


def cached(folder, pattern):
    return list((folder / "state" / "job" / "scratch" / "triton").glob(f"*/{pattern}"))


def test_a_jobs_function_is_rehearsed_without_data(tmp_path, driver):
    fine = {"type": "result", "outcome": "ok"}
    with serving(tmp_path, COPY + JOB, driver=driver) as server:
        for offset in (0, 1):
            assert compiled(server, BLOCK=512, offset=offset) == fine
        wide_loads = sorted("ld.global.v4" in ptx.read_text() for ptx in cached(tmp_path, "*.ptx"))
        assert wide_loads == [False, True], "a slice must specialise as a real one would"
        assert cached(tmp_path, "__triton_launcher*.so")
        for count, case in enumerate(("default_device", "backward", "helion"), start=3):
            assert compiled(server, case=case) == fine
            assert len(cached(tmp_path, "*.cubin")) == count
        refused = compiled(server, BLOCK=1024)
        assert refused["outcome"] == "compile_error"
        assert refused["detail"] == "CompileTimeAssertionFailure: too wide"
        assert "Tensor.item() cannot be called" in compiled(server, BLOCK=0)["lost"]
        assert not no_device.has_initialised(driver, server.worker.process.pid)


@pytest.fixture
def serve_call(python, tmp_path, driver):
    """serve_call(PROGRAM) gives the server for the program's first call, and the job."""
    workers = []

    def serve(program):
        files = {"program.py": textwrap.dedent(CAPTURING) + textwrap.dedent(program)}
        variables = {"LD_LIBRARY_PATH": str(driver), "TRITON_INTERPRET": "0", "ISOTUNE_STRICT": "1"}
        variables["TRITON_CACHE_DIR"] = str(tmp_path / "state" / "job" / "scratch" / "triton")
        python("program.py", json.dumps(GPU), files=files, **variables)
        source, job = json.loads((tmp_path / "request").read_text())
        workers.append(worker := workplace(tmp_path, source, driver).start("serve"))
        assert worker.answer() == {"type": "attachments"}
        parcel = os.open(tmp_path / "parcel", os.O_RDONLY)
        assert worker.ask({"type": "attachments"}, [parcel]) == {"type": "ready"}
        return Server(worker), job

    yield serve
    for worker in workers:
        assert not no_device.has_initialised(driver, worker.process.pid)
        worker.__exit__()


def test_triton_configs_with_one_binary_and_grid_share_a_digest(serve_call, tmp_path):
    call = """
    configs = [triton.Config({"BLOCK": 512}, num_stages=stages) for stages in (1, 2, 3)]
    configs.append(triton.Config({"BLOCK": 1024}))
    def grid(meta):
        return (1 + (meta["num_stages"] == 3),)
    isotune.autotune(configs, key=[])(copy)[grid](tensor(512), tensor(512, offset=1))
    """
    server, job = serve_call(COPY + call)
    one, two, other_grid, wide = (compiled(server, **config) for config in job["configs"])
    assert one["digest"] == two["digest"] != other_grid["digest"]
    assert wide["outcome"] == "compile_error"
    assert not any("ld.global.v" in ptx.read_text() for ptx in cached(tmp_path, "*.ptx"))


@pytest.mark.parametrize("static_shapes", [True, False])
def test_helion_binds_once_and_compiles_what_it_generates(serve_call, tmp_path, static_shapes):
    server, job = serve_call(f"""
        import helion, helion.language as hl
        @helion.kernel(autotuner_fn=isotune.helion_autotuner, static_shapes={static_shapes})
        def product(a, b, epilogue):
            out = torch.empty([a.size(0), b.size(1)], dtype=a.dtype, device=a.device)
            for row, column in hl.tile(out.size()):
                total = hl.zeros([row, column], dtype=torch.float32)
                for inner in hl.tile(a.size(1)):
                    total = torch.addmm(total, a[row, inner], b[inner, column])
                out[row, column] = epilogue(total, column)
            return out
        def main(bias):
            product(tensor(4096, 512), tensor(512, 4096), lambda total, at: total + bias[at])
        main(tensor(4096))
    """)
    assert "block_sizes_0 * block_sizes_1 <= 8192 * num_warps" in job["constraints"]
    default = job["configs"][0]
    changes = [{}, {"num_warps": 2}, {"pid_type": "persistent_blocked"}]
    changes.append({"indexing_0": "tensor_descriptor"})
    results = [compiled(server, **{**default, **change}) for change in changes]
    assert all(result["outcome"] == "ok" and "lost" not in result for result in results), results
    assert len({result["digest"] for result in results}) == len(cached(tmp_path, "*.cubin")) == 4
    # Only persistent kernels use this.
    assert compiled(server, **{**default, "num_sm_multiplier": 4})["digest"] == results[0]["digest"]


def test_compiles_are_announced_without_the_hooks_of_triton_3_5(python, tmp_path, driver):
    program = """
        import json, sys
        from isotune._worker.stand_in import StandIn
        StandIn(json.loads(sys.argv[1]))
    """
    watching = """
        from isotune._internals import triton as internals
        from triton.compiler import ASTSource
        from triton.runtime.jit import JITFunction
        if hasattr(JITFunction, "_do_compile"):
            del JITFunction._do_compile
        triton.runtime.driver.active.utils.load_binary = lambda *_: (
            (1, 1, 8, 0) if triton.__version__ < "3.4" else (1, 1, 8, 0, 1024)
        )
        heard = []
        internals.watch_compiles(heard.append, lambda: heard.append("miss"))
        types = {"out": "*fp32", "x": "*fp32", "BLOCK": "constexpr"}
        for _ in range(2):
            kernel = triton.compile(ASTSource(copy, types, {"BLOCK": 32}))
            assert kernel.run and kernel.run
        assert heard == ["compile", "miss", "launch", "compile", "launch"], heard
    """
    files = {"program.py": "".join(map(textwrap.dedent, (program, COPY, watching)))}
    variables = {"LD_LIBRARY_PATH": str(driver), "TRITON_INTERPRET": "0"}
    variables["TRITON_CACHE_DIR"] = str(tmp_path / "triton")
    python("program.py", json.dumps(GPU), files=files, **variables)
