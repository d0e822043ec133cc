"""The system's Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import program


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


def log_in(page, daemon, place=""):
    page.goto(daemon.url(f"/#/{place}"))
    page.get_by_label("Token").fill(daemon.token)
    page.keyboard.press("Enter")
    page.get_by_role("navigation").wait_for()
