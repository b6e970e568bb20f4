"""Programs as candidates, the hand-over to Python, and what ends with a worker."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from support.programs import ROOT, is_running, wait_until
from support.toolkit import needs_toolkit
from support.worker_link import Worker, Workplace

TIME = """echo '{"time_ms": 1.5}'"""
# Leaves the group and the session, keeps the pipes, and says who it is.
ESCAPE = "(setsid sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 600' &); "
ESCAPE += "until [ -e pid ]; do sleep 0.05; done; "


def workplace(folder, command, *, files=None, config=None, **members):
    job = {"name": "p", "language": "command", "command": command, "gpu": False, **members}
    job["parameters"] = {name: [value] for name, value in (config or {"A": 1}).items()}
    job["files"] = list(files or {})
    return Workplace(folder, job, files or {})


def run_request(place, config=None):
    config = config or {"A": 1}
    built = place.compile(config)
    assert built.get("outcome") == "ok", built
    return {"type": "run", "unit": "candidate", "config": config, "folder": built["folder"]}


def run(place, config=None):
    request = run_request(place, config)
    with place.start("run") as worker:
        assert worker.answer()["type"] == "ready"
        return {**worker.ask(request), "folder": Path(request["folder"])}


def run_shell(folder, script):
    return run(workplace(folder, ["sh", "-c", script]))


def escaped_pid(folder):
    path = Path(folder) / "pid"
    return int(wait_until(lambda: path.exists() and path.read_text(), "the program to start"))


def test_values_arrive_as_arguments_and_in_the_environment(tmp_path):
    script = f"""#!{sys.executable}
import json, os, sys
seen = [sys.argv[1:], *(json.loads(os.environ["ISOTUNE_" + n]) for n in ("CONFIG", "PROBLEM"))]
json.dump(seen + [os.path.exists("/proc/self/fd/3")], open("seen", "w"))
print('{{"time_ms": 0.25}}\\r\\n')
print("chatter", file=sys.stderr)
"""
    config = {"A": 2**60 + 1, "S": "a b; $(touch x) {A}", "B": True, "L": [1, None], "F": 0.1}
    command = ["./bin/bench", "-a{A}", "{S}", "{B}{F}", "{L}", "{N}", '{"x": {N} } {{Z}} {', ""]
    place = workplace(
        tmp_path, command, files={"bin/bench": script}, config=config, problem={"N": 64}
    )
    answer = run(place, config)
    assert answer["samples_ms"] == [0.25]
    arguments = [f"-a{2**60 + 1}", config["S"], "true0.1", "[1,null]", "64", '{"x": 64 } {Z} {', ""]
    seen = json.loads((answer["folder"] / "seen").read_text())
    assert seen == [arguments, config, {"N": 64}, False]


def test_build_runs_in_a_copy_and_each_request_starts_the_program(tmp_path):
    place = workplace(
        tmp_path,
        ["sh", "-c", 'echo >>runs; echo "{\\"time_ms\\": $(cat data runs | wc -l)}"'],
        files={"data": "1\n"},
        build=["sh", "-c", "echo {A} >>data"],
    )
    request = run_request(place)
    with place.start("run") as worker:
        assert worker.answer()["type"] == "ready"
        assert worker.ask({"type": "prepare"})["outcome"] == "ok"
        assert [worker.ask(request)["samples_ms"] for _ in range(2)] == [[3], [4]]
        assert worker.phases == ["launch", "launch"]
    assert (place.files / "data").read_text() == "1\n"


@pytest.mark.parametrize(
    ("script", "outcome", "detail", "general"),
    [
        (f"{TIME}; kill -SEGV $$", "crash", "sh was killed by SIGSEGV", False),
        (f"{TIME}; exit 3", "crash", "sh exited with status 3", True),
        ('echo "no $PWD/x" >&2; exit 1', "crash", "sh exited with status 1: no x", True),
        ("true", "crash", "sh printed no result", True),
        (f"{TIME}; echo done", "crash", "sh printed no result", True),
        (f"{TIME} >&2", "crash", "sh printed no result", True),
        ("""echo '{"time_ms": 0}'""", "crash", "not a positive number", True),
        ("""echo '{"time_ms": "1"}'""", "crash", "not a positive number", True),
        ("""echo '{"outcome": "bad", "time_ms": 1}'""", "crash", 'unknown outcome "bad"', True),
        ("""echo '{"outcome": "wrong_result", "detail": "a[3]"}'""", "wrong_result", "a[3]", False),
        ("""echo '{"outcome": "over_limit"}'; exit 1""", "over_limit", "reported", False),
    ],
)
def test_failures(tmp_path, script, outcome, detail, general):
    answer = run_shell(tmp_path, script)
    assert (answer["outcome"], answer.get("general", False)) == (outcome, general)
    assert detail in answer["detail"]


def test_flood_is_capped_and_its_tail_kept(tmp_path):
    flood = "head -c 20000000 /dev/zero; head -c 100000 /dev/zero | tr '\\0' '\\377'; echo"
    assert run_shell(tmp_path, f"{flood}; {TIME}")["samples_ms"] == [1.5]
    assert run_shell(tmp_path, f"{flood}; echo last words")["log"].endswith("last words\n")


@pytest.mark.parametrize(
    ("program", "words"),
    [("no-such-program", "not on PATH"), ("./absent", "No such file"), ("./text", "#! line")],
)
def test_program_that_cannot_start(tmp_path, program, words):
    files = {"text": "echo\n"}
    at_build = workplace(tmp_path, ["true"], files=files, build=[program]).compile({"A": 1})
    for answer in (at_build, run(workplace(tmp_path, [program], files=files))):
        assert answer["kind"] == "job"
        assert program in answer["message"] and words in answer["message"]


def test_failed_build(tmp_path):
    def build(script):
        return workplace(tmp_path, ["true"], build=["sh", "-c", script]).compile({"A": 1})

    answer = build('echo start; echo "$PWD/k.c:3: error: no" >&2; echo stop >&2; exit 2')
    assert (answer["outcome"], answer["detail"]) == ("compile_error", "k.c:3: error: no")
    assert build("echo bad tile; exit 2")["detail"] == "sh exited with status 2: bad tile"
    assert build("echo x | cat >/dev/full")["kind"] == "machine"
    assert build("kill -9 $$")["kind"] == "machine"


def test_child_that_holds_the_pipe_is_killed_before_the_result(tmp_path):
    answer = run_shell(tmp_path, ESCAPE + TIME)
    assert answer["samples_ms"] == [1.5]
    assert not is_running(escaped_pid(answer["folder"]))


def test_program_ends_when_the_stream_closes(tmp_path):
    place = workplace(tmp_path, ["sh", "-c", ESCAPE + "sleep 600"])
    request = run_request(place)
    with place.start("run") as worker:
        worker.send(request)
        pid = escaped_pid(request["folder"])
        worker.socket.close()
        worker.wait()
        assert not is_running(pid)


def test_guard_kills_listed_groups_and_their_descendants(tmp_path):
    place = workplace(tmp_path, ["sh", "-c", ESCAPE + "sleep 600"])
    request = run_request(place)
    with place.start("run") as listed, place.start("run") as spared:
        listed.send(request)
        pid = escaped_pid(request["folder"])
        with Worker("guard", None, place.env) as guard:
            lines = "+{0}\n+{1}\n-{1}\nnonsense\n+{1}".format(
                listed.process.pid, spared.process.pid
            )
            guard.socket.sendall(lines.encode())
            guard.socket.close()
            assert guard.wait() == 0
        assert listed.wait() == -signal.SIGKILL
        wait_until(lambda: not is_running(pid), "the descendant to die")
        assert spared.answer()["type"] == "ready"
        assert spared.ask({"type": "prepare"})["outcome"] == "ok"


def test_builds_yield_to_runs(tmp_path):
    place = workplace(
        tmp_path, ["sh", "-c", f"nice >>seen; {TIME}"], build=["sh", "-c", "nice >seen"]
    )
    build, program = map(int, (run(place)["folder"] / "seen").read_text().split())
    assert program == os.nice(0)
    assert build == min(program + 5, 19)


def python_workplace(folder, interpreter):
    job = {"name": "p", "language": "python", "source": "k.py", "kernel": "make"}
    job |= {"interpreter": interpreter, "parameters": {"A": [1]}, "problem": {"N": "4 * 4"}}
    return Workplace(folder, job | {"tolerance": {"rtol": 0.5}}, {"k.py": ""})


@pytest.mark.parametrize(("cache", "flush_bytes"), [("cold", 2048), ("warm", 0)])
def test_python_gets_the_setup_and_the_unread_stream(tmp_path, cache, flush_bytes):
    interpreter = tmp_path / "interpreter"
    interpreter.write_text(f"""#!{sys.executable}
import json, os, sys
seen = dict(argv=sys.argv[1:3], setup=json.load(open(int(sys.argv[3]))))
seen["next"] = os.read(3, 99).decode()
os.write(3, json.dumps(dict(seen, type="seen")).encode() + b"\\n")
""")
    interpreter.chmod(0o755)
    place = python_workplace(tmp_path, str(interpreter))
    place.setup["job"]["timing"] = {"cache": cache}
    place.setup["device"] = {**place.setup["device"], "l2_bytes": 1024}
    with Worker("serve", None, place.env) as worker:
        worker.socket.sendall(json.dumps({"type": "setup", **place.setup}).encode() + b"\nmore\n")
        seen = worker.answer()
    assert seen["type"] == "seen", seen
    assert seen["argv"][0].endswith("/isotune/_boot.py") and seen["argv"][1] == "serve"
    assert seen["next"] == "more\n"
    added = {"problem": {"N": 16}, "source": "k.py", "function": "make", "rtol": 0.5}
    added.update(deterministic=False, outputs={}, values={"A": [1]})
    policy = seen["setup"].pop("policy")
    assert (policy["tolerances"]["f32"][0], policy["flush_bytes"]) == (2e-4, flush_bytes)
    assert seen["setup"] == {"type": "setup", **place.setup, **added}


def test_missing_interpreter(tmp_path):
    with python_workplace(tmp_path, "no-such-python").start("probe") as worker:
        answer = worker.answer()
    assert answer["kind"] == "job" and "no-such-python" in answer["message"]


@needs_toolkit
def test_example_builds(tmp_path):
    example = ROOT / "kernels" / "command"
    job = json.loads((example / "job.json").read_text())
    files = {name: (example / name).read_bytes() for name in job["files"]}
    answer = Workplace(tmp_path, job, files, device={"arch": "sm_90"}).compile(job["default"])
    assert answer.get("outcome") == "ok", answer
    assert os.access(Path(answer["folder"]) / job["command"][0], os.X_OK)
