"""The demo's report in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.reporting.test_spec import command

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not installed")
def test_the_demo_opens_with_no_error_and_no_request(tmp_path):
    shown = command("demo", "--out", tmp_path).stdout
    report = tmp_path / "reports/2025-12-01/report.html"
    assert str(report) in shown
    with sync_playwright() as playwright:
        page, requests, complaints = (
            playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page(),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror"):
            page.on(event, lambda complaint: complaints.append(str(complaint)))
        page.goto((tmp_path / "reports/index.html").as_uri())
        page.click("text=December 2025")
        assert page.inner_text(".findings p").startswith("The top 20% of customers hold")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert sum(each.bounding_box()["height"] > 100 for each in page.query_selector_all("svg")) >= 9
    assert requests == [(tmp_path / "reports/index.html").as_uri(), report.as_uri()] and complaints == []
