"""What a machine that lacks packages sees. A scripted apt-get takes the real one's place."""

import os
import shutil

import pytest

from support.programs import ROOT
from support.projects import run

PROGRAMS = {
    # A compiler that lacks libuv's header until apt-get has installed it.
    "cc": '[ -e "$0.installed" ] || [ "$1" = --version ] || ! grep -q uv.h',
    "apt-get": 'echo "apt-get ran: $*"; case $* in *libuv1-dev) touch "${0%/*}/cc.installed"; esac',
    "id": "echo $TEST_UID",
    "sudo": "exit 1",
}


@pytest.fixture
def env(tmp_path):
    for name, script in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    return {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TEST_UID": "0"}


def test_missing_packages_are_announced_and_installed_once(env):
    said = run(ROOT / "scripts" / "need", "--install", "build", env=env).splitlines()
    assert said[0] == "Installing the missing system packages: libuv1-dev"
    assert said[-1].startswith("apt-get ran: install") and said[-1].endswith(" libuv1-dev")
    assert run(ROOT / "scripts" / "need", "--install", "build", env=env) == ""


def test_without_root_the_command_is_printed(env):
    env["TEST_UID"] = "1000"
    said = run(ROOT / "scripts" / "need", "--install", "build", env=env, fails=True)
    assert "sudo apt-get update && sudo apt-get install -y libuv1-dev\n" in said
    assert "apt-get ran" not in said


def test_a_bare_make_gives_the_hint_before_it_compiles(env, tmp_path):
    said = run(shutil.which("make"), f"BUILD={tmp_path}/build", env=env, cwd=ROOT, fails=True)
    assert "apt-get install -y libuv1-dev\n" in said
    assert "apt-get ran" not in said and "cc " not in said


def test_pip_gives_the_hint_before_it_compiles(env, tmp_path):
    env = {**os.environ, **env, "ISOTUNE_BUILD": str(tmp_path / "build")}
    pip = [ROOT / "scripts" / "python", "pip", "-m", "pip"]
    said = run(*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT, env=env, fails=True)
    assert "apt-get install -y libuv1-dev\n" in said
    assert "apt-get ran" not in said and "Traceback" not in said
