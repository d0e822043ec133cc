"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


def log_in(page, daemon, place=""):
    page.goto(daemon.url(f"/#/{place}"))
    page.get_by_label("Token").fill(daemon.token)
    page.keyboard.press("Enter")
    page.get_by_role("navigation").wait_for()
