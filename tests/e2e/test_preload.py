"""The `preload` method, and descriptors on a request."""

import json
import os
import signal
import socket

import pytest

from support.programs import is_running, wait_until
from support.python_link import python_job
from support.rpc import RpcError

# The module stands for a framework. It records which process imported it.
BASE = {"job.py": "import framework\ndef make(config): pass\n"}
BASE["framework.py"] = "import os\nIMPORTER = os.getpid()\n"
TELLS = """
import os, framework
def make(config):
    open(os.path.join(os.environ["TMPDIR"], "note"), "w").write(open("data").read())
    raise ValueError(framework.IMPORTER)
"""
READS = """
import os
from isotune._worker.program import FunctionProgram
class make(FunctionProgram):
    @classmethod
    def open(cls, job, link):
        link.send({"type": "attachments"})
        raise_with = [os.pread(fd, 100, 0) for fd in link.receive()[1]]
        from isotune._worker.link import JobError
        raise JobError(repr(raise_with))
"""


def importer(rpc, name, **params):
    """The pid of the process that imported the job's framework."""
    job = python_job(name=name, files=["data", "framework.py"])
    with pytest.raises(RpcError) as raised:
        rpc.call("tune", job=job, files={**BASE, "job.py": TELLS, "data": "x"}, **params)
    (failure,) = raised.value.data["failures"]
    return int(failure["detail"].removeprefix("ValueError: "))


def preload(rpc):
    assert rpc.call("preload", job=python_job(name="base"), files=BASE) == {}


def preloads(daemon):
    return [each["pid"] for each in daemon.call("status")["workers"] if each["job"] == "base"]


def test_a_preload_serves_its_connections_and_ends_with_the_last(daemon):
    with daemon.connect() as first, daemon.connect() as second, daemon.connect() as stranger:
        preload(first)
        preload(second)
        (pid,) = preloads(daemon)
        assert importer(first, "a") == importer(first, "b") == pid
        assert importer(stranger, "c") != pid
        assert importer(first, "d", environment={"OTHER": "1"}) != pid
        first.close()
        assert importer(second, "e") == pid
    wait_until(lambda: not is_running(pid), "the preload to end")
    wait_until(lambda: not list((daemon.state / "work").iterdir()), "its folder to go")


def test_a_job_restarts_a_dead_preload_and_does_without_one_that_fails(daemon):
    with daemon.connect() as rpc:
        preload(rpc)
        pid = importer(rpc, "a")
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not preloads(daemon), "its end to be noticed")
        assert [importer(rpc, "b")] == preloads(daemon) != [pid]
        rpc.call("preload", job=python_job(name="base"), files={"job.py": "1 / 0"})
        assert importer(rpc, "c") != pid
    assert "ZeroDivisionError" in daemon.log


def test_the_daemon_stops_cleanly_with_a_preload(daemon):
    with daemon.connect() as rpc:
        preload(rpc)
        pid = importer(rpc, "a")
        assert daemon.stop() == 0 and not is_running(pid)
    daemon.start()


def send(rpc, contents, **params):
    """A `tune` with a descriptor for each of `contents`. Returns the message of its refusal."""
    fds = [os.memfd_create("test") for _ in contents]
    for fd, content in zip(fds, contents, strict=True):
        os.write(fd, content)
    params = {"job": python_job(), "files": {"job.py": READS}, "fds": len(fds), **params}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tune", "params": params}
    socket.send_fds(rpc.socket, [json.dumps(request).encode() + b"\n"], fds)
    for fd in fds:
        os.close(fd)
    return rpc.receive()["error"]["message"]


def test_descriptors_reach_the_job_and_are_then_closed(daemon):
    def held():
        links = (os.path.realpath(entry) for entry in os.scandir(f"/proc/{daemon.pid}/fd"))
        return [link for link in links if "memfd:test" in link]

    command = {"name": "c", "language": "command", "command": ["true"], "parameters": {"A": [1]}}
    with daemon.connect() as rpc:
        assert send(rpc, [b"one", b"two"]) == "[b'one', b'two']"
        assert send(rpc, [b""], fds=2) == "params.fds: the request came with 1 descriptors"
        assert "cannot be kept for a detached job" in send(rpc, [b""], detach=True)
        assert "only a python job" in send(rpc, [b""], job=command)
        wait_until(lambda: not held(), "the descriptors to be closed")
        assert send(rpc, [b""] * 5) == "more descriptors than the limit of 4"
    wait_until(lambda: not held(), "the refused descriptors to be closed")
    with daemon.connect() as rpc, pytest.raises(RpcError, match="only a python job"):
        rpc.call("preload", job=command, files={})
