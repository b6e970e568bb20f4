"""A parameter that the source sets itself changes nothing, and `tune` says where."""

import pytest

from support.jobs import write_job
from support.scenes import OUT

USE = "void k(int *out) { *out = TILE > 0; }\n"
GUARDED = (
    "#ifndef SET_H\n#define SET_H\n#ifdef TILE\n#undef TILE\n#endif\n#define TILE 16\n#endif\n"
)


def tile_warnings(daemon, folder, source, **changes):
    job = {"name": "k", "source": "k.c", "kernel": "k", "parameters": {"TILE": [4, 8]}}
    job |= {"arguments": [OUT], "include_dirs": ["inc"], **changes}
    path = write_job(folder, job, source, {"inc/set.h": GUARDED, "inc/use.h": "int t = TILE;\n"})
    return [each for each in daemon.cli.json("tune", path)["warnings"] if "TILE" in each]


@pytest.mark.parametrize(
    ("head", "place"),
    [
        ("/* a\n b */\n#undef TILE\n#define TILE 16\n", "k.c:4 defines it, after #undef at k.c:3"),
        ("#  define TILE \\\n 16\n", "k.c:1 defines it"),
        ("#include <set.h>\n", "inc/set.h:6 defines it"),
        ('#include "inc/../inc/set.h"\n', "inc/set.h:6 defines it"),
        ("#undef TILE\nenum { TILE = 16 };\n", "k.c:1 undefines it"),
        ("#ifndef TILE\n#error\n#else\n#define TILE 16\n#endif\n", "k.c:4 defines it"),
    ],
)
def test_a_parameter_that_the_source_sets_is_named_with_the_line(daemon, tmp_path, head, place):
    (warning,) = tile_warnings(daemon, tmp_path, head + USE)
    assert f"TILE changes nothing in the code: {place}" in warning
    assert warning in daemon.cli.run("tune", "k.json").stderr


@pytest.mark.parametrize(
    ("source", "changes"),
    [
        ("#ifndef TILE\n#define TILE 16\n#endif\n" + USE, {}),
        ("#if !defined(TILE)\n#define TILE 16\n#endif\n" + USE, {}),
        ("#ifndef ISOTUNE_TUNING\n#include <set.h>\n#endif\n" + USE, {}),
        ("#ifdef SMALL\n#define TILE 16\n#endif\n" + USE, {}),
        ("#if TILE > 4\n#undef TILE\n#define TILE 6\n#endif\n" + USE, {}),
        ("#include <use.h>\n#include <set.h>\n" + USE, {}),
        ("// #define TILE 16\n#if 0\n#define TILE 16\n#endif\n" + USE + "#undef TILE\n", {}),
        ("#include <set.h>\n" + USE.replace("TILE", "TWICE"), {"defines": {"TWICE": "2 * TILE"}}),
        (USE.replace("TILE", "1"), {}),
    ],
)
def test_a_parameter_that_the_source_leaves_alone_is_not(daemon, tmp_path, source, changes):
    assert not tile_warnings(daemon, tmp_path, source, **changes)
