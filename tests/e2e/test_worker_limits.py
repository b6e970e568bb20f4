"""worker_memory and worker_scratch, and a job whose files are taken away under it."""

import ctypes
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.programs import wait_until
from support.rpc import RpcError
from support.scenes import (
    Request,
    failure,
    host,
    noted_pids,
    outcomes,
    records,
    settings,
    shell,
    wait_for_death,
    winner,
)

CLONE_NEWNS = 0x20000
PATIENT = {"timeouts": {"run_seconds": 30}}
HOG = f"{sys.executable} -c 'import time; held = b\"x\" * (40 << 20); time.sleep(60)'"
FLOOD = "head -c 12M /dev/zero"
PYTHON_SOURCE = """\
import os, sys, time
IMPORTED = b"x" * (70 << 20)

def make(config):
    def call():
        mark = os.environ["TMPDIR"] + "/mark"
        if config["ID"] == 1:
            held = b"x" * (110 << 20)
            time.sleep(60)
        if config["ID"] == 2 and not os.path.exists(mark):
            held = b"x" * (85 << 20)
            time.sleep(0.6)
            os.mkdir(mark)
        if config["ID"] == 3:
            hog = "import time; held = b'x' * (110 << 20); time.sleep(60)"
            os.system(f'setsid {sys.executable} -c "{hog}" &')
            time.sleep(60)
        return [1.0]
    return call
"""


@pytest.fixture
def strict(make_daemon, tmp_path) -> Daemon:
    return make_daemon(*settings(tmp_path, worker_memory="100M", worker_scratch="8M"))


def cases(scripts: list[str], otherwise: str = "") -> Request:
    """Config N runs script N, from 1, and then waits. Those around them run `otherwise`."""
    arms = "".join(f"{n}) {script}; sleep 60;;\n" for n, script in enumerate(scripts, 1))
    return shell(range(len(scripts) + 2), f"case $ID in\n{arms}*) {otherwise};; esac", **PATIENT)


def test_each_way_to_fill_the_scratch_folder_costs_one_config(strict, tmp_path):
    floods = [
        f"{FLOOD} > run.log",
        f"{FLOOD} > $TMPDIR/log",
        f"{FLOOD} >> $HOME/old",
        f"exec 7> gone; rm gone; {FLOOD} >&7",
        "seq 400 | xargs touch",
        "sleep 0.1; mkdir $TMPDIR/many; cd $TMPDIR/many; seq 400 | xargs touch",
    ]
    seen = tmp_path / "seen"
    job = cases(floods, f"echo $ID >> $HOME/old; echo > $HOME/kept; ls $HOME > {seen}")
    assert winner(strict.call("tune", **job)) == 0
    found = records(strict, job)
    assert [found[n]["outcome"] for n in range(8)] == ["ok", *["over_limit"] * 6, "ok"]
    assert "8 MiB of scratch space, the daemon's worker_scratch" in found[1]["detail"]
    assert seen.read_text().split() == ["kept", "old"]


def test_no_config_answers_for_what_others_wrote_or_for_the_jobs_files(strict):
    script = "[ -e $HOME/$ID ] || { head -c 6M /dev/zero > $HOME/$ID; sleep 0.4; }"
    job = shell(range(3), script, files=["run.sh", "data"])
    job["files"]["data"] = "x" * (9 << 20)
    strict.call("tune", **job)
    assert set(outcomes(strict, job).values()) == {"ok"}


def test_a_build_that_floods_spares_the_one_beside_it(make_daemon, tmp_path):
    daemon = make_daemon(*settings(tmp_path, worker_scratch="8M", compile_jobs=3))
    pid = tmp_path / "pid"
    script = f"""case $0 in
        1) sleep 0.2; exec > $TMPDIR/log; echo $$ > {pid}; {FLOOD}; sleep 60;;
        2) echo > $TMPDIR/part; until [ -s {pid} -a ! -e $TMPDIR/log ]; do sleep 0.1; done
           cat $TMPDIR/part;;
    esac"""
    job = shell(range(3), build=["sh", "-c", script, "{ID}"])
    daemon.call("tune", **job)
    assert outcomes(daemon, job) == {0: "ok", 1: "over_limit", 2: "ok"}


def on_a_small_disk(daemon: Daemon, options: str) -> Daemon:
    daemon.state.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", daemon.state]
    if subprocess.run(["unshare", "-m", *mount], capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount")

    def enter_small_disk() -> None:
        assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(mount, check=True)

    return daemon.start(preexec_fn=enter_small_disk)


def test_a_flood_of_a_small_disk_costs_one_config_until_there_is_room(make_daemon, tmp_path):
    daemon = on_a_small_disk(make_daemon(start=False), "size=40M,nr_inodes=1500")
    script = f"""[ -e {tmp_path}/calm ] || case $ID in
        1) yes > run.log;;
        2) yes > $TMPDIR/log; exit 1;;
        3) seq 2000 | xargs touch || exit 1;;
    esac
    head -c 100K /dev/zero > $TMPDIR/out || exit 1"""
    build = f"[ $0 != 4 -o -e {tmp_path}/calm ] || yes > log; head -c 100K /dev/zero > built"
    job = shell(range(7), script, build=["sh", "-c", build, "{ID}"])
    assert winner(daemon.call("tune", **job)) == 0
    found = records(daemon, job)
    assert [found[n]["outcome"] for n in range(7)] == ["ok", *["over_limit"] * 4, "ok", "ok"]
    assert "half of the room on the state folder's disk" in found[1]["detail"]
    (tmp_path / "calm").touch()
    assert daemon.call("tune", **job)["counts"] == {"ok": 7}


def test_a_large_work_folder_is_removed(daemon):
    daemon.call("tune", **shell([1], "seq 600 | xargs touch; cd $HOME; seq 600 | xargs touch"))
    wait_until(lambda: not any((daemon.state / "work").iterdir()), "an empty work folder")


def test_a_nearly_full_disk_is_the_machines_trouble(make_daemon):
    daemon = on_a_small_disk(make_daemon(start=False), "size=20M")
    job = cases([f"{FLOOD} > run.log"])
    assert "disk is nearly full" in failure(daemon, job, 1).message
    assert set(outcomes(daemon, job).values()) == {"ok"}


def test_memory_is_summed_over_the_family(strict, tmp_path):
    pids = tmp_path / "pids"
    job = cases([f"for n in 1 2 3; do (setsid {HOG} & echo $! >> {pids}); done"])
    strict.call("tune", **job)
    assert outcomes(strict, job) == {0: "ok", 1: "out_of_memory", 2: "ok"}
    assert "100 MiB of memory, the daemon's worker_memory" in records(strict, job)[1]["detail"]
    wait_for_death(noted_pids(pids, 3))


def test_inputs_and_address_space_are_free_and_a_raised_limit_gives_another_try(
    make_daemon, tmp_path
):
    mark = tmp_path / "mark"
    body = f"""
    if (id ? !EXISTS("{mark}.raised") : !EXISTS("{mark}")) {{
        char *map = mmap(0, 1L << 36, PROT_WRITE, MAP_NORESERVE | MAP_ANONYMOUS |
                         (id == 2 ? MAP_SHARED : MAP_PRIVATE), -1, 0);
        for (long i = 0; i < (id ? 170L : 100L) << 20; i += 4096)
            map[i] = ((volatile char *)big)[i % (64 << 20)];
        usleep(id ? 20000000 : 500000);
        munmap(map, 1L << 36);
        NOTE_PID("{mark}");
    }}"""
    job = host(range(3), body, **PATIENT)
    source = job["files"]["k.c"].replace("int *out", "int *out, const long *big")
    job["files"]["k.c"] = "#include <sys/mman.h>\n" + source
    big = {"name": "big", "type": "i64", "count": 8 << 20, "role": "in", "fill": 1}
    job["job"]["arguments"] = [*job["job"]["arguments"], big]
    daemon = make_daemon(*settings(tmp_path, worker_memory="150M"))
    daemon.call("tune", **job)
    assert outcomes(daemon, job) == {0: "ok", 1: "out_of_memory", 2: "out_of_memory"}
    assert daemon.call("best", **job)["complete"]
    daemon.arguments = [*map(str, settings(tmp_path, worker_memory="2G"))]
    daemon.restart()
    mark.with_suffix(".raised").touch()
    assert not daemon.call("best", **job)["complete"]
    daemon.call("tune", **job)
    assert set(outcomes(daemon, job).values()) == {"ok"}


def python_job(source: str) -> Request:
    job = {
        "name": "k",
        "source": "k.py",
        "kernel": "make",
        "gpu": False,
        "interpreter": sys.executable,
        "parameters": {"ID": [0, 1, 2, 3]},
    }
    return {"job": job, "files": {"k.py": source}}


def test_a_python_config_answers_only_for_its_own_memory(strict):
    job = python_job(PYTHON_SOURCE)
    strict.call("tune", **job)
    assert outcomes(strict, job) == {0: "ok", 1: "out_of_memory", 2: "ok", 3: "out_of_memory"}


def damage(kind: str, work: Path) -> None:
    (folder,) = work.iterdir()
    source = folder / "files/k.c"
    if kind == "work":
        shutil.rmtree(work, ignore_errors=True)  # a compiler may be adding files
    elif kind == "file":
        source.unlink()
    else:
        source.chmod(0o700)
        source.write_text("#error\n")


@pytest.mark.parametrize("kind", ["work", "file", "contents"])
def test_a_damaged_snapshot_is_the_machines_trouble(make_daemon, tmp_path, kind):
    daemon = make_daemon(*settings(tmp_path, compile_jobs=1))
    pids, go = tmp_path / "pids", tmp_path / "go"
    job = host(range(40), f'NOTE_PID("{pids}"); while (!EXISTS("{go}")) usleep(9999);', **PATIENT)
    with daemon.connect() as rpc:
        number = rpc.send("tune", **job)
        noted_pids(pids)
        damage(kind, daemon.state / "work")
        go.touch()
        with pytest.raises(RpcError, match="deleted or changed while it ran") as caught:
            rpc.result(number)
    assert caught.value.code == 1
    assert set(outcomes(daemon, job).values()) <= {"ok"}
