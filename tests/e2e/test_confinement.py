"""What workers can reach under Landlock."""

import json
import sys
from pathlib import Path

import pytest

from support.landlock import needs_landlock
from support.toolkit import HAS_TOOLKIT
from support.worker_link import Workplace

pytestmark = needs_landlock
OUT = {"name": "out", "type": "f32", "count": 4, "role": "out"}


@pytest.fixture(params=["c", "cuda"])
def include(request, tmp_path):
    """Compiles a source that includes a header, made at a path below the test's folder."""
    cuda = request.param == "cuda"
    if cuda and not HAS_TOOLKIT:
        pytest.skip("no CUDA toolkit")
    name = "k.cu" if cuda else "k.c"
    job = {"name": "k", "language": request.param, "source": name, "kernel": "k"}
    job |= {"parameters": {"A": [1]}, "arguments": [OUT]}
    job |= {"grid": [1], "block": [1]} if cuda else {}

    def attempt(relative, **env):
        header = tmp_path / relative
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text("#define VALUE 1\n#warning private words\n")
        source = f'#include "{header}"\n{"__global__" * cuda} void k(float *o) {{ *o = VALUE; }}'
        answer = Workplace(tmp_path, job, {name: source}, env=env).compile({"A": 1})
        assert "private words" not in json.dumps(answer)
        return answer["outcome"]

    return attempt


def test_compiler_reads_the_snapshot_and_nothing_beside_it(include):
    assert include("state/job/files/own.h") == "ok"
    assert include("elsewhere/other.h") == "compile_error"
    assert include("state/other.h") == "compile_error"


def test_state_stays_hidden_inside_an_allowed_folder(include, tmp_path):
    assert include("elsewhere/other.h", LD_LIBRARY_PATH=str(tmp_path)) == "ok"
    assert include("state/other.h", LD_LIBRARY_PATH=str(tmp_path)) == "compile_error"
    assert include("state/sub/other.h", LD_LIBRARY_PATH=f"{tmp_path}/state/sub") == "compile_error"


def test_it_can_be_switched_off(include):
    assert include("state/other.h", ISOTUNE_LANDLOCK="0") == "ok"


@pytest.mark.parametrize("role", ["compile", "run"])
@pytest.mark.parametrize("state_name", ["state", "link"])
def test_program_reaches_all_but_the_state(tmp_path, role, state_name):
    allowed = [
        "open('beside/file', 'a')",
        "open('beside/new', 'w')",
        "open('state/job/files/try.py')",
        "open('state/job/scratch/new', 'w')",
        "os.rename('state/job/scratch/new', 'beside/moved')",
        "os.listdir('.')",
    ]
    refused = [
        "open('state/store')",
        "open('link/store')",
        "open('state/store', 'a')",
        "os.truncate('state/store', 0)",
        "os.remove('state/store')",
        "os.link('state/store', 'beside/store')",
        "os.rename('state', 'beside/state')",
        "open('state/new', 'w')",
        "open('state/job/files/try.py', 'a')",
    ]
    script = f"""import json, os
report = open('worked', 'w')
os.chdir({str(tmp_path)!r})
for action in {allowed + refused!r}:
    try:
        eval(action)
        print(action, file=report)
    except OSError:
        pass
"""
    program = [sys.executable, "try.py"]
    job = {"name": "p", "language": "command", "parameters": {"A": [1]}, "files": ["try.py"]}
    job |= {"command": program, "build": program if role == "compile" else ["true"]}
    place = Workplace(tmp_path, job, {"try.py": script})
    (place.state / "store").write_text("results")
    (tmp_path / "link").symlink_to(place.state)
    (tmp_path / "beside").mkdir()
    (tmp_path / "beside" / "file").touch()
    place.setup["state"] = str(tmp_path / state_name)

    folder = place.compile({"A": 1})["folder"]
    if role == "run":
        with place.start("run") as worker:
            assert worker.answer()["type"] == "ready"
            worker.ask({"type": "run", "config": {"A": 1}, "folder": folder})
    assert (Path(folder) / "worked").read_text().splitlines() == allowed
