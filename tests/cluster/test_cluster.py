"""docs/clusters.md, with a real sshd and Slurm and the host back end."""

import json
import os
import subprocess

import pytest

from support.jobs import scale_job, write_job
from support.programs import ROOT, wait_until
from support.scenes import shell

from .servers import NODES, SSH_PORT, listens

SUBMIT = ROOT / "examples" / "slurm" / "submit.sh"


@pytest.fixture(params=["box", "node1"], ids=["ssh", "srun"])
def machine(request):
    return request.param


@pytest.fixture
def via(cluster, machine):
    return ["--via", cluster.ssh if machine == "box" else f"srun --nodelist={machine}"]


def noting_job(folder, count, hold_at=None):
    """Each run is noted in `runs`. A machine's Nth run waits for the file `gate`."""
    script = f"""echo $ID >>{folder}/runs
        echo $ID >>{folder}/runs-$PPID_NS
        while [ $(wc -l <{folder}/runs-$PPID_NS) = {hold_at or 0} ] && [ ! -e {folder}/gate ]
        do echo >{folder}/held-$PPID_NS; sleep 0.1; done"""
    script = script.replace("$PPID_NS", "$(stat -Lc%i /proc/self/ns/pid)")
    request = shell(range(count), script, name=folder.name[-20:], timeouts={"run_seconds": 600})
    return write_job(folder, request["job"], files=request["files"])


def runs(folder):
    return [int(word) for word in (folder / "runs").read_text().split()]


def submit(cluster, folder, *words):
    return subprocess.Popen(
        [SUBMIT, *words],
        cwd=folder,
        env=cluster.environment | {"ISOTUNE_SAVE_SECONDS": "1"},
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0):
    text = process.communicate(timeout=300)[1]
    assert process.returncode == status, text
    return text


def saved(path):
    lines = map(json.loads, path.read_text().splitlines()) if path.exists() else []
    return [line["record"] for line in lines if line.get("type") == "candidate"]


def test_a_machine_with_no_daemon_tunes_on_another(cluster, login, machine, via, tmp_path):
    job = write_job(tmp_path, scale_job(files=["data"]), files={"data": os.urandom(5 << 20)})
    answer = login.json("tune", job, *via, "--lock", "far.lock", "--header", "scale.h")
    assert answer["best"]["config"] == {"WORK": 1} and not answer["cached"]
    assert "#define SCALE_WORK 1" in (tmp_path / "scale.h").read_text()
    assert (cluster.disk(machine) / "isotune" / "results.db").exists()
    assert login.json("tune", job, *via)["cached"]
    assert login.json("best", job, "--lock", "far.lock")["best"]["config"] == {"WORK": 1}


def test_a_lost_machine_is_an_error_and_keeps_its_results(cluster, login, machine, via, tmp_path):
    job = noting_job(tmp_path, 30, hold_at=12)
    client = login.start("tune", job, *via, env={"ISOTUNE_PATIENCE_SECONDS": "20"})
    wait_until(lambda: list(tmp_path.glob("held-*")), "the twelfth run")
    cluster.crash(machine) if machine == "box" else cluster.lose_node(machine)
    assert f"lost the connection through '{via[1]}'" in finish(client, status=1)
    before = runs(tmp_path)[:11]
    (tmp_path / "gate").touch()
    if machine == "box":
        cluster.boot(machine)
        wait_until(lambda: listens(SSH_PORT), "sshd")
    else:
        cluster.return_node(machine)
    assert {each["config"]["ID"] for each in login.json("results", job, *via)["candidates"]} == set(
        before
    )
    answer = login.json("tune", job, *via)
    assert (answer["best"]["config"], answer["tried"]) == ({"ID": 0}, 30)


def test_a_client_that_is_killed_ends_its_far_job(login, via, tmp_path):
    job = noting_job(tmp_path, 30, hold_at=5)
    client = login.start("tune", job, *via)
    wait_until(lambda: list(tmp_path.glob("held-*")), "the fifth run")
    client.kill()
    wait_until(lambda: not login.json("status", *via)["jobs"], "the job to end")
    assert len(login.json("results", job, *via)["candidates"]) == 4


def test_a_sweep_is_spread_over_nodes(cluster, login, tmp_path):
    job = write_job(tmp_path)
    text = finish(submit(cluster, tmp_path, "--sweep", "N=64,128,256", job, "my sizes.lock"))
    assert "3 new jobs and 9 new candidates" in text
    parts = tmp_path / "my sizes.lock.parts"
    measured = [record for part in "012" for record in saved(parts / f"{part}.jsonl")]
    assert saved(parts / "gather.jsonl") == measured
    found = login.json("best", job, "--set", "N=64,128,256", "--lock", "my sizes.lock")["sweep"]
    assert [answer["best"]["config"] for answer in found] == [{"WORK": 1}] * 3
    assert not [path for node in NODES for path in cluster.disk(node).glob("isotune-*")]


def test_shards_outlast_a_lost_node_and_meet_in_one_final(cluster, login, tmp_path):
    job, parts = noting_job(tmp_path, 40, hold_at=8), tmp_path / "k.lock.parts"
    first = submit(cluster, tmp_path, "--shards", "2", job, "k.lock")
    wait_until(lambda: all(len(saved(parts / f"{n}.jsonl")) == 7 for n in "01"), "saved results")
    kept = [record for part in "01" for record in saved(parts / f"{part}.jsonl")]
    cluster.lose_node("node2")
    (tmp_path / "gate").touch()
    text = finish(first, status=1)
    assert text.count("did not finish") == 1 and "Submit again" in text
    assert not (tmp_path / "k.lock").exists()

    finish(submit(cluster, tmp_path, "--shards", "2", job, "k.lock"))
    cluster.return_node("node2")
    merged = saved(parts / "gather.jsonl")
    assert sorted(record["config"]["ID"] for record in merged) == list(range(40))
    assert {record["pid"] for record in kept} <= {record["pid"] for record in merged}
    ranked = {record["config"]["ID"] for record in merged if "final_ms" in record}
    assert all(runs(tmp_path).count(n) <= 2 for n in set(range(40)) - ranked)
    assert set(runs(tmp_path)[-3:]) == {0, 1, 2}
    assert login.json("best", job, "--lock", "k.lock")["best"]["config"] == {"ID": 0}
