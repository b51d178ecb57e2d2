"""Tests a report in headless Chromium. Arguments: the page, and a run name that needs escaping."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import sync_playwright

file, name = Path(sys.argv[1]).resolve(), sys.argv[2]
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 380, "height": 800})
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(file.as_uri())

    table = page.locator("table.scores").first

    def column(index):
        return table.locator(f"tbody tr > :nth-child({index})").all_inner_texts()

    assert name in column(1) and column(2) == sorted(column(2))
    table.get_by_role("button", name="Run").click()
    assert column(2) != sorted(column(2))
    table.get_by_role("button", name="AUC").click()
    assert column(2) == sorted(column(2))
    table.get_by_role("button", name="AUC").click()
    assert column(2) == sorted(column(2), reverse=True)

    shown = page.locator("#slices table:visible")
    assert shown.count() == 1 and "first attempt" not in shown.inner_text()
    page.locator("#slices select[name=slice]").select_option("First attempt or repeat")
    assert shown.count() == 1 and "first attempt" in shown.inner_text()

    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert requests == [file.as_uri()], requests
    assert errors == [], errors

charts = [ElementTree.parse(chart) for chart in file.parent.glob("charts/*.svg")]
assert len(charts) >= 8
