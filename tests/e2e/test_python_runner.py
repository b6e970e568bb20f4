"""`python -m isotune` and its settings, as far as they need no framework."""

import importlib
import random
import subprocess
import sys

import pytest

from support.manual import EXAMPLES
from support.programs import BUILD

PACKAGE = BUILD / "share" / "isotune" / "python"
TELLS = """
import os, pickle, sys, beside
class Mine: pass
print(sys.argv, sys.path[0], __name__, __file__, input(), sorted(sys.modules.keys() & {"torch"}))
pickle.loads(pickle.dumps(Mine()))
exec(sys.argv[1])
"""


@pytest.mark.parametrize(
    "words",
    [
        ["a folder/main.py", "pass", "--help", "-m"],
        ["a folder/main.py", "sys.exit(7)"],
        ["a folder/main.py", "sys.exit('no')"],
        ["a folder/main.py", "1 / 0"],
        ["a folder/main.py", "os.abort()"],
        ["a folder/main.py", "import atexit; atexit.register(lambda: print(pickle.dumps(Mine)))"],
        ["a folder/broken.py"],
        ["-m", "module", "sys.exit(3)"],
        ["-mmodule", "pass"],
    ],
)
def test_a_program_runs_as_under_python(cli, tmp_path, words):
    (tmp_path / "a folder").mkdir()
    for folder, name in ((tmp_path / "a folder", "main.py"), (tmp_path, "module.py")):
        (folder / name).write_text(TELLS)
        (folder / "beside.py").write_text("")
    (tmp_path / "a folder" / "broken.py").write_text("def (:\n")

    def run(*prefix):
        environment = {**cli.environment, "PYTHONPATH": str(PACKAGE)}
        command = [sys.executable, *prefix, *words]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, input=b"typed\n", capture_output=True
        )
        return done.returncode, done.stdout, done.stderr

    assert run("-m", "isotune") == run()


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [([], 2, "usage: "), (["none.py"], 2, "can't open file"), (["-m", "none"], 1, "No module")],
)
def test_a_program_that_is_not_there(cli, tmp_path, words, status, said):
    command, environment = [sys.executable, "-m", "isotune", *words], cli.environment
    done = subprocess.run(
        command, cwd=tmp_path, env={**environment, "PYTHONPATH": str(PACKAGE)}, capture_output=True
    )
    assert done.returncode == status and said in done.stderr.decode()
    assert b"Traceback" not in done.stderr


def test_a_child_has_the_tuners_replaced_and_its_own_start_up_file(cli, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised')")
    child = "import sys; print('isotune._dropin' in sys.modules, '_startup' in str(sys.path))"
    (tmp_path / "main.py").write_text(
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    )
    command = [sys.executable, "-u", "-m", "isotune", "main.py"]
    for folders, said in (([tmp_path], "customised\n" * 2), ([], "")):
        environment = {**cli.environment, "PYTHONPATH": ":".join(map(str, [PACKAGE, *folders]))}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (done.stdout, done.stderr) == (said + "True False\n", "")


@pytest.fixture
def read(monkeypatch, tmp_path):
    """read(CONTENT) gives the settings of a kernel `k(out, work)`, from a folder below the file."""
    if sys.version_info < (3, 11):
        pytest.importorskip("tomli")
    monkeypatch.syspath_prepend(PACKAGE)
    settings = importlib.import_module("isotune._dropin.settings")
    (tmp_path / "below").mkdir()
    (tmp_path / "below" / "pyproject.toml").write_text("[project]\nname = broken")
    monkeypatch.chdir(tmp_path / "below")

    def k(out, work):
        pass

    def read(content, **declared):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / "pyproject.toml").write_bytes(content)
        settings._read.cache_clear()
        return settings.settings_for(k, ["out", "work"], declared)

    read.refusal = settings.BadJobError
    return read


SETTINGS = """\
[tool.isotune]
budget = {seconds = 30, candidates = "all"}
tolerance = {rtol = 0.5, atol = 0.5}

[tool.isotune.k]
scratch = ["work"]
tolerance = {atol = 0, out = {rtol = 1e-3}}
budget.seconds = 2.5

[tool.isotune.other]
scratch = ["theirs"]
"""


@pytest.mark.parametrize("saved", [SETTINGS, "\ufeff" + SETTINGS.replace("\n", "\r\n")])
def test_the_kernels_table_overrides_the_decorator_and_that_the_common_one(read, saved):
    found = read(saved, scratch=["out"], tolerance={"rtol": 0.1, "atol": 0.1})
    assert found.scratch == ["out", "work"]
    assert found.tolerance == {"rtol": 0.1, "atol": 0}
    assert found.tolerances == {"out": {"rtol": 1e-3}}
    assert found.budget == {"seconds": 2.5, "candidates": "all"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[tool.isotune]\nstrct = true", "unknown name 'strct'; there are: budget, determ"),
        ("[tool.isotune]\nstrict = 'no'", "strict: must be true or false"),
        ("[tool.isotune.x]\nscrach = []", r"\[tool.isotune.x\]: unknown name 'scrach'"),
        ("[tool.isotune.k]\nscratch = ['wrok']", r"k\]: scratch: unknown name 'wrok'"),
        ("[tool.isotune.k]\nbudget = 30", "budget: must be a table"),
        ("[tool.isotune.k]\nbudget.seconds = inf", "budget.seconds: must be a number above 0"),
        ("[tool.isotune.k]\ntolerance.atol = nan", "tolerance.atol: must be a number from 0"),
        ("[tool.isotune]\nwait = true", "wait: must be a number of seconds"),
        ("[tool.isotune.k]\ntiming.load = 'hot'", 'timing.load: must be "burst" or "steady"'),
        ("[tool.isotune]\nstrict = yes", "not TOML in UTF-8: .*line 2"),
        (SETTINGS.encode("utf-16"), "not TOML in UTF-8"),
    ],
)
def test_a_slip_is_named_with_its_place(read, content, message):
    with pytest.raises(read.refusal, match=f"pyproject.toml: .*{message}"):
        read(content)


def test_the_manuals_settings(read):
    found = read(
        EXAMPLES["drop-in.md#settings"].replace("split_k_matmul", "k").replace("partials", "work")
    )
    assert (found.scratch, found.budget) == (["work"], {"seconds": 30})
    assert (found.tolerance, found.tolerances) == ({"rtol": 1e-2}, {"out": {"atol": 0.5}})


def test_any_settings_are_taken_or_refused_with_a_message(read):
    generator = random.Random(1)
    names = "tool isotune k out strict scratch tolerance budget atol seconds candidates".split()
    values = ["1", "-1", "true", "nan", "'all'", "'work'", "['work']", "[1]", "[[]]", "{}", "[{}]"]
    taken = 0
    for _ in range(2000):
        path = ["tool", "isotune"][: generator.choice((0, 1, 2, 2, 2))]
        path += generator.choices(names, k=generator.randint(not path, 3))
        try:
            read(f"{'.'.join(path)} = {generator.choice(values)} # isotune")
            taken += 1
        except read.refusal as refusal:
            assert "pyproject.toml: " in str(refusal)
    assert 200 < taken < 1800
