"""Each way to install gives programs that tune, outside the checkout."""

import os
import pwd
import re
import shutil
from pathlib import Path

import pytest

from support.installations import assert_brings_libraries, assert_tunes
from support.programs import BUILD, ROOT, private_environment
from support.projects import run, unpack_tarball
from support.toolkit import HAS_TOOLKIT

needs_dpkg = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="not a Debian system")


@pytest.fixture
def env(short_path):
    return {**private_environment(short_path), "ISOTUNE_STATE": str(short_path / "state")}


@pytest.fixture
def deb():
    (path,) = (BUILD / "dist").glob("isotune_*.deb")
    return path


def test_the_tarball_runs_from_an_odd_folder(tmp_path, env):
    prefix = unpack_tarball(tmp_path / "it's here" / "outil é 100%")
    assert_tunes(prefix, tmp_path, env)
    if HAS_TOOLKIT:
        run(prefix / "bin" / "isotune", "check", ROOT / "kernels" / "scale" / "job.json", env=env)


def test_the_tarball_brings_its_libraries_and_their_licences(tmp_path):
    assert_brings_libraries(unpack_tarball(tmp_path / "prefix"))


@needs_dpkg
def test_the_unpacked_deb_tunes(deb, tmp_path, env):
    assert "libuv1" in run("dpkg-deb", "--field", deb, "Depends")
    run("dpkg-deb", "-x", deb, tmp_path / "root")
    prefix = tmp_path / "root" / "usr"
    unit = (prefix / "lib" / "systemd" / "system" / "isotune.service").read_text()
    assert 'ExecStart="/usr/bin/isotuned" ' in unit
    assert_tunes(prefix, tmp_path, env)


@needs_dpkg
@pytest.mark.skipif(
    os.geteuid() != 0 or os.environ.get("CI") != "true",
    reason="changes the system: root in CI only",
)
def test_the_deb_installs_and_purges(deb, tmp_path, env):
    if shutil.which("isotune", path="/usr/bin") or "isotune" in (u.pw_name for u in pwd.getpwall()):
        pytest.skip("this machine has an isotune of its own")
    enabled = Path("/etc/systemd/system/sockets.target.wants/isotune.socket")
    try:
        run("dpkg", "--install", deb)
        assert pwd.getpwnam("isotune").pw_dir == "/var/lib/isotune"
        assert enabled.is_symlink()
        assert_tunes(Path("/usr"), tmp_path, env)
    finally:
        run("dpkg", "--purge", "isotune")
        run("userdel", "isotune")
    left = [enabled, "/usr/bin/isotune", "/usr/share/isotune", "/etc/isotune"]
    assert not [path for path in left if os.path.lexists(path)]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_clone_without_a_toolkit_builds_installs_and_tunes(tmp_path, env):
    clone, stage = tmp_path / "clone", tmp_path / "a stage"
    run("git", "-c", "safe.directory=*", "clone", "--quiet", ROOT.as_uri(), clone)
    make = ["make", "-C", clone, "CUDA_HOME=/nowhere", "CFLAGS=-O0"]
    said = run(*make, "install", "PREFIX=/opt/tuner", f"DESTDIR={stage}")
    assert "only the host back end" in said

    said = run(*make, "demo", env=env)
    assert "no GPU" in said and "cc " not in said and "Installing" not in said
    (items,) = re.findall(r"winner .*(UNROLL=\d+)", said)
    assert items.replace("=", '":') in said.splitlines()[-2] + said.splitlines()[-1]
    assert "cc common/paths.c" in run(*make, "CPPFLAGS=-DCHANGED", "build/obj/common/paths.o")

    shutil.rmtree(clone)
    prefix = stage / "opt" / "tuner"
    unit = (prefix / "lib" / "systemd" / "user" / "isotune.service").read_text()
    assert 'ExecStart="/opt/tuner/bin/isotuned" ' in unit
    assert_tunes(prefix, tmp_path, env)
