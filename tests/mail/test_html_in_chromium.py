"""Chromium judges which words a page shows, with scripts and the network off. Run with -s for figures."""

import re
from pathlib import Path

import pytest

from bayesd.chunks import chunked
from bayesd.mail.charsets import decode
from bayesd.mail.content import MAX_TEXT
from bayesd.mail.html.page import read_page
from bayesd.mail.html.values import WINDOW_HEIGHT, WINDOW_WIDTH
from bayesd.mail.mime import read_message
from bayesd.mail.multipart import leaves
from bayesd.mail.text import as_read
from tests.support.browser import chromium
from tests.support.corpora import corpus
from tests.support.pages import generated_page

SHOWN_TEXT = (Path(__file__).parents[1] / "support" / "shown_text.js").read_text()


@pytest.fixture(scope="module")
def context():
    with chromium() as browser:
        window = {"width": WINDOW_WIDTH, "height": WINDOW_HEIGHT}
        yield browser.new_context(java_script_enabled=False, offline=True, viewport=window)


def shown_by_chromium(page, source):
    """The policy forbids every request, and a page that would move on to another is kept from it."""
    source = re.sub(r"(?i)http-equiv|dns-prefetch|preconnect", "inert", source)
    doctype = re.match(r"(?is)(?:\s|<!--.*?-->|<\?.*?>)*<!doctype[^>]*>|", source)[0]
    policy = "<meta http-equiv=content-security-policy content=\"default-src 'none'; style-src 'unsafe-inline'\">"
    page.set_content(doctype + policy + source[len(doctype) :], wait_until="domcontentloaded")
    shown = page.evaluate(SHOWN_TEXT)
    if re.search(r"(?i)color-scheme|\s(?:text|link)=", source.replace("prefers-color-scheme", "")):
        page.goto("about:blank")  # default colours outlast the content that set them
    return shown


def words(shown, source):
    """Chromium's and ours. Where the text is cut at the limit, only as many as both have."""
    texts = as_read(shown, MAX_TEXT, set()), read_page(source).text
    theirs, ours = (re.findall(r"\w+", text.decode()) for text in texts)
    kept = min(len(theirs), len(ours)) - 1 if min(map(len, texts)) > MAX_TEXT - 100 else None
    return theirs[:kept], ours[:kept]


def all_shown(context, sources):
    for chunk in chunked(sources, 50):  # a tab grows slow
        with context.new_page() as page:
            yield from ((shown_by_chromium(page, source), source) for source in chunk)


def agreement(context, sources):
    compared = [words(*pair) for pair in all_shown(context, sources)]
    agreed = sum(theirs == ours for theirs, ours in compared)
    print(f"{agreed} of {len(compared)} agree")
    return agreed / len(compared)


def html_in(messages):
    for raw in messages:
        for part in leaves(read_message(raw)):
            if part.content_type == "text/html":
                yield decode(part.body(), part.charset, is_html=True)


def test_generated_pages(context):
    assert agreement(context, map(generated_page, range(500))) >= 0.99


@pytest.mark.timeout(1200)
def test_real_mail(context):
    assert agreement(context, html_in(raw for _, raw in corpus("modern-raw"))) >= 0.99
