"""A workload's file, and what the command line makes of a workload. None of this needs a daemon."""

import json

import pytest

from support.workloads import entries, served, write_tiles

PLAIN = "M,K,weight\n1,8,5\n1024,16,0.5\n"
LINES = '{"problem": {"M": 1, "K": 8}, "weight": 5}\n{"M": 1024, "K": 16, "count": 0.5}\n'


def read(cli, *words):
    """Each entry as (M, K, weight), by way of the answer that needs nothing stored."""
    answer = cli.json("best", "tiles.json", "--lock", "none", "--fallback", "default", *words)
    return [(one["problem"]["M"], one["problem"]["K"], one["weight"]) for one in answer["workload"]]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        b"sep=;\nM;K;Weight\n1;8;5\n;;\n1024;16;0,5",
        b'# from a trace\n\n"M", "K", count,\n"1", , 5,\n+1024, 16.0, .5,\n\n',
        b",M,K,weight\n0,1.0,8,5\n1,1.024e3,16,0.5\n",
        LINES.encode(),
        LINES.replace("1024", "1024.0").encode(),
        ("// shapes\n" + LINES.replace("\n", ",\r\n\r\n")).encode("utf-16"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(cli, tmp_path, content):
    write_tiles(tmp_path, workload="shapes")
    (tmp_path / "shapes").write_bytes(content)
    assert json.dumps(read(cli)) == "[[1, 8, 5.0], [1024, 16, 0.5]]"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('M\n1\n"1,024"\n', 'shapes:3: M: "1,024" could be thousands or a fraction'),
        ("M;weight\n1;1.500\n", 'shapes:2: weight: "1.500" could be thousands'),
        ("M,K\n1,024\n", 'shapes:2: K: "024" begins with 0'),
        ("M\n1,024\n", "shapes:2: this row has 2 columns, but the header has 1"),
        ("M\n1 048 576\n", 'shapes:2: M: "1 048 576" is no plain number'),
        ("M,weight\n1,2\nTotal,2\n", 'shapes:3: M: "Total" is not a number'),
        ("M,count\n1,n/a\n", 'shapes:2: the weight "n/a" is not a number'),
        ("1,8\n4,8\n", 'shapes:1: "1" is no name of a constant'),
        ("M,M\n1,8\n", "shapes:1: the header has M twice"),
        ("M,weight\n\n1,-1\n", "shapes:3: weight: must be at least 0"),
        ("m\n1\n", "shapes:2: m: the job's problem has no such constant; did you mean M?"),
        ("M\n", "shapes: the file lists no problems"),
        ('{"M": 1}\n{"M": \n', "shapes:2: "),
        ('{"M": 1}\n4\n', "shapes:2: expected an object"),
        ('[{"M": 1}]', "write an object a line"),
        ("M\n" + "1\n" * 10001, "shapes:10002: more than 10000 entries"),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_file_is_refused_with_its_line(cli, tmp_path, content, message):
    write_tiles(tmp_path, workload="shapes")
    (tmp_path / "shapes").write_text(content)
    assert message in cli.run("space", "tiles.json", status=2).stderr


def test_a_column_is_a_constant_if_the_job_has_it_or_it_is_no_weight(cli, tmp_path):
    path = write_tiles(tmp_path, workload="shapes", problem={"M": 1, "count": 1})
    (tmp_path / "shapes").write_text("M,count,layer\n4,7,qkv\n")
    done = cli.run("space", path, "--json")
    (only,) = json.loads(done.stdout)["workload"]
    assert only["problem"] == {"M": 4, "count": 7, "layer": "qkv"}
    assert "the job never names layer" in done.stderr and "names count" not in done.stderr


def test_the_file_is_a_dependency_that_no_output_may_replace(cli, tmp_path):
    path = write_tiles(tmp_path / "sub", workload="shapes.csv")
    assert "shapes.csv" in cli.run("space", path, status=2).stderr
    (tmp_path / "sub/shapes.csv").write_text(PLAIN)
    words = ("best", "sub/tiles.json", "--lock", "none", "--fallback", "default")
    cli.run(*words, "--stamp", "s", "--depfile", "d")
    assert f"{tmp_path}/sub/shapes.csv:\n" in (tmp_path / "d").read_text()
    assert "overwrite" in cli.run(*words, "--header", "sub/shapes.csv", status=2).stderr


def test_set_changes_every_problem_or_replaces_the_workload(cli, tmp_path):
    write_tiles(tmp_path)
    words = ("best", "tiles.json", "--lock", "none", "--fallback", "default")
    assert read(cli, "--set", "K=2") == [(1, 2, 5), (4, 2, 1), (16, 2, 2)]
    assert cli.json(*words, "--set", "M=64")["problem"] == {"K": 8, "M": 64}
    assert [one["problem"]["M"] for one in cli.json(*words, "--set", "M=2,3")["sweep"]] == [2, 3]
    assert [len(served(one)) for one in cli.json(*words, "--set", "K=2,3")["sweep"]] == [3, 3]

    limit = ("--max-configs", "2")
    assert read(cli, "--set", "M=2,3", "--set", "K=5", *limit) == [(2, 5, 1), (3, 5, 1)]
    assert read(cli, "--set", "M=2", *limit) == [(2, 8, 1)]
    crossed = [(m, k, weight) for k in (2, 3) for m, weight in ((1, 5), (4, 1), (16, 2))]
    assert read(cli, "--set", "K=2,3", *limit) == crossed
    assert "--max-configs: must be" in cli.run(*words, "--max-configs", "0", status=2).stderr
    assert "no constant named" in cli.run(*words, "--set", "Z=1,2", *limit, status=2).stderr
    write_tiles(tmp_path, workload=None)
    assert '--max-configs: needs a "workload"' in cli.run(*words, *limit, status=2).stderr


def test_set_takes_the_other_constants_from_the_problem_that_it_matches(cli, tmp_path):
    shapes = [{"problem": {"M": m, "K": k}} for m, k in ((1, 2), (4, 2), (4, 3))]
    path = write_tiles(tmp_path, workload=shapes, problem=None)
    words = ("best", path, "--lock", "none", "--fallback", "default")
    assert cli.json(*words, "--set", "M=1")["problem"] == {"K": 2, "M": 1}
    said = cli.run(*words, "--set", "M=4", status=2).stderr
    assert "2 problems of the workload match, so set K too" in said


def test_check_and_space_cover_every_problem(cli, tmp_path):
    path = write_tiles(tmp_path, constraints=["TILE <= M"], default=None)
    assert [one["valid"] for one in cli.json("space", path)["workload"]] == [1, 2, 3]
    assert "3 problems, with 1 to 3 such configs each" in cli.run("check", path).stdout
    write_tiles(tmp_path, constraints=["TILE <= M"], default=None, workload=entries(4, 0))
    said = cli.run("check", path, status=2).stderr
    assert "at M=0" in said and "the space is empty" in said
    write_tiles(tmp_path, command=None, files=None, gpu=None, language=None)
    assert len(cli.json("space", path)["workload"]) == 3


def test_the_summary_of_many_problems_is_short(cli, tmp_path):
    heavy = {"problem": {"M": 777}, "weight": 9}
    path = write_tiles(tmp_path, workload=[*entries(*range(1, 200)), heavy])
    lines = cli.run("best", path, "--lock", "none", "--fallback", "default").stdout.splitlines()
    assert len(lines) == 16 and "200, all with K=8" in lines[2] and "M=777" in lines[4]
