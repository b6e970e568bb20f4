"""What ends a search, and how the answer says so."""

import pytest

from support.jobs import write_job
from support.scenes import host, records, settings, shell, winner, with_job


@pytest.fixture
def serial(make_daemon, tmp_path):
    """One compile at a time, so that candidates end in the order of their IDs."""
    return make_daemon(*settings(tmp_path, compile_jobs=1))


def patient(request, patience):
    return with_job(request, budget={"patience": patience})


def test_only_a_gain_of_over_one_percent_renews_the_patience(serial):
    time = "ID == 3 ? 980 : ID == 5 ? 975 : ID == 9 ? 500 : 1000"
    job = shell(range(100), "[ $ID != 6 ] || exit 1", time)
    answer = serial.call("tune", **patient(job, 4))
    assert (answer["stopped_by"], answer["patience"], answer["complete"]) == ("patience", 4, True)
    assert (answer["tried"], winner(answer)) == (8, 5)

    serial.restart()
    for patience in (4, 2):
        again = serial.call("tune", **patient(job, patience))
        assert (again["cached"], again["stopped_by"]) == (True, "patience")
    assert not serial.call("best", **job)["complete"]
    assert serial.call("tune", **patient(job, 5))["tried"] == 9
    answer = serial.call("tune", **patient(job, 6))
    assert (answer["tried"], winner(answer)) == (16, 9)
    answer = serial.call("tune", **with_job(job, budget={"candidates": 18}))
    assert (answer["stopped_by"], "patience" in answer) == ("candidates", False)


def test_patience_waits_for_the_listed_configs_and_for_new_ones(serial):
    def tune(*ids):
        job = shell(range(100), time="5", configs=[{"ID": n} for n in ids], default={"ID": 50})
        assert serial.call("tune", **patient(job, 2))["stopped_by"] == "patience"
        return list(records(serial, job))

    assert tune(90, 80, 70, 60) == [50, 90, 80, 70, 60, 0, 1]
    assert tune(90, 40)[7:] == [40, 2, 3]


def test_patience_waits_for_a_config_that_works(serial):
    answer = serial.call("tune", **patient(shell(range(100), "[ $ID -ge 3 ] || exit 1"), 2))
    assert (answer["tried"], winner(answer)) == (6, 3)


def test_duplicates_use_up_no_patience(serial):
    job = host([], parameters={"ID": list(range(20)), "UNUSED": [1, 2, 3]})
    job["files"]["k.c"] = "void k(int *out) { *out = ID ? ID + 10 : 7; }\n"
    assert serial.call("tune", **patient(job, 3))["stopped_by"] == "patience"
    assert list(records(serial, job)) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("count", "budget", "reason"),
    [
        (3, {"patience": 9}, "space"),
        (99, {"candidates": 3, "seconds": 1000}, "candidates"),
        (99, {"seconds": 0.001}, "seconds"),
    ],
)
def test_the_answer_says_what_stopped_the_search(daemon, count, budget, reason):
    answer = daemon.call("tune", **shell(range(count), budget=budget))
    assert (answer["stopped_by"], answer["warnings"]) == (reason, [])


def test_seconds_that_the_default_candidates_cut_short_give_a_warning(daemon, tmp_path):
    request = shell(range(20), search={"strategy": "evolution", "population": 4, "generations": 2})
    path = write_job(tmp_path, request["job"], files=request["files"])
    warning = (
        "warning: k: the search stopped at the default limit of 8 candidates, before its seconds "
        "ran out; lift that with --candidates all"
    )
    assert warning in daemon.cli.run("tune", path, "--seconds=1000").stderr
    assert "warning" not in daemon.cli.run("tune", path).stderr
    stored = daemon.cli.run("tune", path, "--seconds=1000")
    assert "from the store" in stored.stdout and stored.stderr.count(warning) == 1
    answer = daemon.cli.json("tune", path, "--seconds=1000", "--candidates=all")
    assert (answer["tried"], answer["stopped_by"], answer["warnings"]) == (20, "space", [])


def test_the_flag_sets_the_patience(serial, tmp_path):
    request = shell(range(20))
    path = write_job(tmp_path, request["job"], files=request["files"])
    summary = serial.cli.run("tune", path, "--patience", 3).stdout
    assert "4 ok; stopped after 3 in a row without a gain" in summary
    refusal = serial.cli.run("tune", path, "--patience=0", status=2).stderr
    assert "--patience: must be a whole number from 1" in refusal


@pytest.mark.parametrize("strategy", ["auto", "evolution", "random", "exhaustive"])
def test_every_strategy_stops_and_goes_on(serial, strategy):
    job = shell(range(100), time="5", search={"strategy": strategy})
    answers = [serial.call("tune", **patient(job, patience)) for patience in (2, 5)]
    assert [(each["tried"], each["stopped_by"]) for each in answers] == [
        (3, "patience"),
        (6, "patience"),
    ]


def test_patience_ends_a_list_that_is_the_whole_space(serial):
    job = shell([], time="5", configs=[{"ID": n} for n in range(30)])
    del job["job"]["parameters"]
    answer = serial.call("tune", **patient(job, 3))
    assert (answer["tried"], answer["stopped_by"]) == (4, "patience")
    assert serial.call("tune", **patient(job, 3))["cached"]
    assert serial.call("tune", **job)["tried"] == 30


def workload(sizes, **changes):
    entries = [{"problem": {"M": size}} for size in sizes]
    return shell(range(60), time="5", workload=entries, **changes)


def test_a_workload_waits_for_its_listed_configs_and_says_what_stopped_it(serial, tmp_path):
    request = workload([1, 2], configs=[{"ID": n} for n in range(40, 55)])
    path = write_job(tmp_path, request["job"], files=request["files"])
    summary = serial.cli.run("tune", path, "--patience=2").stdout
    assert "stopped after 2 in a row without a gain" in summary
    answer = serial.cli.json("tune", path, "--patience=2")
    assert (answer["cached"], answer["stopped_by"]) == (True, "patience")
    assert 15 + 2 <= answer["tried"] < 30


def test_a_problem_that_is_added_gets_a_search_of_its_own(serial):
    known = serial.call("tune", **workload([1, 2], budget={"candidates": 12}))
    assert (known["tried"], known["stopped_by"]) == (12, "candidates")
    assert serial.call("tune", **patient(workload([1, 2, 3]), 6))["tried"] >= 12 + 6


def test_a_workload_warns_of_the_default_candidates(serial):
    search = {"strategy": "evolution", "population": 4, "generations": 1}
    answer = serial.call("tune", **patient(workload([1, 2], search=search), 50))
    assert "default limit of 4 candidates, before its patience ran out" in answer["warnings"][0]
