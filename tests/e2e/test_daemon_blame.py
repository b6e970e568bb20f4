"""Configs that fail get their own outcome, never another's, and never win."""

import pytest

from support.scenes import (
    failure,
    host,
    noted_pids,
    outcomes,
    records,
    settings,
    shell,
    wait_for_death,
    wait_for_rest,
    winner,
)

MISDEEDS = [
    ("FAULT;", "crash"),
    ("abort();", "crash"),
    ("exit(0);", "crash"),
    ("out[0] = 8;", "wrong_result"),
    ("out[1] = 8;", "out_of_bounds"),
    ("raise(SIGKILL);", "crash"),
    ("raise(SIGTERM);", "crash"),
    ("close(3);", "crash"),
    ('(void)!write(3, "not json\\n", 9);', "crash"),
    ('for (;;) (void)!write(3, "endless", 7);', "crash"),
    ('dprintf(3, "{\\"type\\":\\"result\\",\\"outcome\\":\\"ok\\"}\\n");', "crash"),
    ('for (;;) dprintf(3, "{\\"type\\":\\"phase\\",\\"phase\\":\\"launch\\"}\\n");', "crash"),
]


def test_35_of_40_fail_with_each_strategy(daemon):
    for strategy in ("auto", "evolution", "random", "exhaustive"):
        search = {"strategy": strategy, "seed": 1}
        job = shell(range(40), "[ $((ID % 8)) = 7 ] || exit $((ID + 1))", search=search)
        assert winner(daemon.call("tune", **job, force=True)) == 7
        assert outcomes(daemon, job) == {n: "ok" if n % 8 == 7 else "crash" for n in range(40)}


def test_a_population_that_mostly_fails_refills(daemon):
    search = {"strategy": "evolution", "seed": 1, "generations": 3}
    job = shell(range(800), "[ $((ID % 8)) = 0 ] || exit $((ID % 97 + 1))", search=search)
    answer = daemon.call("tune", **job)
    good = [number for number, outcome in outcomes(daemon, job).items() if outcome == "ok"]
    assert answer["tried"] >= 120 and winner(answer) == min(good)


def test_exactly_the_faulty_are_blamed_in_both_isolations(daemon):
    faulty = {2 * place + 1: misdeed for place, misdeed in enumerate(MISDEEDS)}
    body = "\n".join(f"if (ID == {number}) {{ {code} }}" for number, (code, _) in faulty.items())
    expected = {number: faulty.get(number, ("", "ok"))[1] for number in range(30)}
    processes = {}
    for isolation in ("process", "reuse"):
        job = {**host(expected, body), "isolation": isolation}
        assert winner(daemon.call("tune", **job)) not in faulty
        assert outcomes(daemon, job) == expected
        processes[isolation] = len({each["pid"] for each in records(daemon, job).values()})
    assert processes["reuse"] < processes["process"] == 30
    wait_for_rest(daemon)


def test_damage_left_in_a_reused_worker_is_not_held_against_the_next_config(daemon):
    body = 'if (getenv("SPOILED") && launches == 1) FAULT; setenv("SPOILED", "1", 1);'
    job = {**host(range(5), body), "isolation": "reuse"}
    assert daemon.call("tune", **job)["counts"] == {"ok": 5}


@pytest.mark.parametrize(("misdeed", "outcome"), [("FAULT", "crash"), ("*out = 0", "wrong_result")])
def test_a_config_that_fails_late_does_not_win(daemon, misdeed, outcome):
    job = host(range(3), f"if (ID != 1) usleep(1000); else if (launches > 30) {misdeed};")
    assert winner(daemon.call("tune", **job)) != 1
    assert outcomes(daemon, job) == {0: "ok", 1: outcome, 2: "ok"}


def test_when_all_finalists_fail_the_next_best_get_a_final(daemon):
    job = host(range(11), "if (ID == 10) usleep(5000); else if (launches > 20) FAULT;")
    assert winner(daemon.call("tune", **job)) == 10
    assert outcomes(daemon, job) == {**dict.fromkeys(range(10), "crash"), 10: "ok"}


def test_no_config_wins_if_all_fail_late(daemon):
    job = host(range(2), "if (launches > 20) FAULT;")
    assert failure(daemon, job, 3).data["counts"] == {"crash": 2}


def test_a_finalist_that_dies_between_its_rounds_is_blamed(daemon, tmp_path):
    # Only config 0 runs while config 1 waits for its next round.
    body = f"""
    FILE *note; int pid;
    if (ID == 1 && launches == 8) NOTE_PID("{tmp_path}/pid");
    if (ID == 0 && (note = fopen("{tmp_path}/pid", "r")) && fscanf(note, "%d", &pid) == 1) {{
        unlink("{tmp_path}/pid");
        kill(pid, SIGABRT);
    }}"""
    job = host(range(2), body)
    assert winner(daemon.call("tune", **job)) == 0
    assert outcomes(daemon, job) == {0: "ok", 1: "crash"}


def test_compile_errors_are_grouped_by_their_first_line(daemon):
    body = '_Static_assert(ID % 2 == 0, "odd");\n_Static_assert(ID != 4, "four");'
    answer = daemon.call("tune", **host(range(6), body))
    assert answer["counts"] == {"ok": 2, "compile_error": 4}
    odd, four = answer["failures"]
    assert (odd["count"], four["count"]) == (3, 1)
    assert "odd" in odd["detail"] and "four" in four["detail"]


@pytest.mark.parametrize(
    "hang",
    [
        "for (int s = 1; s < 32; s++) signal(s, SIG_IGN); HANG;",
        "raise(SIGSTOP);",
        'for (;;) puts("a flood of output");',
    ],
)
def test_a_hung_config_is_reaped_before_the_next_one_runs(daemon, tmp_path, hang):
    body = f"""
    FILE *note; int pid;
    if (ID == 1) {{ NOTE_PID("{tmp_path}/pid"); {hang} }}
    if (launches == 1 && (note = fopen("{tmp_path}/pid", "r")) && fscanf(note, "%d", &pid) == 1
        && kill(pid, 0) == 0)
        *out = 0;"""
    job = host(range(3), body, timeouts={"run_seconds": 1.5})
    daemon.call("tune", **job)
    assert outcomes(daemon, job) == {0: "ok", 1: "timeout", 2: "ok"}
    assert len(records(daemon, job)[1].get("log", "")) < 5000


def test_what_a_config_leaves_running_is_killed(daemon, tmp_path):
    body = f"""
    if (ID && launches == 1) {{
        int ready[2]; char byte;
        (void)!pipe(ready);
        if (!fork()) {{
            setsid();
            if (fork()) HANG;
            NOTE_PID("{tmp_path}/pids");
            (void)!write(ready[1], "", 1);
            HANG;
        }}
        (void)!read(ready[0], &byte, 1);
        if (ID == 2) FAULT;
    }}"""
    job = host(range(3), body)
    daemon.call("tune", **job)
    assert outcomes(daemon, job) == {0: "ok", 1: "ok", 2: "crash"}
    wait_for_death(noted_pids(tmp_path / "pids", 2))
    wait_for_rest(daemon)


def test_a_hung_compiler_dies_with_its_child_and_80_others_are_not_late(make_daemon, tmp_path):
    daemon = make_daemon(*settings(tmp_path, compile_jobs=2))
    pids = tmp_path / "pids"
    hang = f"echo $$ >>{pids}; setsid sleep 600 & echo $! >>{pids}; wait"
    build = ["sh", "-c", f"if [ {{ID}} = 40 ]; then {hang}; else sleep 0.08; fi"]
    job = shell(range(81), build=build, timeouts={"compile_seconds": 3})
    assert daemon.call("tune", **job)["counts"] == {"ok": 80, "compile_timeout": 1}
    assert outcomes(daemon, job)[40] == "compile_timeout"
    wait_for_death(noted_pids(pids, 2))


def test_a_worker_killed_once_from_outside_is_not_a_crash(daemon, tmp_path):
    body = f'if (ID == 1 && !unlink("{tmp_path}/once")) raise(SIGKILL);'
    (tmp_path / "once").touch()
    assert daemon.call("tune", **host(range(3), body))["counts"] == {"ok": 3}
    assert not (tmp_path / "once").exists()


def test_a_sick_device_has_its_faults_withdrawn_and_the_job_resumes(daemon, tmp_path):
    sick, cured = tmp_path / "sick", tmp_path / "cured"
    script = f"""
    [ $ID = 1 ] && exit 3
    [ $ID -ge 4 -a ! -e {cured} ] && touch {sick}
    [ -e {sick} -a ! -e {cured} ] && exit 4"""
    job = shell(range(30), script)
    assert "seems sick" in failure(daemon, job, 1).message
    before = records(daemon, job)
    assert before and all(each["outcome"] == "ok" for n, each in before.items() if n != 1)
    cured.touch()
    assert daemon.call("tune", **job)["counts"] == {"ok": 29, "crash": 1}
    after = records(daemon, job)
    assert all(after[number]["pid"] == each["pid"] for number, each in before.items())


def test_outputs_that_never_repeat_blame_neither_device_nor_config(daemon):
    job = host(range(12), "*out = getpid(); return;")
    assert "outputs differ from run to run" in failure(daemon, job, -32602).message
    assert outcomes(daemon, job) == {}


@pytest.mark.parametrize("misdeed", ["FAULT", "(void)(out[1] = 8)"])
def test_a_reference_that_survives_only_one_launch_is_not_a_sick_device(daemon, misdeed):
    body = f"if (ID != 11 && launches > 1) {misdeed};"
    assert failure(daemon, host(range(2), body), 3).data["tried"] == 2
    answer = daemon.call("tune", **host(range(12), body))
    assert (winner(answer), answer["tried"]) == (11, 12)


def test_a_device_that_sickens_after_the_reference_blames_nobody(daemon, tmp_path):
    body = f'if (EXISTS("{tmp_path}/sick")) FAULT; if (launches == 4) NOTE_PID("{tmp_path}/sick");'
    job = host(range(3), body)
    assert "seems sick" in failure(daemon, job, 1).message
    assert outcomes(daemon, job) == {}


def test_a_device_that_sickens_in_the_final_blames_no_finalist(daemon, tmp_path):
    sick, cured = tmp_path / "sick", tmp_path / "cured"
    body = f"""
    if (launches > 20) NOTE_PID("{sick}");
    if (EXISTS("{sick}") && !EXISTS("{cured}")) FAULT;"""
    job = host(range(3), body)
    assert "seems sick" in failure(daemon, job, 1).message
    assert "crash" not in outcomes(daemon, job).values()
    cured.touch()
    assert daemon.call("tune", **job)["counts"] == {"ok": 3}


def test_the_reference_kernel_tells_a_sick_device_from_a_job_that_cannot_work(daemon, tmp_path):
    sick, cured = tmp_path / "sick", tmp_path / "cured"
    reference = {"kernel": "right", "source": "right.c"}
    job = host(range(3), f'NOTE_PID("{sick}"); FAULT;', reference=reference)
    job["files"]["right.c"] = f"""#include <unistd.h>
    void right(int *out) {{ *out = 7; if (!access("{sick}", 0) && access("{cured}", 0)) _exit(1); }}
    """
    assert "seems sick: right worked before" in failure(daemon, job, 1).message
    assert outcomes(daemon, job) == {}
    assert "worked before" in failure(daemon, job, 1).message
    cured.touch()
    assert failure(daemon, job, 3).data["counts"] == {"crash": 3}


@pytest.mark.parametrize("default", [None, {"ID": 0}])
def test_a_failure_that_all_configs_share_ends_the_job_early(daemon, default):
    job = shell(range(500), "echo nothing useful; exit 0", default=default)
    assert "ended early" in failure(daemon, job, 3).message
    assert 20 <= len(records(daemon, job)) < 100


def test_a_job_that_ends_early_does_not_name_its_old_winner(daemon, tmp_path):
    job = shell(range(500), f"[ -e {tmp_path}/broken ] && exit 0", budget={"candidates": 30})
    assert winner(daemon.call("tune", **job)) == 0
    (tmp_path / "broken").touch()
    error = failure(daemon, {**job, "force": True}, 3)
    assert "ended early" in error.message
    assert "best" not in error.data and not error.data["ties"]


def test_a_failure_that_only_the_first_configs_share_does_not(daemon):
    job = shell(range(60), "[ $ID -lt 30 ] && exit 0", search={"strategy": "exhaustive", "seed": 1})
    assert daemon.call("tune", **job)["counts"] == {"ok": 30, "crash": 30}
