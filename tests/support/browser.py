"""The system's Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.daemon import wait_for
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


@contextmanager
def held(page, pattern):
    """Hold the next such request. Gives a function that waits for it, calls `before`, and lets it go."""
    routes = []

    def release(before=lambda: None):
        wait_for(lambda: page.title() and routes)  # Playwright hears of requests only during a call
        before()
        routes[0].continue_()

    page.route(pattern, lambda route: route.continue_() if routes else routes.append(route))
    yield release
    page.unroute(pattern)


def log_in(page, daemon, place=""):
    page.goto(daemon.url(f"/#/{place}"))
    page.get_by_label("Token").fill(daemon.token)
    page.keyboard.press("Enter")
    page.get_by_role("navigation").wait_for()
