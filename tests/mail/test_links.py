from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.mail.extract import extract
from bayesd.mail.links import MAX_LINKS, link_targets

TARGET = "https://pay.example.net/a-b?c=1"
ESCAPED = quote(TARGET, safe="")
SAFE_LINK = f"https://nam10.safelinks.protection.outlook.com/?url={ESCAPED}&data=05"


def targets(*urls):
    return link_targets([url.encode() for url in urls]).decode().split()


def page(html):
    return extract(b"Content-Type: text/html\n\n" + html.encode())


@pytest.mark.parametrize(
    "url",
    [
        SAFE_LINK,
        f"https://urldefense.com/v3/__{TARGET}__;!!abc$",
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__pay.example.net_a-2Db-3Fc-3D1&d=Dw",
        f"https://linkprotect.cudasvc.com/url?a={ESCAPED}&c=E,1",
        f"https://secure-web.cisco.com/1abc/{ESCAPED}",
        f"https://smex-ctp.trendmicro.com:443/wis/clicktime/v1/query?url={quote(SAFE_LINK, safe='')}&umid=1",
        "HTTP://bank.example.com:x@y@PAY.example.net/a-b?c=1",
        "https:\\\\pay.example.net/a-b?c=1",
    ],
)
def test_a_link_is_read_as_where_it_leads(url):
    assert targets(url) == targets(TARGET) == ["pay.example.net/a-b?c=1"]


@pytest.mark.parametrize("host", ["go.example.com", "urldefense.com.example.com", "urldefense.com@example.com"])
def test_any_other_host_cannot_hide_behind_an_address_that_it_names(host):
    outer, inner = targets(f"https://{host}/?u={ESCAPED}")
    assert outer.startswith(host.rpartition("@")[2])
    assert inner == "pay.example.net/a-b?c=1"


def test_links_are_kept_apart_from_images():
    found = page(f'<img src="https://cdn.example.com/{"x" * 900}"><a href="{SAFE_LINK}">Pay</a><a href="#top">Up</a>')
    assert found.links == b"pay.example.net/a-b?c=1"
    assert b"image cdn.example.com" in found.signals.split(b"\n")


def test_tricks_are_named():
    assert page("<p>Hello").signals == b"hidden-text-none"
    found = page(f"<p>\u202eyap\u202c<p style='display:none'>{'innocent words ' * 50}")
    assert found.signals.split() == [b"hidden-text-much", b"disguise-reversed"]


@settings(derandomize=True)
@given(st.lists(st.lists(st.sampled_from([SAFE_LINK, "http://", "%0A", "%ff", *"@/\\?&= \né"])).map("".join)))
def test_targets_are_bounded_and_one_a_line(urls):
    found = link_targets([url.encode() for url in urls])
    assert len(found) <= MAX_LINKS
    assert found.splitlines() == found.split()
