"""The daemon's files call one way. The calls are read from the symbols of its library."""

import subprocess
from collections import defaultdict

import pytest

from support.programs import BUILD, ROOT

# A file may call its own folder and those after it. The files of daemon/ itself hold plain types.
LAYERS = ["service.o", "api", "tune", "sched", "exec", "process", "store"]


@pytest.fixture(scope="module")
def calls():
    """For each object file of daemon/, the others that define a symbol that it needs."""
    sources = sorted(path.relative_to(ROOT / "daemon") for path in ROOT.glob("daemon/**/*.c"))
    definer, needs = {}, defaultdict(set)
    for name in (str(path.with_suffix(".o")) for path in sources if path.name != "main.c"):
        listing = subprocess.check_output(["nm", "-gP", BUILD / "obj/daemon" / name], text=True)
        for symbol, kind, *_ in map(str.split, listing.splitlines()):
            if kind == "U":
                needs[name].add(symbol)
            else:
                definer[symbol] = name
    return {name: {definer[s] for s in wanted & definer.keys()} for name, wanted in needs.items()}


def depth(name):
    top = name.split("/")[0]
    return LAYERS.index(top) if top in LAYERS else len(LAYERS)


def test_no_file_calls_a_layer_above_it(calls):
    assert "sched/scheduler.o" in calls["tune/tuner.o"]
    assert not [(a, b) for a, callees in calls.items() for b in callees if depth(b) < depth(a)]


def reachable(calls, start):
    seen, frontier = set(), {start}
    while frontier:
        frontier = {callee for name in frontier for callee in calls.get(name, ())} - seen
        seen |= frontier
    return seen


def test_at_most_two_files_call_one_another_in_a_circle(calls):
    reach = {name: reachable(calls, name) for name in calls}
    circles = {frozenset(b for b in reach[a] if a in reach.get(b, ())) for a in calls}
    assert not [sorted(circle) for circle in circles if len(circle) > 2]
