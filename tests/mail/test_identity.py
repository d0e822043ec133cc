import pytest

from bayesd.mail.reading import read_mail
from tests.support.mail import message

LINE = "A line of quite ordinary words, number {}.\n"
BODIES = [
    "Hello.\nFrom here on, more.\n>From a quote.",
    *("".join(map(LINE.format, range(n))) for n in (1500, 2900, 20_000)),
]
COPIES = {
    "LF": lambda raw: raw.replace(b"\r\n", b"\n"),
    "delivered": lambda raw: b"Return-Path: <a@example.org>\r\nX-Bayesd: ham; id=1\r\nReceived: by mx\r\n\tx\r\n" + raw,
    "saved with a BOM": lambda raw: b"\xef\xbb\xbf" + raw,
    "in an mbox": lambda raw: (
        b"From a@example.org Thu Jan  1 00:00:00 2026\n" + raw.replace(b"\nFrom ", b"\n>From ") + b"\n"
    ),
    "refolded": lambda raw: raw.replace(b"Subject: Two words", b"SUBJECT:Two\r\n\twords"),
}


def identity(raw):
    return read_mail(raw)[1]


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("body", BODIES, ids=len)
def test_a_copy_is_the_same_message(body, copy):
    raw = message("Two words", body)
    assert identity(COPIES[copy](raw)) == identity(raw)


def test_a_shared_message_id_does_not_make_messages_the_same():
    same_id, long = "Message-ID: <1@example.org>\n", BODIES[-1]
    messages = [
        *(message("A", body, headers=same_id) for body in ("one", "two", long + "one", long + "two")),
        message("B", "one", headers=same_id),
        b"no headers at all",
        b"no headers either",
    ]
    assert len({*map(identity, messages)}) == len(messages)


@pytest.mark.parametrize(
    ("body", "stored"),
    [
        (b"Hello.", "446721df534d9a96b7384477aa919675"),
        (b"<p>Hello.</p>", "25ec3919548e733b0bcee5a1c699cebf"),
        (b">>From a quote >", "e7e048711917a674f0f41df215044595"),
    ],
)
def test_identities_are_those_in_released_stores(body, stored):
    assert identity(b"From: a@example.org\nSubject: Two words\n\n" + body).hex() == stored
