"""The report, in a real browser."""

import dataclasses
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.report.page import render_report
from tests.end_to_end.commands import regsweep
from tests.end_to_end.comparison import COLUMN, LABELS, NAME, TARGET

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
SEARCH_PARTS = ["strengths", "purposes", "interactions", "curves", "search", "data", "method"]

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a file at the width of MLflow's pane. It must raise no error and fetch nothing."""
    page, trouble = browser.new_page(viewport={"width": 600, "height": 800}), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda request: request.is_navigation_request() or trouble.append(request.url)
    )

    def opened(path):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 600
        return page

    yield opened
    assert trouble == []


def sections(page):
    return page.eval_on_selector_all("section", "all => all.map(section => section.id)")


def test_a_comparison_has_every_part_and_users_text_stays_text(compared, visit, tmp_path):
    regsweep(compared.folder, "report", NAME, "-o", tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    assert page.inner_text("h1") == compared.result["verdict"]
    assert sections(page) == ["effects", "model", *SEARCH_PARTS]
    assert all(text in page.inner_text("body") for text in (NAME, TARGET, COLUMN))
    assert set(page.locator("#model svg text").all_text_contents()) >= set(LABELS.values())
    assert page.locator("img, i").count() == 0 and page.locator("script").count() == 1
    assert page.eval_on_selector(".arms", "t => t.offsetWidth <= t.parentNode.offsetWidth + 60")


def test_the_trials_sort_by_any_column(plain, visit):
    page = visit(plain.folder / "regsweep-runs/sweeps/churn/report.html")
    # Whether an ensemble wins, and so has a purpose to show, is up to rounding.
    parts = ["model", *SEARCH_PARTS]
    assert sections(page) in (parts, [part for part in parts if part != "purposes"])
    for expected in (list(range(48)), list(range(47, -1, -1))):
        page.click("#trials th:first-child")
        assert list(map(int, page.locator("#trials td:first-child").all_inner_texts())) == expected


@pytest.mark.parametrize("ended", [0, 1, 30])
def test_a_running_sweep_gets_the_parts_that_apply(compared, visit, tmp_path, ended):
    sweep = read_sweep(Home(compared.folder / "regsweep-runs").sweep(NAME))
    status = sweep.status.now(state="running", conclusion=None)
    running = dataclasses.replace(
        sweep, state="running", status=status, trials=sweep.trials[:ended]
    )
    (tmp_path / "r.html").write_text(render_report(running))
    page = visit(tmp_path / "r.html")
    assert "has not finished" in page.inner_text("h1") and "effects" not in sections(page)
    assert ("curves" in sections(page)) == bool(ended)
