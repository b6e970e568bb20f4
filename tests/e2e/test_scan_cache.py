"""What the client remembers of a large header tree changes nothing but its speed."""

import os
import shutil
import time
from pathlib import Path

import pytest

from support.jobs import SCALE_SOURCE, scale_job, write_job

MISS = 4
SETTLED_S = 3.1
FILES = {
    "second/large.h": '#include "tile.h"\n#include <deep/leaf.h>\n' + "/* padding */\n" * 6000,
    "second/tile.h": '#if 1\n#include "deep/leaf.h"\n#endif\n#include HEADER(cstdint)\n',
    "second/deep/leaf.h": '#include "absent.h"\n#define LEAF 1\n',
    "first/unused.h": "",
}


@pytest.fixture
def job(daemon, tmp_path):
    """Stored, and with its headers in the cache."""
    source = f'#ifdef NEVER\n#include "large.h"\n#endif\n{SCALE_SOURCE}'
    settings = scale_job(include_dirs=["first", "second"], parameters={"WORK": [1]}, default=None)
    path = write_job(tmp_path, settings, source, FILES)
    written = time.monotonic()
    daemon.cli.run("tune", path, "--lock", "tuned.lock")
    time.sleep(max(0, written + SETTLED_S - time.monotonic()))
    daemon.cli.run("best", path)
    assert b"deep/leaf.h" in cache_of(daemon).read_bytes()
    return path


def cache_of(daemon):
    return Path(daemon.cli.environment["XDG_RUNTIME_DIR"]) / "isotune" / "scans"


def assert_hit(daemon, job):
    assert daemon.cli.json("best", job)["match"] == "exact"
    assert daemon.cli.json("best", job, "--lock", "tuned.lock")["match"] == "exact"


def assert_miss(daemon, job, change):
    assert change in daemon.cli.run("best", job, status=MISS).stderr
    assert "stale" in daemon.cli.run("best", job, "--lock", "tuned.lock", status=MISS).stderr


def test_a_header_that_is_added_or_removed_is_a_miss(daemon, job, tmp_path):
    for name in ("first/deep/leaf.h", "first/large.h", "second/deep/absent.h", "first/absent.h"):
        added = tmp_path / name
        added.parent.mkdir(exist_ok=True)
        added.write_text(FILES["second/deep/leaf.h"])
        assert_miss(daemon, job, f"{name} is new")
        added.unlink()
        assert_hit(daemon, job)
    (tmp_path / "second/tile.h").unlink()
    assert_miss(daemon, job, "second/tile.h is gone")


def test_an_edit_that_keeps_the_size_and_the_time_is_a_miss(daemon, job, tmp_path):
    leaf = tmp_path / "second/deep/leaf.h"
    before, text = leaf.stat(), leaf.read_text()
    for digit in "2131":
        leaf.write_text(text.replace("1", digit))
        os.utime(leaf, ns=(before.st_atime_ns, before.st_mtime_ns))
        if digit == "1":
            assert_hit(daemon, job)
        else:
            assert_miss(daemon, job, "second/deep/leaf.h changed")


def test_a_damaged_absent_or_unwritable_cache_is_only_slower(daemon, job):
    cache = cache_of(daemon)
    whole, inode = cache.read_bytes(), cache.stat().st_ino
    assert_hit(daemon, job)
    assert cache.stat().st_ino == inode, "a hit writes nothing"
    for damaged in (b"", whole[:-9], whole.replace(b"tile.h", b"tilt.h"), bytes(len(whole))):
        cache.write_bytes(damaged)
        assert_hit(daemon, job)
        assert cache.read_bytes() == whole
    cache.unlink()
    cache.mkdir()
    assert_hit(daemon, job)
    shutil.rmtree(cache)
    assert_hit(daemon, job)
    assert cache.read_bytes() == whole
