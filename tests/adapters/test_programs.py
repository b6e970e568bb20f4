"""Whole programs, unedited, under `python -m isotune`."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest

LIBRARY = """
    import triton, triton.language as tl
    from . import helpers
    @triton.autotune([triton.Config({"PARTS": n}) for n in (1, 2, 3)], key=["n"])
    @triton.jit
    def NAME(out, work, x, n, PARTS: tl.constexpr):
        i = tl.arange(0, 64)
        tl.store(work + i, PARTS)
        tl.store(out + i, helpers.twice(tl.load(x + i)))
"""
HELPERS = """
    import os, triton, triton.language as tl
    open(os.path.dirname(__file__) + "/imports", "a").write("x")
    @triton.jit
    def twice(x):
        return x + x
"""
SCRIPT = """
    import torch
    from library.kernels import NAME
    def main(*_):
        out, work, x = (torch.randn(64, device="@DEVICE@") for _ in range(3))
        NAME[(1,)](out, work, x, 64)
        assert torch.equal(out, 2 * x)
        print("right")
    if __name__ == "__main__":
        START
"""
SETTINGS = '[tool.isotune]\nstrict = true\n[tool.isotune.NAME]\nscratch = ["work"]\n'


def project(name, start="main()"):
    files = {"library/__init__.py": "", "library/kernels.py": LIBRARY, "train.py": SCRIPT}
    files |= {"library/helpers.py": HELPERS, "pyproject.toml": SETTINGS}
    return {
        path: text.replace("NAME", name).replace("START", start) for path, text in files.items()
    }


def said(stderr):
    """Its lines, less a warning that depends on the machine's load."""
    return re.sub(r".*timings are suspect.*\n.*\n", "", stderr).splitlines()


def test_a_library_is_tuned_once_and_again_when_it_changes(python, tmp_path):
    files = project("library_kernel")
    first = python("-m", "isotune", "train.py", files=files)
    assert first.stdout == "right\n"
    assert first.stderr.startswith("isotune: library_kernel: 3 configs in ")
    assert len(said(first.stderr)) == 1
    assert (tmp_path / "library" / "imports").read_text() == "x", "workers must not import it"
    second = python("-m", "isotune", "-m", "train")
    assert (second.stdout, said(second.stderr)) == ("right\n", [])
    files["library/helpers.py"] = HELPERS.replace("x + x", "2 * x")
    assert "3 configs in" in python("-m", "isotune", "train.py", files=files).stderr


def test_a_module_that_only_a_hook_imports_counts(python):
    files = project("hooked_kernel")
    hook = "def hook(*_, **__):\n        import near\n    @triton.autotune("
    library = files["library/kernels.py"].replace("@triton.autotune(", hook)
    files["library/kernels.py"] = library.replace('key=["n"]', 'key=["n"], pre_hook=hook')
    files |= {"near.py": "import deep", "deep.py": "VALUE = 1"}
    assert "3 configs in" in python("-m", "isotune", "train.py", files=files).stderr
    assert not said(python("-m", "isotune", "train.py", files=files).stderr)
    changed = python("-m", "isotune", "train.py", files={"deep.py": "VALUE = 2"})
    assert "3 configs in" in changed.stderr


def test_a_kernel_of_a_notebook_is_tuned(python):
    notebook = '''
        import linecache, sys, isotune
        isotune.install()
        cell = """if True:
            import enum, torch, triton, triton.language as tl
            class Mode(enum.IntEnum):
                FAST = 1
            WIDTH = 64
            @triton.autotune([triton.Config({"B": b}) for b in (1, 2)], key=["mode"])
            @triton.jit
            def in_a_cell(out, mode: tl.constexpr, B: tl.constexpr, W: tl.constexpr = WIDTH):
                tl.store(out + tl.arange(0, W), 5.0)
            out = torch.zeros(64, device="@DEVICE@")
            in_a_cell[(1,)](out, Mode.FAST)
            print(out.sum().item())
        """
        linecache.cache["<cell 1>"] = (len(cell), None, cell.splitlines(True), "<cell 1>")
        exec(compile(cell, "<cell 1>", "exec"))
    '''
    done = python("notebook.py", files={"notebook.py": notebook}, ISOTUNE_STRICT="1")
    assert done.stdout == "320.0\n" and "in_a_cell: 2 configs in" in done.stderr


@pytest.mark.parametrize("outside", [False, True], ids=["inside", "outside"])
def test_ranks_share_one_search(python, service, outside):
    before = service.log.count(": tuning on")
    launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    words = ["-m", "isotune", *launcher] if outside else [*launcher, "-m", "isotune"]
    done = python(*words, "train.py", files=project(f"ranked_{outside}"))
    assert done.stdout.count("right") == 2
    assert service.log.count(": tuning on") == before + 1


def test_spawned_processes_are_tuned_too(python):
    files = project("spawned", start="torch.multiprocessing.spawn(main)")
    assert "spawned: 3 configs in" in python("-m", "isotune", "train.py", files=files).stderr


def test_progress_shows_on_a_terminal(python, tmp_path):
    python("-c", "", files=project("watched"))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "isotune", "train.py"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
            raise OSError
    assert process.returncode == 0
    assert b"\r\x1b[Kisotune: watched: search, " in shown and b"/3 configs" in shown
    assert b"\r\x1b[Kisotune: watched: 3 configs in" in shown


def test_a_doubt_is_repeated_though_warnings_are_off_and_stderr_is_a_logger(python):
    start = """import sys, types, warnings
        warnings.filterwarnings("ignore")
        sys.stderr = types.SimpleNamespace(write=sys.stdout.write, flush=sys.stdout.flush)
        main()"""
    files = {**project("doubted", start), "pyproject.toml": ""}
    runs = [
        python("-m", "isotune", "train.py", files=files, ISOTUNE_FORCE=force) for force in "001"
    ]
    assert ["3 configs (2 wrong_result) in" in run.stdout for run in runs] == [True, False, True]
    assert all("the reference (PARTS=1, " in run.stdout for run in runs)


def test_without_a_daemon_it_warns_or_if_strict_stops(python, tmp_path):
    nowhere = {"ISOTUNE_SOCKET": str(tmp_path / "none")}
    done = python("-m", "isotune", "train.py", files=project("alone"), status=1, **nowhere)
    assert "alone: isotune cannot tune it, and is set to be strict: no daemon" in done.stderr
    done = python("-m", "isotune", "train.py", status=None, ISOTUNE_STRICT="0", **nowhere)
    assert done.stderr.count("alone: left to its own tuner") == 1


def test_an_import_may_ask_for_the_gpu_or_use_it(python, device, tmp_path):
    asks = """
        import torch, helion
        def count():
            return torch.cuda.get_device_properties(0).multi_processor_count
        SMS = torch.cuda.is_available() and count()
        def make(config):
            x = torch.rand(8, device="@DEVICE@", requires_grad=True)
            work = isotune.scratch(torch.full((8,), float(config["A"]), device=x.device))
            assert not SMS or SMS == count()
            def step():
                (x * 3).sum().backward()
                return x.grad, work[2:]
            return step
        import isotune
    """
    uses = """
        import torch
        X = torch.rand(8, device="@DEVICE@")
        def make(config):
            return lambda: X + 1
    """
    tune = """
        import isotune, json, sys
        for name in ("asks", "uses"):
            job = {"name": name, "source": name + ".py", "kernel": "make"}
            job |= {"interpreter": sys.executable, "configs": [{"A": 1}, {"A": 2}]}
            answer = isotune.tune(job)
            warnings = [each for each in answer.get("warnings", []) if "suspect" not in each]
            print(json.dumps([answer["counts"], warnings]))
    """
    done = python("tune.py", files={"asks.py": asks, "uses.py": uses, "tune.py": tune})
    asked, used = map(json.loads, done.stdout.splitlines())
    assert asked == [{"ok": 2}, []] and used[0] == {"ok": 2}
    assert [text.partition(",")[0] for text in used[1]] == (
        ["importing uses.py uses the GPU"] if device == "cuda" else []
    )


MISALIGNED = """
    import torch, triton, triton.language as tl
    @triton.autotune([triton.Config({"CLAIM": n}, num_warps=1) for n in (4, 1, 2)], key=[])
    @triton.jit
    def rows(out, x, stride, CLAIM: tl.constexpr):
        start = tl.multiple_of(tl.program_id(0) * stride, CLAIM)
        i = tl.arange(0, 1024)
        tl.store(out + tl.program_id(0) * 1024 + i, tl.load(x + start + i))
    x = torch.randn(64, 1027, device="cuda")
    out = torch.empty(64, 1024, device="cuda")
    rows[(64,)](out, x, x.stride(0))
    assert torch.equal(out, x[:, :1024])
    print(rows.best_config.kwargs)
"""


@pytest.mark.gpu
def test_a_script_that_dies_of_a_misaligned_address_finishes(python, tmp_path):
    alone = python("rows.py", files={"rows.py": MISALIGNED}, status=1)
    assert "misaligned address" in alone.stderr
    cache = tmp_path / "cache"
    done = python("-m", "isotune", "rows.py", TRITON_CACHE_DIR=str(cache))
    assert len(list(cache.glob("*/rows.cubin"))) == 3, "the workers compile into the caller's cache"
    assert done.stdout == "{'CLAIM': 1}\n" and "2 misaligned_address" in done.stderr


@pytest.mark.gpu
def test_later_faults_are_found_on_a_few_sms(python):
    many = MISALIGNED.replace("num_warps=1)", "num_warps=w) for w in (1, 2, 4)")
    done = python("-m", "isotune", "rows.py", files={"rows.py": many.replace("64", "8192")})
    assert done.stdout == "{'CLAIM': 1}\n" and "6 misaligned_address" in done.stderr
