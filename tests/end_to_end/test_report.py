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


def bottom(page, selector):
    return page.eval_on_selector(selector, "part => part.getBoundingClientRect().bottom")


@pytest.fixture(scope="module")
def report(compared, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "r.html"
    regsweep(compared.folder, "report", NAME, "-o", path)
    return path


def test_a_comparison_has_every_part_and_users_text_stays_text(compared, visit, report):
    page = visit(report)
    assert page.inner_text("h1") == NAME
    decision = page.locator(".opening, .advice li").all_inner_texts()
    assert " ".join(decision) == compared.result["verdict"]
    assert sections(page) == ["decision", "effects", "doubts", "gains", "model", *SEARCH_PARTS]
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 600
    assert all(text in page.inner_text("body") for text in (NAME, TARGET, COLUMN))
    assert set(page.locator("#model svg text").all_text_contents()) >= set(LABELS.values())
    assert page.locator("img, i").count() == 0 and page.locator("script").count() == 1
    assert page.eval_on_selector(".arms", "t => t.offsetWidth <= t.parentNode.offsetWidth + 130")


@pytest.mark.parametrize("width", [1280, 390])
def test_the_first_screen_holds_the_decision_and_its_plot_and_the_details_are_folded(
    visit, report, width
):
    page = visit(report)
    page.set_viewport_size({"width": width, "height": 800})
    assert bottom(page, ".opening") < 800 and bottom(page, "#decision svg") < 800
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    shown = [name for name in sections(page) if page.is_visible(f"#{name}")]
    assert shown == ["decision", "effects"] and page.is_visible(".points")
    assert page.locator("details .warning").count() == 0


def test_a_click_a_link_and_printing_open_the_folds_without_a_script(browser, report):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{report.as_uri()}#method")
        assert page.is_visible("#method") and not page.is_visible("#search")
        page.click("summary:has-text('The search')")
        assert page.is_visible("#search") and not page.is_visible("#curves")
        page.emulate_media(media="print")
        assert page.eval_on_selector("#curves", "part => part.checkVisibility()")


def test_the_trials_sort_by_any_column(plain, visit):
    page = visit(plain.folder / "regsweep-runs/sweeps/churn/report.html")
    # Whether an ensemble wins, and so has a purpose to show, is up to rounding.
    parts = ["decision", "model", *SEARCH_PARTS]
    assert sections(page) in (parts, [part for part in parts if part != "purposes"])
    page.click("summary:has-text('The search')")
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
    assert "has not finished" in page.inner_text(".opening")
    assert "effects" not in sections(page)
    assert ("curves" in sections(page)) == bool(ended)
