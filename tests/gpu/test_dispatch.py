"""examples/dispatch: tuned here, built from its lock file, and run at sizes that were not tuned."""

import os
import re
import shutil

import pytest

from support.programs import BUILD, ROOT, private_environment
from support.projects import run


def test_the_example_is_right_and_chooses_well(service, short_path, tmp_path):
    for program in ("cmake", "nvcc"):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    source, output = tmp_path / "dispatch", tmp_path / "build"
    shutil.copytree(ROOT / "examples/dispatch", source, ignore=shutil.ignore_patterns("build"))
    lock = source / "isotune.lock"
    lock.unlink(missing_ok=True)
    answer = service.cli.json("tune", source / "matmul.json", "--lock", lock, timeout=600)
    print(f"loss {answer['loss']:.3f} with", *answer["configs"], sep="\n")
    if keep := os.environ.get("ISOTUNE_KEEP"):
        os.makedirs(f"{keep}/dispatch", exist_ok=True)
        shutil.copy(lock, f"{keep}/dispatch")

    env = {**private_environment(short_path), "ISOTUNE_SOCKET": str(short_path / "nobody")}
    run("cmake", "-S", source, "-B", output, f"-DCMAKE_PREFIX_PATH={BUILD}", env=env)
    run("cmake", "--build", output, env=env)
    said = run(output / "dispatch", env=env)
    print(said)
    assert 2 <= len(answer["configs"]) <= 4
    (ratio,) = re.findall(r"^20 sizes: 0 wrong results; .* ([\d.]+)$", said, re.MULTILINE)
    assert float(ratio) <= 1.10
