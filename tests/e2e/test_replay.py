"""isotune replay: the formats that it reads, and what the strategy is allowed to know."""

import csv
import io
import itertools
import json
import math

import pytest

NAMES = ["TILE", "TYPE", "SCALE"]
CONFIGS = list(itertools.product([16, 32, 48, 64, 96, 128], ["half", 'a,"b'], [0.5, 1.5, 2.5, 3.5]))
TIMES = [
    None if tile == 96 else 1.25 + abs(tile - 64) / 16 + abs(scale - 1.5) + (kind != "half") / 8
    for tile, kind, scale in CONFIGS
]
BEST = {"TILE": 64, "TYPE": "half", "SCALE": 1.5}


def as_csv(times=TIMES, number=str, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerow([*NAMES, "status", "time_ms"])
    for (tile, kind, scale), time in zip(CONFIGS, times, strict=True):
        outcome = ["ok", number(time)] if time else ["compile_error", ""]
        writer.writerow([tile, kind, number(scale), *outcome])
    return text.getvalue()


def as_t4():
    results = [
        {
            "configuration": dict(zip(NAMES, config, strict=True)),
            "invalidity": "correct" if time else "compile",
            "correctness": 1,
            "times": {"runtimes": []},
            "measurements": [{"name": "time", "value": time * 1000 if time else "Failed"}],
        }
        for config, time in zip(CONFIGS, TIMES, strict=True)
    ]
    return json.dumps({"results": results, "metadata": {"timeunit": "microseconds"}}, indent=1)


def as_open_cache():
    failures = itertools.cycle(
        [{"time": "RuntimeFailedConfig"}, {"__error__": "InvalidConfig"}, {"time": math.nan}]
    )
    lines = ['{"tune_params_keys": ' + json.dumps(NAMES) + ', "cache": {']
    for config, time in zip(CONFIGS, TIMES, strict=True):
        entry = dict(zip(NAMES, config, strict=True), GFLOPs=-math.inf)
        entry.update({"time": time} if time else next(failures))
        lines.append(f"{json.dumps(','.join(map(str, config)))}: {json.dumps(entry)},")
    return "\n".join(lines)


@pytest.fixture
def replay(cli, tmp_path):
    def run(content, *words, **settings):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "space").write_bytes(data)
        return cli.json("replay", "space", *words, **settings)

    return run


@pytest.mark.parametrize("strategy", ["auto", "evolution", "random", "exhaustive"])
@pytest.mark.parametrize("in_flight", [1, 8, 1000])
def test_a_budget_that_covers_the_space_tries_all_of_it(replay, strategy, in_flight):
    result = replay(as_csv(), "--strategy", strategy, "--in-flight", in_flight)
    assert sorted(result["tried"]) == list(range(len(CONFIGS)))
    assert (result["best"]["config"], result["best"]["time_ms"]) == (BEST, 1.25)
    assert result["failed"] == 8


def test_the_printed_seed_repeats_the_run(replay):
    first = replay(as_csv(), "--candidates", 30)
    assert len(first["tried"]) == 30
    assert first["best"]["time_ms"] == min(TIMES[row] or math.inf for row in first["tried"])
    assert replay(as_csv(), "--candidates", 30, "--seed", first["seed"]) == first
    assert replay(as_csv(), "--candidates", 30, "--seed", 2**64 - 1)["tried"] != first["tried"]


SAVED = {
    "crlf_and_bom": as_csv(lineterminator="\r\n").encode("utf-8-sig"),
    "bare_cr": as_csv(lineterminator="\r"),
    "utf16_tabs": as_csv(delimiter="\t").encode("utf-16"),
    "all_quoted": as_csv(quoting=csv.QUOTE_ALL),
    "decimal_commas": as_csv(number=lambda x: str(x).replace(".", ","), delimiter=";"),
    "separator_line": "sep=|\n" + as_csv(delimiter="|"),
    "empty_rows_and_columns": as_csv(lineterminator=",,\n\n") + ",,,,,,\n",
    "t4": as_t4(),
    "cache": as_open_cache()[:-1] + "}\n}",
    "open_cache": as_open_cache(),
    "cache_cut_in_an_entry": as_open_cache() + '\n"1,x,2": {"TILE": 1, "TYPE": "x',
    "cache_cut_in_a_key": as_open_cache() + '\n"1,x',
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_of_a_space_gives_the_same_run(replay, form):
    assert replay(SAVED[form], "--seed", 3) == replay(as_csv(), "--seed", 3)


def test_values_come_back_unchanged(replay):
    text = 'A,B,C,D,time\n"[8, null]",18446744073709551615,TRUE,null,2\n1,2,3,4,Failed\n'
    config = {"A": [8, None], "B": 2**64 - 1, "C": True, "D": None}
    assert replay(text)["best"]["config"] == config


def test_a_quote_inside_a_bare_cell_is_text(replay):
    assert replay('A,B,time\n["a"],5",2\n')["best"]["config"] == {"A": ["a"], "B": '5"'}


def test_the_strategy_sees_only_the_times_that_it_was_told(replay):
    words = ["--seed", 1, "--candidates", 30, "--in-flight", 8]
    tried = replay(as_csv(), *words)["tried"]
    told = set(tried[: 30 - 8])
    changed = [time if row in told else 0.001 * (row + 1) for row, time in enumerate(TIMES)]
    assert replay(as_csv(changed), *words)["tried"] == tried
    assert replay(as_csv([time and 1 / time for time in TIMES]), *words)["tried"] != tried


def test_a_warm_start_begins_with_the_winners_that_exist_here(replay, tmp_path):
    earlier = "SCALE,TYPE,TILE,time_ms\n2.5,half,16,3\n1.5,half,7,1\n0.5,half,128.0,2\n"
    (tmp_path / "earlier.csv").write_text(earlier)
    tried = replay(as_csv(), "--warm-start", "earlier.csv")["tried"]
    assert [CONFIGS[row] for row in tried[:2]] == [(128, "half", 0.5), (16, "half", 2.5)]
    (tmp_path / "earlier.csv").write_text("SCALE,TILE,time_ms\n1,2,3\n")
    assert "TYPE" in replay(as_csv(), "--warm-start", "earlier.csv", status=2)["error"]["message"]


def test_the_results_of_a_tuning_run_can_be_replayed(cli, daemon, tmp_path):
    (tmp_path / "fill.c").write_text("void fill(int *out) { out[0] = 1; }\n")
    job = {
        "source": "fill.c",
        "kernel": "fill",
        "parameters": {"A": [1, 2, 3]},
        "arguments": [{"name": "out", "type": "i32", "count": 1, "role": "out"}],
    }
    (tmp_path / "job.json").write_text(json.dumps(job))
    daemon.cli.run("tune", "job.json")
    daemon.cli.run("results", "job.json", "--format", "csv", "-o", "results.csv")
    result = cli.json("replay", "results.csv")
    assert (len(result["tried"]), list(result["best"]["config"])) == (3, ["A"])


def test_repeated_configs_count_once(replay):
    result = replay("A,time_ms\n1,5\n2,4\n1,3\n")
    assert (sorted(result["tried"]), result["optimum_ms"]) == ([0, 1], 4)


def test_no_working_config_is_exit_3(replay):
    result = replay(as_csv([None] * len(CONFIGS)), status=3)
    assert result["best"] is None and len(result["tried"]) == len(CONFIGS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "space: the file is empty"),
        (b"\x80\x81", "not text"),
        ("A,time_ms\n", "no configs"),
        ("time_ms\n1\n", "no parameters"),
        ("A,B\n1,2\n", 'space:1: the header has no column "time_ms"'),
        ("A,A,time_ms\n1,2,3\n", '"A" appears twice'),
        ("A,time_ms\n1,2\n\n3\n", "space:4: this row has 1 columns"),
        ("A,status,time_ms\n1,ok,fast\n", 'space:2: the time "fast" is not a number'),
        ("A,time_ms\n1,-2\n", "space:2: the time is negative"),
        ('A,time_ms\n"1,2\n', "space:2: a quote is never closed"),
        ('A,time_ms\n"a"x,1\n"b",2\n', "space:2: there is text after a closing quote"),
        ("[1]", "space:1:1: expected a T4 file"),
        ('{"a": 1}', 'no "results"'),
        ('{"results": [\n{"times": {}}]}', 'space:2:1: this result has no "configuration"'),
        (as_t4()[:500], "file ends"),
        ('{"cache": {}}', "tune_params_keys"),
        ('{"tune_params_keys": ["A"], "cache": {"1": {"time": 1}}}', 'lacks the parameter "A"'),
    ],
)
def test_a_bad_file_is_exit_2_with_the_place(replay, content, message):
    assert message in replay(content, status=2)["error"]["message"]


@pytest.mark.parametrize(
    "word", ["--candidates=0", "--in-flight=1.5", "--seed=-1", "--strategy=best", "--fast"]
)
def test_a_bad_option_is_exit_2(replay, word):
    assert word.partition("=")[0] in replay(as_csv(), word, status=2)["error"]["message"]


def test_plain_output_and_help(cli, tmp_path):
    (tmp_path / "space.csv").write_text(as_csv())
    output = cli.run("replay", "space.csv", "--seed", 7).stdout
    assert "SCALE=1.5,TILE=64,TYPE=half" in output and "seed 7" in output
    assert "--warm-start" in cli.run("replay", "--help").stdout
    assert "missing.csv" in cli.run("replay", "missing.csv", status=2).stderr
