"""The units, the sample settings, and the daemon as systemd starts it."""

import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.jobs import write_job
from support.programs import (
    ISOTUNED,
    ROOT,
    assert_no_sanitizer_report,
    private_environment,
    wait_until,
)
from support.projects import run

UNITS = ROOT / "systemd"


def copy_units(folder, source):
    for unit in source.glob("isotune.s*"):
        text = unit.read_text().replace("/usr/bin/isotuned", f'"{ISOTUNED}"')
        text = text.replace("/usr/bin/isotune ", f'"{ISOTUNED.with_name("isotune")}" ')
        (folder / unit.name).write_text(text)
    return sorted(folder.glob("isotune.s*"))


@pytest.mark.parametrize("scope, source", [("--system", UNITS), ("--user", UNITS / "user")])
def test_the_units_verify(scope, source, tmp_path, short_path):
    units = copy_units(tmp_path, source)
    assert len(units) == 2
    env = private_environment(short_path)
    said = run("systemd-analyze", scope, "verify", "--man=no", *units, env=env)
    assert "isotune" not in said


def test_the_system_service_is_hardened_but_sees_the_gpu(tmp_path):
    service, _ = copy_units(tmp_path, UNITS)
    said = run("systemd-analyze", "security", "--offline=true", service)
    (exposure,) = re.findall(r"Overall exposure level for \S+ ([\d.]+)", said)
    assert float(exposure) <= 2.5
    keys = set(re.findall(r"^(\w+)=", service.read_text(), re.MULTILINE))
    assert not keys & {"PrivateDevices", "ProtectClock", "ProcSubset", "PrivateUsers"}


def test_the_sample_settings_name_every_key_and_are_accepted(make_daemon, tmp_path):
    sample = re.sub(r"^#(?=\w)", "", (UNITS / "isotuned.conf").read_text(), flags=re.MULTILINE)
    keys = set(
        re.findall(r"^    KEY\((\w+)", (ROOT / "daemon/settings.c").read_text(), re.MULTILINE)
    )
    assert set(re.findall(r"^(\w+) =", sample, re.MULTILINE)) == keys
    manual = (ROOT / "docs" / "service.md").read_text()
    assert not [key for key in keys if f"`{key}`" not in manual]

    # The system unit finds its settings in this way.
    (tmp_path / "isotune").mkdir()
    (tmp_path / "isotune" / "isotuned.conf").write_text(sample.replace("= 4G", "= 3G"))
    daemon = make_daemon(env={"XDG_CONFIG_HOME": str(tmp_path)})
    assert daemon.call("status")["store"]["max_bytes"] == 3 << 30


@pytest.fixture
def notices(short_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(short_path / "notify"))
        listener.settimeout(60)
        yield listener


def await_notice(notices, wanted):
    """Only signs of life may come before it."""
    while wanted not in (lines := notices.recv(4096).decode().splitlines()):
        assert lines == ["WATCHDOG=1"]


@pytest.mark.parametrize("scope", ["system", "user"])
def test_socket_activation(scope, notices, short_path, tmp_path):
    env = private_environment(short_path)
    path = env["ISOTUNE_SYSTEM_SOCKET"]
    if scope == "user":
        unit = (UNITS / "user" / "isotune.socket").read_text()
        path = re.findall(r"ListenStream=(.*)", unit)[0].replace("%t", env["XDG_RUNTIME_DIR"])
    passed = {**env, "NOTIFY_SOCKET": notices.getsockname(), "WATCHDOG_USEC": "600000"}
    names = [name for name in passed if re.match("NOTIFY|WATCHDOG|ISOTUNE|XDG|ASAN|UBSAN", name)]
    command = ["systemd-socket-activate", "--listen", path]
    command += [f"--setenv={name}={passed[name]}" for name in names]
    cli = Cli(env, tmp_path)
    with (tmp_path / "log").open("w") as log:
        service = subprocess.Popen([*command, ISOTUNED], env=env, stderr=log)
    try:
        wait_until(lambda: "Listening on" in (tmp_path / "log").read_text(), "the socket")
        assert cli.json("status")["pid"] == service.pid
        await_notice(notices, "READY=1")
        await_notice(notices, "WATCHDOG=1")
        # Unread notices would fill the queue and block the daemon, which systemd never allows.
        tune = cli.start("tune", write_job(tmp_path))
        while tune.poll() is None:
            await_notice(notices, "WATCHDOG=1")
        assert tune.returncode == 0 and "WORK=1" in tune.communicate()[0]
        service.send_signal(signal.SIGTERM)
        await_notice(notices, "STOPPING=1")
        assert service.wait(timeout=60) == 0
    finally:
        cli.close()
        service.kill()
        service.wait()
    assert Path(path).is_socket(), "the socket is systemd's, for the next start"
    assert_no_sanitizer_report((tmp_path / "log").read_text())
