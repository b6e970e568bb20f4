"""sshd, munge and a Slurm of two nodes, with configuration and keys made for one run."""

import getpass
import os
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from support.programs import wait_until

SSH_PORT = 2222
NODES = ("node1", "node2")

SSHD_CONF = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/user_key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
SetEnv {variables}
"""
SSH_CONF = """\
Host box
HostName 127.0.0.1
Port {port}
IdentityFile {folder}/user_key
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile {folder}/known_hosts
BatchMode yes
"""
SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/slurm
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n/pid
SlurmdSpoolDir={folder}/%n/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/linear
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
JobRequeue=0
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002
PartitionName=all Nodes=ALL Default=YES
"""


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Cluster:
    """Each machine has its own processes, and its own disk at `local`."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self.folder = folder
        self.local = folder / "local"
        self.local.mkdir()
        self.ssh = f"ssh -F {folder}/ssh_config box"
        self.environment = {
            **{name: value for name, value in environment.items() if "SLURM" not in name},
            "SLURM_CONF": str(folder / "slurm.conf"),
            "TMPDIR": str(self.local),
            "XDG_RUNTIME_DIR": str(self.local),
            "XDG_STATE_HOME": str(self.local),
        }
        self._commands: dict[str, list[object]] = {}
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def run(self, *command: object) -> str:
        words = [str(word) for word in command]
        return subprocess.check_output(words, env=self.environment, text=True, timeout=120)

    def disk(self, machine: str) -> Path:
        return self.folder / machine / "local"

    def boot(self, machine: str, *command: object) -> None:
        """With no command, as it was booted before."""
        self._commands.setdefault(machine, list(command))
        self.disk(machine).mkdir(mode=0o700, parents=True, exist_ok=True)
        private = ["unshare", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
        script = ["bash", "-c", 'mount --bind "$0" "$1" && shift && "$@"; exit']
        words = [*private, *script, self.disk(machine), self.local, *self._commands[machine]]
        with (self.folder / f"{machine}.log").open("ab") as log:
            self._running[machine] = subprocess.Popen(
                list(map(str, words)),
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def crash(self, machine: str) -> None:
        """Kills all its processes at once."""
        with self._running.pop(machine) as process:
            process.kill()

    def close(self) -> None:
        for machine in list(self._running):
            self.crash(machine)

    def start_sshd(self) -> None:
        folder = self.folder
        for key in ("host_key", "user_key"):
            self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        host_key = (folder / "host_key.pub").read_text()
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{SSH_PORT} {host_key}")
        passed = [name for name in self.environment if name.startswith(("XDG_", "ISOTUNE_"))]
        variables = " ".join(f'"{name}={self.environment[name]}"' for name in ["PATH", *passed])
        values = {"folder": folder, "port": SSH_PORT, "variables": variables}
        (folder / "sshd_config").write_text(SSHD_CONF.format(**values))
        (folder / "ssh_config").write_text(SSH_CONF.format(**values))
        self.boot("box", "/usr/sbin/sshd", "-D", "-e", "-f", folder / "sshd_config")
        wait_until(lambda: listens(SSH_PORT), "sshd")

    def start_slurm(self) -> None:
        folder = self.folder
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self.boot("munge", "munged", "-F", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munged")
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, user=getpass.getuser()))
        (folder / "slurm").mkdir()
        self.boot("controller", "slurmctld", "-D")
        wait_until(lambda: listens(6817), "slurmctld")
        for node in NODES:
            (folder / node / "spool").mkdir(parents=True)
            self.boot(node, "slurmd", "-D", "-N", node)
        self.wait_for_idle_nodes()

    def wait_for_idle_nodes(self) -> None:
        wait_until(lambda: self.run("sinfo", "-Nho%t").split() == ["idle"] * 2, "idle nodes", 90)

    def lose_node(self, node: str) -> None:
        """Tells the controller what it would find out after SlurmdTimeout."""
        self.crash(node)
        self.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")

    def return_node(self, node: str) -> None:
        self.boot(node)
        self.wait_for_idle_nodes()
