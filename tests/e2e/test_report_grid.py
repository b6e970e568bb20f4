"""The pages of a workload and of a comparison, in headless Chromium."""

import json
import re

import pytest
from test_report_html import MARKUP, assert_sound, browser, report  # noqa: F401

from support.browser import CHROMIUM
from support.timed_job import workload, write_timed_job

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture
def show(browser):  # noqa: F811
    def open_soundly(page):
        for width, theme in [(380, "dark"), (1280, "light")]:
            browser.open(page, width, theme)
            assert_sound(browser, page)
        return browser

    return open_soundly


def heat(page):
    return page.evaluate(
        "[...byId('heat').tBodies[0].rows].map((row) => "
        "[...row.cells].map((cell) => cell.textContent.trim().replace(/ +/g, ' ')))"
    )


def tip(page, selector):
    event = "new PointerEvent('pointermove', {bubbles: true})"
    page.evaluate(f"document.querySelector({json.dumps(selector)}).dispatchEvent({event})")
    return page.texts("#tip")[0]


def test_a_workload_has_its_heat_map_times_and_losses(daemon, tmp_path, show):
    job = write_timed_job(tmp_path, workload=workload(16, 512, 4096, 4096), max_configs=2)
    daemon.cli.run("tune", job)
    page = show(report(daemon, job))
    assert heat(page) == [
        ["#0 1", "1.20", "1.00", "1.20"],
        ["#1 2", "✕", "1.25", "1.00"],
        ["0", "1.00", "1.50", "4.00"],
    ]
    assert page.texts("#heat .served") == ["1.20", "1.00", "1.00"]
    assert tip(page, "#heat .fault").startswith("M=16: crash\n")
    assert page.texts(".gain") == [f"{1.2**0.25 - 1:.1%}"]
    assert page.texts("#chosen small")[1] == "Serves M=4096: 50% of the weight."
    assert page.texts("#times-title") == ["Time against M"]
    assert page.texts("#times .number") == ["0", "0", "1"]
    assert page.texts("#losses .label") == ["14.7%", "4.7%, chosen", "0.0%"]
    page.click("#heat thead button")
    assert [row[1] for row in heat(page)] == ["1.00", "1.20", "✕"]
    page.enter("#filter", "ID=2")
    assert [row[0] for row in heat(page)] == ["#1 2"]


def test_uncovered_and_unfinished_workloads_are_shown(daemon, tmp_path, show):
    times = {1: [1, None], 2: [None, 1], 3: [None, None]}
    job = write_timed_job(tmp_path, times, workload=workload(1, 2), max_configs=1)
    daemon.cli.run("tune", job, status=3)
    page = show(report(daemon, job))
    assert "uncovered" in page.texts(".warning")[-1]
    assert page.texts("#losses .label")[0].startswith("no set covers all")
    write_timed_job(tmp_path, times, workload=workload(1, 2, 3))
    page = show(report(daemon, job))
    assert "no answer stored" in page.texts(".warning")[-1]
    assert page.texts("#heat .unrun") == ["·", "·"]


def test_a_comparison_is_shown_and_its_text_stays_text(daemon, tmp_path, show):
    large = 2**63 + 1
    parameters = {"ID": [0, 1, 2], "NOTE": [MARKUP], "KEY": [large]}
    for m, kind in [(16, json.dumps(MARKUP)), (4096, "plain")]:
        job = write_timed_job(tmp_path, parameters=parameters, problem={"M": m, "KIND": kind})
        daemon.cli.run("tune", job)
    path = tmp_path / "comparison.html"
    daemon.cli.run("compare", job, "--format", "html", "-o", path)
    page = show(path)
    assert heat(page)[:2] == [["#0 0", "1.00", "4.00"], ["#1 2", "✕", "1.00"]]
    assert page.texts("#chosen code")[:3] == ["ID=0", f"KEY={large}", f"NOTE={MARKUP}"]
    assert MARKUP in page.texts("#heat thead button")[0] and not page.texts("img")
    assert page.texts("#chosen small")[1].endswith("Fails at 1 problem.")

    daemon.cli.run("compare", job, "--by", "version", "--format", "html", "-o", path)
    assert show(path).texts("#times-title") == ["Time against version"]


def test_five_hundred_configs_at_as_many_problems_as_there_may_be(daemon, tmp_path, show):
    job = write_timed_job(tmp_path, workload=workload(16, 512))
    daemon.cli.run("tune", job)
    path = report(daemon, job)
    before, text, after = re.split(r'(?<=json">)(.*?)(?=</script>)', path.read_text(), flags=re.S)
    data = json.loads(text)
    data["configs"] = [{"config": {"ID": str(i)}} for i in range(500)]
    data["columns"] = [
        {
            "about": {"label": f"M={m}", "problem": {"M": str(m)}, "chosen": m % 2, "time_ms": m},
            "cells": [[i, m * (1 + i // 2 / 100)] for i in range(500)],
        }
        for m in range(1, 513)
    ]
    path.write_text(before + json.dumps(data) + after)
    page = show(path)
    assert page.evaluate("document.querySelectorAll('*').length") < 12000
    page.click("#next")
    assert page.texts("#position") == ["17–32 of 500"]
    assert heat(page)[0] == ["16", *["1.08"] * 512]
