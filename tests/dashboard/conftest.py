import re

import pytest
from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.browser import chromium
from tests.support.daemon import Daemon
from tests.support.mail import samples, train

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the content policy, or a request to anywhere but the daemon."""
    page, problems = browser.new_page(locale="en-US"), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "console", lambda line: line.type == "error" and "Failed to load" not in line.text and problems.append(line)
    )
    page.on(
        "request", lambda sent: re.match(r"http://127.0.0.1:\d+/($|#|api/|static/)", sent.url) or problems.append(sent)
    )
    yield page
    page.close()
    assert not problems


@pytest.fixture
def phone(page):
    """The page, which must never have to be scrolled sideways."""
    page.set_viewport_size({"width": 360, "height": 700})
    yield page
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A trained daemon that has scanned some mail. A module's tests share it."""
    daemon = Daemon(tmp_path_factory.mktemp("dashboard"), "--workers", 2)
    train(daemon.data)
    with daemon:
        api = Api(daemon)
        api.deliver(*samples("spam", 30, seed=1), *samples("ham", 40, seed=1))
        yield api
