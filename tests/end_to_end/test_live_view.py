"""The view that `regsweep ui` opens, in a real browser, while a sweep runs."""

import shutil
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.end_to_end.commands import finish, start, wait_for
from tests.scripts import write_project

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
# It reports from the moment that the file `go` exists, and ends once `end` does.
SCRIPT = """
    import itertools, time
    signals = Path(os.environ["SIGNALS"])
    while not (signals / "go").exists():
        time.sleep(0.1)
    for epoch in itertools.count(1):
        has_ended = (signals / "end").exists()
        print(f"epoch {epoch} val/loss={0.125 if has_ended else 0.625}")
        if has_ended:
            break
        time.sleep(0.5)
    """

pytestmark = pytest.mark.slow


def test_a_page_that_is_left_open_shows_a_trial_with_its_score_from_start_to_end(tmp_path):
    search = {"sampler": "grid", "metric": "val/loss"}
    file = write_project(tmp_path / "project", SCRIPT, params={"x": [1]}, search=search)
    driver = start(tmp_path, "run", file, env={"SIGNALS": str(tmp_path)})
    started = [driver]
    try:
        wait_for((tmp_path / "regsweep-runs/sweeps/s/mlflow.json").exists)
        server = start(tmp_path, "ui", "--port", 0)
        started.append(server)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
            page.goto(server.stdout.readline().strip())
            page.get_by_text("1 matching run").wait_for(timeout=120_000)

            (tmp_path / "go").touch()
            page.get_by_role("gridcell", name="0.625").wait_for(timeout=120_000)
            # The assistant has this button only while its panel is closed.
            expect(page.get_by_role("button", name="MLflow Assistant")).to_be_visible()
            assert page.locator(".ag-root").bounding_box()["width"] > 950

            (tmp_path / "end").touch()
            page.get_by_role("gridcell", name="0.125").wait_for(timeout=120_000)
            expect(page.get_by_role("gridcell", name="0.625")).to_have_count(0)
        finish(driver)
    finally:
        for process in started:
            process.send_signal(signal.SIGINT)
            process.wait()
