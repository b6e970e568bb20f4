"""The HTML report in headless Chromium."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.browser import CHROMIUM, Browser
from support.daemon import Daemon
from support.jobs import SCALE_SOURCE, scale_job, write_job
from support.large_job import store_large_job
from support.programs import PATIENCE_S, wait_until
from support.scenes import shell
from support.workloads import entries, write_tiles

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

MARKUP = "</script><img src=missing.png><!-- <b>&amp;"
FIRST_ROW = "#table tbody tr:first-child"


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    chromium = Browser(tmp_path_factory.mktemp("profile"))
    yield chromium
    chromium.close()


def report(daemon: Daemon, job: Path) -> Path:
    page = job.with_suffix(".html")
    daemon.cli.run("results", job, "--format", "html", "-o", page)
    return page


def assert_sound(browser: Browser, page: Path) -> None:
    assert browser.evaluate("document.body.dataset.ready") == "true"
    assert not browser.events("Runtime.exceptionThrown")
    assert not browser.events("Log.entryAdded")
    requests = browser.events("Network.requestWillBeSent")
    assert [request["request"]["url"] for request in requests] == [page.as_uri()]
    assert not browser.evaluate(
        "/NaN|undefined|\\[object/.test(byId('name').closest('main').outerHTML)"
    )
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_tuning_is_shown_and_its_text_stays_text(
    daemon: Daemon, tmp_path: Path, browser: Browser
) -> None:
    large = 2**63 + 1
    job = scale_job(
        parameters={"WORK": [1, 2, 3], "NOTE": [MARKUP], "KEY": [large]},
        default={"WORK": 2, "NOTE": MARKUP, "KEY": large},
    )
    path = write_job(tmp_path, job, f"#if WORK == 3\n#error {MARKUP}\n#endif\n{SCALE_SOURCE}")
    answer = daemon.cli.json("tune", path)
    page = report(daemon, path)
    backgrounds = set()
    for width, theme in [(380, "dark"), (1280, "light")]:
        browser.open(page, width, theme)
        assert_sound(browser, page)
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert browser.texts("#winner code") == [f"KEY={large}", f"NOTE={MARKUP}", "WORK=1"]
    assert browser.texts(".gain") == [f"{answer['speedup']:.2f}×"]
    assert browser.texts(".rule") == ["WORK > 2"]
    assert browser.texts(".map td") == ["0/1", "0/1", "1/1"]
    assert browser.texts("#table .won") == browser.texts(FIRST_ROW)
    assert answer["toolchain"]["compiler"] in browser.texts("#environment dd")
    browser.click("#table tbody tr:last-child")
    assert f"#error {MARKUP}" in browser.texts(".more pre")[-1]
    assert not browser.texts("img")


def test_the_parameters_are_ranked_as_by_explain(
    daemon: Daemon, tmp_path: Path, browser: Browser
) -> None:
    request = shell([], time="$((10 + ID))", parameters={"A": [1, 2, 3], "ID": list(range(8))})
    path = write_job(tmp_path, request["job"], files=request["files"])
    daemon.cli.run("tune", path)
    assert daemon.cli.run("explain", path).stdout.endswith("  100%  ID\n   <1%  1 other\n")
    page = report(daemon, path)
    browser.open(page, 380, "light")
    assert_sound(browser, page)
    assert browser.texts("#ranking span") == ["ID", "100%"]
    assert browser.texts(".effect h3")[0].startswith("ID")


def test_a_job_in_which_nothing_works(daemon: Daemon, tmp_path: Path, browser: Browser) -> None:
    job = write_job(tmp_path, scale_job(default=None), f"#error never\n{SCALE_SOURCE}")
    daemon.cli.run("tune", job, status=3)
    page = report(daemon, job)
    browser.open(page)
    assert_sound(browser, page)
    assert "no config works" in browser.texts("#summary")[0]


def test_a_timed_reference_stands_beside_the_winner(
    daemon: Daemon, tmp_path: Path, browser: Browser
) -> None:
    path = write_job(tmp_path, scale_job(parameters={"WORK": [1]}), SCALE_SOURCE)
    daemon.cli.run("tune", path)
    page = report(daemon, path)
    timing = '"reference_timing":{"launcher":"blas","time_ms":2,"speedup":0.97},'
    page.write_text(page.read_text().replace('"best":', timing + '"best":', 1))
    browser.open(page, 380, "light")
    assert_sound(browser, page)
    notes = browser.texts(".figures small")
    assert notes[-2:] == ["Reference blas", "the winner reaches 97% of its speed"]
    assert "reference" in browser.texts(".comparison small")


def test_twenty_thousand_candidates(daemon: Daemon, tmp_path: Path, browser: Browser) -> None:
    page = report(daemon, store_large_job(daemon, tmp_path))
    browser.open(page)
    assert_sound(browser, page)
    assert browser.evaluate("document.querySelectorAll('*').length") < 3000
    assert browser.texts("#position") == ["1–25 of 20,000"]
    assert browser.texts(".rule") == [
        "TILE_M * TILE_N > 1024",
        "LAYOUT == 'packed' and STAGES > 1 and TILE_N < 32",
    ]
    assert "no simple rule" in browser.texts(".group")[2]
    assert browser.texts(".map td").count("800/800") == 3
    browser.click(".group:nth-child(2)")
    assert browser.texts(".map td").count("640/800") == 1
    block = f"{FIRST_ROW} td:nth-child(5)"
    for first in ("32", "1024"):
        browser.click("#table th:nth-child(5) button")
        assert browser.texts(block) == [first]
    browser.enter("#outcome", "misaligned_address")
    browser.enter("#filter", "BLOCK=64 TILE_N=16")
    assert browser.texts("#position") == ["1–20 of 20"]
    browser.enter("#filter", "MEMORY")
    browser.click("#next")
    assert browser.texts("#position") == ["26–50 of 640"]


def test_the_picture_script(daemon: Daemon, tmp_path: Path) -> None:
    job = write_job(tmp_path)
    daemon.cli.run("tune", job)
    script = Path(__file__).parents[2] / "scripts" / "report-picture.sh"
    subprocess.run([script, report(daemon, job), tmp_path / "out.png"], check=True, timeout=180)
    assert (tmp_path / "out.png").read_bytes()[16:20] == (1920).to_bytes(4, "big")


@pytest.mark.parametrize("workload", [None, entries(1, 4)], ids=["problem", "workload"])
def test_the_page_of_a_running_job_refreshes_until_it_ends(
    daemon: Daemon, tmp_path: Path, browser: Browser, workload: object
) -> None:
    gate, page = tmp_path / "gate", tmp_path / "live.html"
    job = write_tiles(tmp_path, f"until [ -e {gate} ]; do sleep 0.02; done", workload=workload)
    daemon.cli.run("tune", job, "--detach")
    writer = daemon.cli.start("report", job, "-o", page, "--watch")
    wait_until(page.exists, "the first page")
    job.write_text("edited meanwhile")
    browser.open(page)
    first = wait_until(
        lambda: browser.evaluate("window.live?.checked && history.state.written"), "it"
    )
    wait_until(lambda: browser.evaluate(f"history.state?.written > {first}"), "a newer page")
    gate.touch()
    assert writer.wait(PATIENCE_S) == 0
    ended = "document.readyState === 'complete' && !window.live"
    wait_until(lambda: browser.evaluate(ended), "the last page")
    assert "TILE=4" in browser.texts("code") and "partial" not in browser.texts("#warnings")[0]
    assert not browser.events("Runtime.exceptionThrown")


def test_a_live_page_pauses_for_its_reader_and_outlives_its_writer(
    daemon: Daemon, tmp_path: Path, browser: Browser
) -> None:
    page = tmp_path / "live.html"
    daemon.cli.run("tune", write_tiles(tmp_path, "exec sleep 600", workload=None), "--detach")
    writer = daemon.cli.start("report", "tiles", "-o", page, "--watch")
    wait_until(page.exists, "the first page")
    writer.terminate()
    writer.wait(PATIENCE_S)
    browser.open(page)
    assert not browser.evaluate("byId('theme').click(), byId('live').checked")
    browser.evaluate("history.replaceState({...history.state, seen: 0}, ''), byId('live').click()")
    wait_until(lambda: browser.texts("#stale") and not browser.texts("#live"), "it to give up")
    daemon.cli.run("cancel", "tiles")
