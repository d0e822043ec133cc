import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.mail.extract import Extract, extract
from tests.support.corpora import NAMES, corpus
from tests.support.mail import bounce, message
from tests.support.odd_mail import ODD_MESSAGES, PITCH, mail_like_bytes

MAX_PACKED = 8192
MESSAGE = b"""\
Received: from relay (relay.example.org [192.0.2.1]) by mx.example.com with ESMTP; Mon, 4 Jan 2027 10:00:00 +0000
From: =?iso-8859-1?Q?Caf=E9?= <news@example.org>
To: one@example.com, two@example.com
Cc: three@example.com
Subject: =?utf-8?B?TWVuw7w=?=
 of the Week
Content-Type: multipart/mixed; boundary=outer

--outer
Content-Type: multipart/alternative; boundary=inner

--inner

A stand-in
--inner
Content-Type: text/html; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

<p>Cr=E8me <a href=3D"https://example.org/menu">br=
=FBl=E9e</a></p>
--inner--
--outer
Content-Type: application/pdf; name=menu.pdf

%PDF
--outer--
"""


def mixed(*parts):
    return b"Content-Type: multipart/mixed; boundary=b\n\n" + b"".join(b"--b\n%b\n" % part for part in parts)


def test_a_message_is_read_as_a_person_sees_it():
    found = extract(MESSAGE)
    assert found.subject.decode() == "Menü of the Week"
    assert found.sender.decode() == "Café <news@example.org>"
    assert found.text.decode() == "Crème brûlée"
    assert found.links == b"example.org/menu"
    assert b"application/pdf menu.pdf" in found.markup
    assert b"received: from relay (relay.example.org [192.0.2.1])" in found.headers.split(b"\n")
    assert (found.link_count, found.recipient_count) == (1, 3)


@pytest.mark.parametrize(
    "prefix",
    [
        b"\xef\xbb\xbf",
        b"\n\n",
        b"From news@example.org Mon Jan  4 10:00:00 2027\n",
        b"X-Bayesd: ham;\n probability=0.0001\nX-Spam-Flag: NO\nX-Spam-Status: No\n",
        b"X-Bogosity: Ham\nX-Rspamd-Score: 1\n",
        b"Status: RO\nX-Status: A\nX-UID: 7\nX-Keywords: Junk\nX-Mozilla-Status: 0001\nContent-Length: 5\n",
        b"Delivered-To: b@example.com\nX-Original-To: b@example.com\n",
        b"X-Envelope-To: b@example.com\n",
        b"Received: from mx.example.com\n\tby store.example.com with LMTP\n\tid 1; Mon, 4 Jan 2027 10:00:01 +0000\n",
    ],
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_what_delivery_and_saving_add_changes_nothing(prefix, line_end):
    assert extract((prefix + MESSAGE).replace(b"\n", line_end)) == extract(MESSAGE)


@pytest.mark.parametrize(
    "raw",
    [
        mixed(b"\n" + b"harmless words " * 5000, b"\n" + PITCH),
        mixed(*[b"\n."] * 50, b"\n" + PITCH),
        mixed(b"\n" + PITCH).replace(b"\n\n", b"\n\n" + b"preamble\n" * 5000, 1),
        b"Subject: x\n\n." + b" \n" * 20_000 + PITCH,
        b"Subject: x\n\n." + "\u200b\xa0".encode() * 20_000 + PITCH,
        b"Content-Type: text/html\n\n." + b"&nbsp;&zwnj;<br>" * 5000 + PITCH,
        b"Content-Type: text/html\n\n<!--" + b"words " * 20_000 + b"-->" + PITCH,
        b"Content-Type: text/html\n\n<div hidden>" + b"words " * 20_000 + b"</div>" + PITCH,
    ],
    ids=["first part", "tiny parts", "preamble", "blanks", "zero width", "references", "comment", "hidden"],
)
def test_padding_does_not_push_the_pitch_out(raw):
    assert PITCH in extract(raw).text


def test_header_padding_pushes_out_no_field_that_matters():
    padding = b"".join(b"X-Pad-%d: %b\n" % (number, b"x" * 70) for number in range(300))
    padded = padding + MESSAGE.replace(b"From:", padding + b"From:")
    assert set(extract(MESSAGE).headers.split(b"\n")) <= set(extract(padded).headers.split(b"\n"))


@pytest.mark.parametrize("name", ODD_MESSAGES)
def test_odd_messages_are_read_in_bounded_memory(name):
    raw = ODD_MESSAGES[name]()
    tracemalloc.start()
    try:
        found = extract(raw)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert PITCH in found.subject + found.text
    assert len(msgspec.msgpack.encode(found)) < MAX_PACKED
    assert peak < 50_000_000


@settings(max_examples=500)
@given(st.binary() | mail_like_bytes())
def test_any_bytes_give_a_small_extract_of_valid_text(raw):
    found = extract(raw)
    packed = msgspec.msgpack.encode(found)
    assert msgspec.msgpack.decode(packed, type=Extract) == found
    assert len(packed) < MAX_PACKED
    for field in (found.subject, found.sender, found.text, found.headers, found.links, found.markup):
        field.decode()
    assert not set(found.subject + found.sender) & set(b"\0\r\n\x1b")


@settings(max_examples=500)
@given(mail_like_bytes())
def test_line_ends_never_matter(raw):
    raw = raw.replace(b"\r", b"")
    assert extract(raw.replace(b"\n", b"\r\n")) == extract(raw)


@pytest.mark.parametrize("name", NAMES)
def test_line_ends_do_not_matter_in_real_mail(name):
    for _, raw in corpus(name)[:3000]:
        raw = raw.replace(b"\r", b"")
        assert extract(raw.replace(b"\n", b"\r\n")) == extract(raw)


def test_a_signature_is_kept_as_its_signer():
    signature = b"DKIM-Signature: v=1; h=%b;\n\td=example.org; s=mail; b=%b\n" % (b"from:to:" * 30, b"QUJD" * 90)
    assert b"dkim-signature: d=example.org s=mail" in extract(signature + MESSAGE).headers.split(b"\n")


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-8-I", "iso8859_8", "שלום"),
        ("windows-874", "cp874", "สวัสดี"),
        ("Windows-31J", "cp932", "請求書"),
        ("x-sjis", "cp932", "請求書"),
        ("x-gbk", "gbk", "发票"),
    ],
)
def test_charsets_by_the_names_that_mail_programs_give_them(label, codec, text):
    raw = f"Content-Type: text/plain; charset={label}\n\n{text}".encode(codec)
    assert extract(raw).text.decode() == text


def test_a_bounce_starts_with_what_it_returns():
    reading = extract(bounce(message("Lunch", "Shall we meet at noon?")))
    assert reading.is_bounce
    assert reading.text.startswith(b"Shall we meet at noon? This is the mail server")
    assert not extract(MESSAGE).is_bounce


INVITATION = rb"""BEGIN:VCALENDAR
PRODID:A calendar
BEGIN:VEVENT
ATTENDEE;RSVP=TRUE:mailto:one@example.com
Summary;LANGUAGE=en:Budget\, second round
DESCRIPTION;ALTREP="cid:a:b":Bring the figures.\nSee https://exam
 ple.org/plan
X-ALT-DESC;FMTTYPE=text/html:<style>p {color: red}</style><a href="https://example.org/pay">Pay</a>
END:VEVENT
END:VCALENDAR
"""


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (INVITATION, b"Budget, second round\nBring the figures.\nSee https://example.org/plan\nPay"),
        (PITCH, PITCH.strip()),
    ],
)
def test_an_invitation_is_read_as_a_calendar_shows_it(body, text):
    assert extract(b"Content-Type: text/calendar\n\n" + body).text == text


def test_an_invitations_links_are_read_wherever_they_stand():
    assert extract(b"Content-Type: text/calendar\n\n" + INVITATION).links == b"example.org/plan\nexample.org/pay"
