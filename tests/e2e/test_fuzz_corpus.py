"""Every seed and every finding of `make fuzz` goes through its target."""

import subprocess

import pytest

from support.programs import BUILD, ROOT

FUZZ = ROOT / "tests" / "fuzz"


@pytest.mark.parametrize("target", sorted(source.stem for source in FUZZ.glob("*.c")))
def test_target_survives_its_corpus(target):
    inputs = sorted((FUZZ / "corpus" / target).glob("*"))
    assert inputs, f"tests/fuzz/corpus/{target} has no seed"
    command = [BUILD / "support" / "fuzz" / target, *inputs]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stderr[-4000:]
    assert str(inputs[-1]) in done.stderr
