"""isotune replay: the formats that it reads, and what the strategy is allowed to know."""

import csv
import gzip
import io
import itertools
import json
import math
import re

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


def as_measured(name, value_of, unit="", **top):
    """T4 with an objective, and with runtimes that would mislead."""
    results = json.loads(as_t4())["results"]
    for result, time in zip(results, TIMES, strict=True):
        result["times"]["runtimes"] = [1 / (time or 1)]
        result["objectives"] = [name]
        result["measurements"] = [
            {"name": "registers", "value": 32, "unit": ""},
            {"name": name, "value": value_of(time or 1), "unit": unit},
        ]
    return json.dumps({"results": results, **top})


def as_ktt():
    results = [
        {
            "Configuration": [{"Name": n, "Value": v} for n, v in zip(NAMES, config, strict=True)],
            "Status": "Ok" if time else "ComputationFailed",
            "TotalDuration": time * 1000 if time else 0,
        }
        for config, time in zip(CONFIGS, TIMES, strict=True)
    ]
    return json.dumps({"Metadata": {"TimeUnit": "Microseconds"}, "Results": results})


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
    "total_duration": as_measured("TotalDuration", lambda ms: ms * 1000, "Microseconds"),
    "own_name_for_a_time": as_measured("kernel", lambda ms: ms * 1000, "µs"),
    "ktt": as_ktt(),
    "gzip": gzip.compress(as_t4().encode(), mtime=0),
    "gzip_in_two_members": b"".join(
        gzip.compress(part.encode(), mtime=0) for part in (as_csv()[:99], as_csv()[99:])
    ),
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


def test_the_csv_of_results_gives_back_the_same_configs(cli, daemon, tmp_path):
    texts = ["007", "7", "1e3", "-1", "true", "None", "null", "[1]", "[a", "=A1", "'=A1", "'a'"]
    values = [*texts, "", " x ", "a;b", 'q"\n', 7, -1, 1.0, 0.25, 2**63, True, None]
    values += [[1], [1, 2], [[-1], ["a,b", None]], []]
    names = {name: [1] for name in ("status", "time", "time_ms", "outcome", "pid", "detail")}
    job = {
        "command": ["echo", '{{"time_ms": 1}}'],
        "parameters": {"A": values, **names},
        "search": {"strategy": "exhaustive"},
        "gpu": False,
    }
    (tmp_path / "job.json").write_text(json.dumps(job))
    daemon.cli.run("tune", "job.json")
    daemon.cli.run("results", "job.json", "--format", "csv", "-o", "results.csv")
    candidates = daemon.cli.json("results", "job.json")["candidates"]
    assert len(cli.json("replay", "results.csv")["tried"]) == len(values)
    head, *rows = re.findall(r'(?:"[^"]*"|[^"\n])+\n', (tmp_path / "results.csv").read_text())
    for row, candidate in zip(rows, candidates, strict=True):
        (tmp_path / "one.csv").write_text(head + row)
        assert repr(cli.json("replay", "one.csv")["best"]["config"]) == repr(candidate["config"])


@pytest.mark.parametrize(
    ("name", "value_of", "words"),
    [
        ("score", lambda ms: 1 - ms, []),
        ("GFLOP/s", lambda ms: 10 / ms, []),
        ("energy", lambda ms: 3 * ms, []),
        ("merit", lambda ms: -ms, ["--maximize"]),
        ("score", lambda ms: ms - 2, ["--minimize"]),
    ],
)
def test_the_objective_is_honoured(replay, name, value_of, words):
    cache = json.loads(as_open_cache()[:-1] + "}}") | {"objective": name}
    for entry in cache["cache"].values():
        if isinstance(entry.get("time"), float) and entry["time"] > 0:
            entry[name] = value_of(entry["time"])
    for content, time_ms in ((as_measured(name, value_of), None), (json.dumps(cache), 1.25)):
        result = replay(content, *words)
        best = result["best"]
        assert (best["config"], best["time_ms"], result["failed"]) == (BEST, time_ms, 8)
        assert best["score"] == result["objective"]["optimum"] == value_of(1.25)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (as_csv().replace("compile_error", "passed"), 'space: the status "passed" is not known'),
        ("A,time\n1,2\n2,slow\n", '"slow" is not known'),
        (as_t4().replace('"compile"', '"odd"'), '"odd" is not known'),
        (as_ktt().replace("ComputationFailed", "Lost"), '"Lost" is not known'),
        (as_open_cache().replace("RuntimeFailedConfig", "Gone"), '"Gone" is not known'),
        (as_measured("merit", float), "give --maximize or --minimize"),
        *((content, None) for content in (as_csv(), as_t4(), as_ktt(), as_open_cache())),
    ],
    ids=itertools.count(),
)
def test_what_it_had_to_guess_is_said_once(cli, tmp_path, content, warning):
    (tmp_path / "space").write_text(content)
    lines = cli.run("replay", "space").stderr.splitlines()
    assert [warning in line for line in lines] == [True] if warning else not lines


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
        (SAVED["gzip"][:-9], "the gzip file is cut short"),
        (SAVED["gzip"][:-8] + bytes(8), "the gzip file is damaged"),
        (as_measured("time", float, "weeks"), '"weeks" is not a unit of time'),
        (as_measured("score", float).replace('"name": "score"', '"name": "x"'), "no measurement"),
        (as_measured("score", float).replace('"score"', '"cost"', 2), "another objective"),
        ('{"Results": [{"Status": "Ok"}]}', 'lacks "Configuration"'),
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
    "word",
    ["--candidates=0", "--in-flight=1.5", "--seed=-1", "--strategy=best", "--maximize", "--fast"],
)
def test_a_bad_option_is_exit_2(replay, word):
    assert word.partition("=")[0] in replay(as_csv(), word, status=2)["error"]["message"]


def test_plain_output_and_help(cli, tmp_path):
    (tmp_path / "space.csv").write_text(as_csv())
    output = cli.run("replay", "space.csv", "--seed", 7).stdout
    assert "SCALE=1.5,TILE=64,TYPE=half" in output and "seed 7" in output
    assert "--warm-start" in cli.run("replay", "--help").stdout
    assert "missing.csv" in cli.run("replay", "missing.csv", status=2).stderr
