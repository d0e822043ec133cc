import pytest
from hypothesis import given

from bayesd.mail.extract import extract
from bayesd.model.good_signs import MOST_SIGNS, good_signs
from tests.support.corpora import corpus
from tests.support.learning import only
from tests.support.mail import message
from tests.support.odd_mail import mail_like_bytes

ELSEWHERE = "See https://elsewhere.example/a"


def signs(sender="Desk <x@acmetools.example>", body=ELSEWHERE, headers=""):
    return good_signs(extract(message("Notice", body, sender, headers)))[1]


@pytest.mark.parametrize(
    "parts",
    [
        {"sender": "Acme <x@mail.acmetools.example>"},
        {"sender": "ACME <X@ACMETOOLS.EXAMPLE>"},
        {"sender": "Society of Garden Tools <x@sgt.example>"},
        {"sender": "Desk <desk@acmetools.example>"},
        {"body": "See https://desk.mailer.example/a"},
        {"body": "See https://www.acmetools.example/a"},
        {"body": "See https://www.acmetools.example"},
        {"body": f"From Acme Tools. {ELSEWHERE}"},
        {"body": f"{ELSEWHERE} {ELSEWHERE}b {ELSEWHERE}c"},
        {"headers": "List-Unsubscribe: <https://elsewhere.example/u>\n"},
    ],
)
def test_each_sign_counts_once(parts):
    assert (signs(), signs(**parts)) == (0, 1)


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({}, 4),
        ({"headers": "Authentication-Results: mx; dmarc=fail header.from=acmetools.example\n"}, 0),
        ({"headers": "Authentication-Results: mx; spf=softfail smtp.mailfrom=acmetools.example\n"}, 0),
        ({"headers": "Authentication-Results: mx; spf=fail; dkim=pass header.d=acmetools.example\n"}, 4),
        ({"headers": "In-Reply-To: <1@example.com>\n"}, 0),
        ({"headers": "List-Post: <mailto:tools@lists.example>\n"}, 0),
        ({"headers": "List-Post: <MAILTO:tools@lists.example>\n"}, 0),
        ({"headers": "List-Post: <https://acmetools.example/p/1>\n"}, 4),
        ({"sender": '"acme@acmetools.example" <acme@acmetools.example>'}, 0),
        ({"sender": "x@other.example, Acme <acme@acmetools.example>"}, 0),
        ({"sender": "Acme <acme@.example>"}, 0),
        ({"body": "From Acme Tools."}, 0),
    ],
)
def test_forgeries_conversation_and_mail_without_links_have_none(changes, count):
    parts = {"sender": "Acme <acme@acmetools.example>", "body": "From Acme Tools: https://acmetools.example/a"}
    assert signs(**parts | changes) == count


def test_most_real_newsletters_have_them_and_little_phishing_does():
    def share(label):
        counts = [good_signs(extract(raw))[1] for raw in only(label, corpus("modern-raw"))]
        return sum(count >= 3 for count in counts) / len(counts)

    assert share("ham") > 0.8
    assert share("spam") < 0.08


@given(mail_like_bytes())
def test_any_message_has_a_count_within_bounds(raw):
    domain, count = good_signs(extract(raw))
    assert 0 <= count <= MOST_SIGNS
    assert 0 <= domain < 2**31
