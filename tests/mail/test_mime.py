import base64
import email
import email.policy
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesd.mail.charsets import decode
from bayesd.mail.mime import decode_words, header_field, read_message
from bayesd.mail.multipart import MAX_PARTS, leaves
from tests.support.corpora import NAMES, corpus


def contents(raw, **options):
    return [(part.content_type, part.body()) for part in leaves(read_message(raw), **options)]


def multipart(*parts, boundary=b"b", subtype=b"mixed"):
    body = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return b'Content-Type: multipart/%b; boundary="%b"\n\npreamble\n%b--%b--\nend\n' % (
        subtype,
        boundary,
        body,
        boundary,
    )


def test_nested_parts_come_in_order_without_preamble_or_epilogue():
    inner = multipart(b"\none", b"Content-Type: TEXT/HTML\n\ntwo", boundary=b"b2", subtype=b"alternative")
    raw = multipart(inner, b"Content-Type: image/gif\nContent-Transfer-Encoding: BASE64\n\ndGhyZWU=")
    assert contents(raw) == [("text/plain", b"one"), ("text/html", b"two"), ("image/gif", b"three")]
    assert contents(raw.replace(b"\n", b"\r\n")) == contents(raw)
    assert [part.is_stand_in for part in leaves(read_message(raw))] == [True, False, False]


@pytest.mark.parametrize("boundary", [b"a;b", b"a b", b"=_(x)+?", b"-"])
def test_a_quoted_boundary_may_hold_anything(boundary):
    assert contents(multipart(b"\ntext", boundary=boundary)) == [("text/plain", b"text")]


def test_a_boundary_that_never_comes_or_never_closes_loses_no_text():
    head = b"Content-Type: multipart/mixed; boundary=b\n\n"
    assert contents(head + b"text") == [("multipart/mixed", b"text")]
    assert contents(head + b"--b\n\none\n--b\n\ntwo") == [("text/plain", b"one"), ("text/plain", b"two")]


@pytest.mark.parametrize("encoding", [b"8bit", b"base64"])
def test_an_attached_message_is_entered_only_on_request(encoding):
    inner = b"Subject: inner\n\ntext"
    body = base64.b64encode(inner) if encoding == b"base64" else inner
    raw = multipart(b"Content-Type: message/rfc822\nContent-Transfer-Encoding: %b\n\n%b" % (encoding, body))
    assert contents(raw) == [("message/rfc822", inner)]
    assert contents(raw, enter_messages=True) == [("text/plain", b"text")]


def test_the_parts_of_a_digest_are_messages():
    assert contents(multipart(b"\nSubject: x\n\ny", subtype=b"digest")) == [("message/rfc822", b"Subject: x\n\ny")]


def test_parts_past_the_limit_stay_in_the_last_one():
    found = contents(multipart(*[b"\nx"] * (MAX_PARTS + 5), b"\nlast"))
    assert len(found) == MAX_PARTS
    assert b"last" in found[-1][1]


@pytest.mark.parametrize(
    ("encoding", "body", "expected"),
    [
        (b"base64", b"aGVs\nbG8", b"hello"),
        (b"base64", b"aG!Vs*bG8h Q", b"hello!"),
        (b"quoted-printable", b"caf=E9 \xe9 a=\nb =zz", b"caf\xe9 \xe9 ab =zz"),
        (b"x-unknown", b"as=20is", b"as=20is"),
    ],
)
def test_broken_encodings_yield_what_they_can(encoding, body, expected):
    assert read_message(b"Content-Transfer-Encoding: %b\n\n%b" % (encoding, body)).body() == expected


@pytest.mark.parametrize(
    "field",
    [
        b'Content-Type: a/b; NAME="caf\xc3\xa9.eml"',
        b'Content-Disposition: attachment;\n filename="=?iso-8859-1?Q?caf=E9?=.eml"',
        b"Content-Disposition: attachment; filename*0*=iso-8859-1'fr'caf%E9; filename*1=.eml",
    ],
)
def test_file_names(field):
    assert read_message(field + b"\n\n").filename == "café.eml"


def test_a_field_is_found_in_any_case_and_unfolded():
    headers = b"Received: first\r\n\thop\r\nreceived: second\r\nEmpty:\r\n"
    assert header_field(headers, "RECEIVED") == b"first hop"
    assert header_field(headers, "empty") == b""
    assert header_field(headers, "absent") is None


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (b"=?ISO-8859-1?Q?a?= b", "a b"),
        (b"=?ISO-8859-1?Q?a?=  =?ISO-8859-2?Q?_b?=", "a b"),
        (b"=?utf-8?B?ww==?= =?utf-8?B?qQ==?=", "é"),
        (b"=?utf-8*en?q?a?=", "a"),
        (b"=?nonesuch?q?a?= =?", "a =?"),
        (b"caf\xc3\xa9", "café"),
    ],
)
def test_encoded_words(value, text):
    assert decode_words(value) == text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        (b"GB2312", "gbk", "镕发票"),
        (b"ks_c_5601-1987", "cp949", "똠"),
        (b"iso-8859-1", "cp1252", "€"),
        (b"UTF-16", "utf-16", "a"),
    ],
)
def test_charsets_are_read_as_mail_clients_read_them(label, codec, text):
    assert decode(text.encode(codec), label) == text


@pytest.mark.parametrize("label", [b"unicode_escape", b"zlib", b"idna", b"undefined", b"rot13", b"\0", b"\xff"])
def test_a_sender_cannot_choose_a_codec_that_is_no_charset(label):
    assert decode(b"\\x41 \xc3\xa9", label) == "\\x41 é"


@given(
    st.lists(st.binary(max_size=200), min_size=1, max_size=4),
    st.sampled_from([email.policy.default, email.policy.SMTP]),
)
def test_what_the_standard_library_writes_is_read_back(bodies, policy):
    message = EmailMessage()
    for number, body in enumerate(bodies):
        message.add_attachment(body, "application", "octet-stream", filename=f"é{number}.bin")
    found = [(part.filename, part.body()) for part in leaves(read_message(message.as_bytes(policy=policy)))]
    assert found == [(f"é{number}.bin", body) for number, body in enumerate(bodies)]


@pytest.mark.parametrize("name", NAMES)
def test_real_mail_is_split_and_decoded_as_the_standard_library_does_it(name):
    def standard(raw):
        parts = (part for part in email.message_from_bytes(raw).walk() if not part.is_multipart())
        return [(part.get_content_type(), part.get_payload(decode=True)) for part in parts]

    def texts(parts):
        return [body.strip() for kind, body in parts if kind in ("text/plain", "text/html") and body.strip()]

    messages = [raw for _, raw in corpus(name)[:4000]]
    differing = [raw for raw in messages if texts(contents(raw, enter_messages=True)) != texts(standard(raw))]
    assert len(differing) <= len(messages) // 200  # broken mail, which the two mend differently
