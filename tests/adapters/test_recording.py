"""Programs record their calls as workloads."""

import json

from support.jobs import scale_job, write_job
from support.manual import EXAMPLES

KERNEL = """
    import torch, triton, triton.language as tl
    def quick(call, quantiles):
        return [1.0] * 3
    configs = [triton.Config({"BLOCK": n}) for n in (16, 32)]
    @triton.autotune(configs, key=["n"], do_bench=quick)
    @triton.jit
    def fill(out, bias, n, seed, ACT: tl.constexpr = "relu", BLOCK: tl.constexpr = 8):
        tl.store(out, n)
    def call(n, times=1, dtype=torch.float32, bias=None, **constants):
        for seed in range(times):
            fill[(1,)](torch.zeros(4, dtype=dtype, device="@DEVICE@"), bias, n, seed, **constants)
"""


def recorded(path):
    lines = map(json.loads, path.read_text().splitlines())
    return [(line["problem"], line["weight"]) for line in lines]


def test_tuned_stored_and_fallen_back_calls_add_up(python, tmp_path):
    script = """
        import os, threading, kernels, torch
        kernels.call(4, 3)
        kernels.call(4, 1, ACT="n + 1")
        lock = threading.Lock()
        kernels.fill.pre_hook = lambda *_, **__: lock
        kernels.fill.user_defined_pre_hook = True
        kernels.call(8, 2, torch.float16, torch.zeros(1, device="@DEVICE@"))
    """
    files = {"train.py": script, "kernels.py": KERNEL}
    variable, *_, program = EXAMPLES["drop-in.md#recording-a-workload"].split()
    done = python("-m", "isotune", program, files=files, **dict([variable.split("=")]))
    assert "fill: 2 configs in" in done.stderr and "left to its own tuner" in done.stderr
    done = python(
        "-m", "isotune", program, files={"pyproject.toml": "tool.isotune.record = 'shapes'"}
    )
    assert "configs in" not in done.stderr

    path = tmp_path / "shapes" / "kernels.fill.jsonl"
    usual = {"ACT": "relu", "bias_dtype": None, "n": 4, "out_dtype": "float32"}
    assert recorded(path) == [
        (usual, 6),
        ({**usual, "bias_dtype": "float32", "n": 8, "out_dtype": "float16"}, 4),
        ({**usual, "ACT": '"n + 1"'}, 2),
    ]
    assert sorted(each.name for each in path.parent.iterdir()) == [".lock", path.name]


def test_forks_threads_and_killed_processes_lose_no_count(python, tmp_path):
    script = """
        import os, signal, threading, kernels
        kernels.call(1, 5)
        for child in range(3):
            if not os.fork():
                kernels.call(1, 10)
                kernels.call(2, 7)
                os.kill(os.getpid(), signal.SIGKILL) if child else os._exit(0)
        for child in range(3):
            os.wait()
        kernels.fill.fn.run = lambda *_, **__: None  # The interpreter is not for threads.
        for thread in range(4):
            threading.Thread(target=kernels.call, args=(1, 500)).start()
    """
    files = {"a.py": script, "kernels.py": KERNEL.replace("@DEVICE@", "cpu")}
    variables = {"ISOTUNE_RECORD": "shapes", "ISOTUNE_TUNE": "0", "TRITON_INTERPRET": "1"}
    absent = str(tmp_path / "no.sock")
    done = python("-m", "isotune", "a.py", files=files, ISOTUNE_SOCKET=absent, **variables)
    assert "isotune:" not in done.stderr
    lines = recorded(tmp_path / "shapes" / "kernels.fill.jsonl")
    assert [(problem["n"], weight) for problem, weight in lines] == [(1, 2035), (2, 21)]


def test_helion_records_sizes_with_or_without_install(python, tmp_path):
    script = """
        import helion, helion.language as hl, isotune, torch
        def shifted(x, seed, shift: hl.constexpr = 1):
            out = torch.empty_like(x)
            for tile in hl.tile(x.size(0)):
                out[tile, :] = x[tile, :] + shift
            return out
        def listed(x):
            for tile in hl.tile(x.size(0)):
                x[tile] = 0
        isotune._dropin.helion_autotuner(None, ())  # imports the tuner
        config = helion.Config(block_sizes=[16])
        isotune._dropin.helion_tuner._find_config = lambda *_: config
        ours = helion.kernel(shifted, autotuner_fn=isotune.helion_autotuner)
        other = helion.kernel(listed, config=config)
        x = torch.ones(8, 4, device="@DEVICE@")
        for seed in range(3):
            ours(x, seed)
        ours(x[:2], seed=0, shift=2)
        other(x[0])
        isotune.install()
        other(x[0])
    """
    python("a.py", files={"a.py": script}, ISOTUNE_RECORD="shapes")
    usual = {"shift": 1, "x_0": 8, "x_1": 4, "x_dtype": "float32"}
    assert recorded(tmp_path / "shapes" / "shifted.jsonl") == [
        (usual, 3),
        ({**usual, "shift": 2, "x_0": 2}, 1),
    ]
    assert recorded(tmp_path / "shapes" / "listed.jsonl") == [({"x_0": 4, "x_dtype": "float32"}, 1)]


COUNTING = """
    import sys
    from isotune._dropin.problems import add_facts
    from isotune._dropin.recording import recorder
    def kernel():
        pass
    for given in eval(sys.argv[1]):
        facts = {}
        for name, value in given.items():
            add_facts(facts, name, value, sizes=True, numbers=True)
        recorder().count(kernel, facts)
"""


def test_a_job_reads_any_arguments_back_as_they_were(python, tmp_path, service):
    texts = ["N * 2", "x_0", "True", "", 'it\'s \\ "é"', "12", "relu"]
    calls = [{"x": (1, 2.5), "x_0": 3, "größe": 4, "defined": True, "s": text} for text in texts]
    calls.append({"x": 2**70})
    python("a.py", repr(calls), files={"a.py": COUNTING}, ISOTUNE_RECORD=".")
    problems = [problem for problem, _ in recorded(tmp_path / "kernel.jsonl")]
    read = []
    for problem in problems:
        job = scale_job(problem={"N": 8, **problem}, parameters={"WORK": [2]})
        read.append(service.cli.json("tune", write_job(tmp_path, job))["problem"])
    assert {problem["s"] for problem in read} == {*texts, None}
    named = {"x_0": 1, "x_1": 2.5, "x_0_": 3, "gr__e": 4, "defined_": True, "x": None}
    assert {"N": 8, "s": "relu", **named} in read


def test_trouble_with_the_folder_gives_one_warning(python, tmp_path):
    files = {"a.py": COUNTING, "shapes/kernel.jsonl": "my notes\n"}
    for folder, cause in [("a.py/shapes", "Not a directory"), ("shapes", "is not a workload")]:
        done = python("a.py", "[{'n': 1}, {'n': 2}]", files=files, ISOTUNE_RECORD=folder)
        assert done.stderr.count("calls are not being recorded") == 1 and cause in done.stderr
    assert (tmp_path / "shapes" / "kernel.jsonl").read_text() == "my notes\n"


def test_nothing_stands_before_a_call_when_recording_is_off():
    import helion

    from isotune._dropin import helion_tuner, triton_tuner

    assert triton_tuner.Autotuner.run is triton_tuner._run_tuned
    assert not helion_tuner._Calls.watch()
    assert helion.Kernel.__call__.__module__.startswith("helion.")
