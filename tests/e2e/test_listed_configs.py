"""The job key `configs`, as the whole space and as the start of a search."""

import json

import pytest

from support.jobs import scale_job, write_job
from support.python_link import python_job
from support.scenes import failure, host, outcomes, records, settings, shell, winner, with_job


def listed(*ids):
    return [{"ID": number} for number in ids]


@pytest.fixture
def serial(make_daemon, tmp_path):
    """One compile at a time, so that candidates end in the order in which they began."""
    return make_daemon(*settings(tmp_path, compile_jobs=1))


@pytest.mark.parametrize("strategy", ["auto", "evolution", "random", "exhaustive"])
def test_listed_configs_go_first_in_order_and_once(serial, strategy):
    job = shell(
        range(1000),
        configs=listed(900, 17, 900, 512, 3),
        search={"strategy": strategy},
        budget={"candidates": 2},
    )
    assert serial.call("tune", **job)["tried"] == 2
    job = with_job(job, budget={"candidates": 6})
    assert serial.call("tune", **job)["tried"] == 6
    assert list(records(serial, job))[:4] == [900, 17, 512, 3]


def test_one_config_is_a_space(daemon):
    answer = daemon.call("tune", **host([], parameters=None, configs=listed(5)))
    assert (winner(answer), answer["tried"], answer["complete"]) == (5, 1, True)


def test_hundreds_of_wide_configs_are_all_tried_and_no_mix_of_them(daemon):
    configs = [
        {"ID": number, **{f"P{i}": [number % (i + 2), "a b", True][i % 3] for i in range(24)}}
        for number in range(300, 0, -1)
    ]
    job = shell([], time="ID == 9 ? 1 : 50", parameters=None, configs=configs, search=None)
    answer = daemon.call("tune", **job)
    assert (answer["best"]["config"], answer["tried"]) == (configs[-9], 300)
    stored = records(daemon, job)
    assert [stored[each["ID"]]["config"] for each in configs] == configs
    assert daemon.call("tune", **job)["cached"]


@pytest.mark.parametrize("parameters", [None, {"ID": list(range(10))}])
def test_the_first_listed_config_that_runs_is_the_reference(daemon, parameters):
    body = "if (id > 4) FAULT; if (id == 0) out[0] = 8;"
    configs = listed(9, 8, 7, 6, 5, 3, 0, 2)
    job = host([], body, parameters=parameters, configs=configs, budget={"candidates": 8})
    assert daemon.call("tune", **job)["reference"] == {"kind": "first", "config": {"ID": 3}}
    crashes = dict.fromkeys(range(5, 10), "crash")
    assert outcomes(daemon, job) == {**crashes, 3: "ok", 0: "wrong_result", 2: "ok"}


def test_an_earlier_winner_that_is_no_longer_listed_cannot_win(daemon):
    def tune(*pairs):
        configs = [{"ID": number, "B": other} for number, other in pairs]
        answer = daemon.call("tune", **shell([], parameters=None, configs=configs))
        return answer["best"]["config"], answer["tried"]

    assert tune((1, 1), (2, 2)) == ({"ID": 1, "B": 1}, 2)
    assert tune((1, 2), (2, 1)) == ({"ID": 1, "B": 2}, 2)


def test_constraints_thin_out_a_list_that_is_the_space(daemon):
    job = shell([], parameters=None, configs=listed(1, 7, 4), constraints="ID > N")
    answer = daemon.call("tune", **with_job(job, problem={"N": 1}))
    assert (winner(answer), answer["tried"]) == (4, 2)
    error = failure(daemon, with_job(job, problem={"N": 7}), -32602)
    assert 'configs: the space is empty: each breaks a constraint, and the first "ID > N"' in str(
        error
    )


def test_shards_divide_the_list(daemon):
    job = shell([], parameters=None, configs=listed(*range(12)))
    assert 0 < daemon.call("tune", **job, shard=[0, 2])["tried"] < 12
    assert daemon.call("tune", **job, shard=[1, 2])["tried"] == 12


def test_a_python_job_gets_the_values_as_written(daemon, tmp_path):
    source = "def make(config, problem):\n    assert config == {'A': '1 + 1', 'B': None}\n"
    configs = [{"A": "1 + 1", "B": None}, {"A": 2, "B": False}]
    job = {**python_job(), "parameters": None, "configs": configs}
    job = {key: value for key, value in job.items() if value is not None}
    answer = daemon.cli.json("tune", write_job(tmp_path, job, source + "    return lambda: 1\n"))
    assert (answer["best"]["config"], answer["counts"]["ok"]) == (configs[0], 1)


def test_the_commands_know_a_listed_space(daemon, tmp_path):
    configs = [{"WORK": 3, "B": 1}, {"WORK": 1, "B": 2}, {"WORK": 2, "B": 3}]
    job = scale_job(parameters=None, default=None, configs=configs, constraints="B > 1")
    path = write_job(tmp_path, job)
    report = daemon.cli.json("check", path)
    assert (report["valid"], report["raw"], report["config"]) == (2, 3, configs[1])
    assert daemon.cli.json("tune", path)["best"]["config"] == configs[1]
    cache = json.loads(daemon.cli.run("results", path, "--format=kt-cache").stdout)
    assert (cache["tune_params_keys"], set(cache["cache"])) == (["WORK", "B"], {"1,2", "2,3"})


def test_an_entry_outside_the_space_is_named_with_its_line(cli, tmp_path):
    (tmp_path / "j.json").write_text(
        '{"parameters": {"A": [1]}, "configs": [\n{"A": 1},\n{"A": 2}]}'
    )
    message = cli.run("space", "j.json", status=2).stderr
    assert "j.json:3:" in message
    assert "configs[1].A: 2 is not among the values of parameters.A" in message


def test_the_summary_shortens_wide_configs_and_json_does_not(daemon, tmp_path):
    configs = [{"ID": number, **{f"P{i}": i for i in range(21)}} for number in (9, 0)]
    request = shell([], parameters=None, configs=configs, default=configs[0])
    path = write_job(tmp_path, request["job"], files=request["files"])
    summary = daemon.cli.run("tune", path).stdout
    assert "winner     the default with ID=0 (--json has all 22 values)" in summary
    assert "P20" not in summary
    assert daemon.cli.json("best", path)["best"]["config"] == configs[1]
