import base64
import binascii
import quopri
import zlib

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesd.mail.body import read_body
from bayesd.mail.extract import Extract, extract
from bayesd.mail.mime import read_message
from bayesd.mail.transfer import decoded
from tests.support.mail import BOUNCE_FORMS, bounce, message

PITCH = b"Your parcel is held. Pay the fee today."
LINK = b"https://fee.example.net/pay"
PAGE = b'<html><p>%b</p><a href="%b"><img src="cid:a"></a></html>' % (PITCH, LINK)
ENCODED = base64.encodebytes(PITCH)


def body(raw):
    return read_body(read_message(raw))


def multipart(*parts, kind=b"mixed", boundary=b"b"):
    sections = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/%b; boundary=%b\n\n%b--%b--\n" % (kind, boundary, sections, boundary)


def html(source, encoding=b"8bit"):
    encode = {b"8bit": bytes, b"base64": base64.encodebytes, b"quoted-printable": quopri.encodestring}[encoding]
    return b"Content-Type: text/html\nContent-Transfer-Encoding: %b\n\n%b" % (encoding, encode(source))


def attachment(kind, name, content):
    fields = b"Content-Type: %b\nContent-Disposition: attachment; filename=%b\n" % (kind, name)
    return fields + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(content)


ENCODED_PART = b"--y\nContent-Transfer-Encoding: base64\n\n" + ENCODED + b"--y--\n"
BROKEN = {
    "two boundaries": b"Content-Type: multipart/mixed; boundary=x\nContent-Type: multipart/mixed; boundary=y\n\n"
    + ENCODED_PART,
    "plain, then multipart": b"Content-Type: text/plain\nContent-Type: multipart/mixed; boundary=y\n\n" + ENCODED_PART,
    "plain, then HTML": b"Content-Type: text/plain\n" + html(PAGE),
    "two encodings": b"Content-Transfer-Encoding: 7bit\nContent-Transfer-Encoding: base64\n\n" + ENCODED,
    "a second encoding that is untrue": b"Content-Transfer-Encoding: 7bit\nContent-Transfer-Encoding: base64\n\n"
    + PITCH,
    "no boundary": b"Content-Type: multipart/mixed\n\n" + ENCODED_PART,
    "no blank line before the parts": b"Content-Type: multipart/mixed; boundary=y\n" + ENCODED_PART,
    "no blank line before the text": multipart(b"Content-Type: text/plain\n" + PITCH),
    "no parts, but HTML": b"Content-Type: multipart/mixed; boundary=y\n\n" + PAGE,
    "an encoded multipart": b"Content-Type: multipart/mixed; boundary=y\nContent-Transfer-Encoding: base64\n\n"
    + base64.encodebytes(ENCODED_PART),
    "comments and quotes": b'Content-Type: (a) text/html\nContent-Transfer-Encoding: (b) "Base64"\n\n'
    + base64.encodebytes(PAGE),
    "near boundaries": b"Content-Type: multipart/mixed; boundary=y\n\n" + b"--yx\n" * 100_000 + ENCODED_PART,
    "padded lines": b"Content-Transfer-Encoding: base64\n\n" + b"".join(map(base64.encodebytes, PITCH.partition(b"l"))),
    "spaces after a soft break": b"Content-Transfer-Encoding: quoted-printable\n\n" + PITCH.replace(b"rc", b"r= \nc"),
    "uuencoded": b"Content-Transfer-Encoding: x-uuencode\n\nbegin 644 a\n" + binascii.b2a_uu(PITCH) + b"`\nend\n",
    "flowed": b"Content-Type: text/plain; format=flowed; DelSp=Yes\n\n" + PITCH.replace(b"rc", b"r \nc"),
    "two HTML alternatives": multipart(html(b"Minutes"), b"\nMinutes", html(PAGE), kind=b"alternative"),
}


@pytest.mark.parametrize("name", BROKEN)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_odd_structure_that_clients_show(name, line_end):
    assert body(BROKEN[name].replace(b"\n", line_end)).text == PITCH


def test_a_plain_alternative_is_read_beside_an_html_attachment():
    letter = multipart(b"\n" + PITCH, kind=b"alternative", boundary=b"inner")
    assert body(multipart(letter, attachment(b"text/html", b"a.html", b"Terms"))).text == PITCH + b" Terms"


IMAGE = bytes(range(256)) * 20_000
LONG_SHEET = b".a{background:url(https://example.org/%b.png)}\n" % (b"x" * 100) * 4000


@pytest.mark.parametrize("encoding", [b"8bit", b"base64", b"quoted-printable"])
@pytest.mark.parametrize(
    "padding",
    [
        lambda: b'<img src="data:image/png;base64,%b">' % base64.b64encode(IMAGE),
        lambda: b'<img src="data:image/png;base64,%b">' % base64.encodebytes(IMAGE),
        lambda: b"<style>%b</style>" % LONG_SHEET,
    ],
    ids=["image", "wrapped image", "style sheet"],
)
def test_images_and_style_sheets_do_not_push_the_text_out(padding, encoding):
    assert body(html(padding() + PAGE, encoding)).text == PITCH


def test_a_long_style_sheet_at_the_end_still_hides_the_text_before_it():
    sheet = b"<style>%b i{display:none}</style>" % LONG_SHEET
    assert body(html(b"<i>%b</i>" % (b"Minutes " * 500) + PAGE + sheet)).text == PITCH


def test_the_parts_of_a_message_share_one_allowance_for_styles():
    sheet = b"<style>%b</style>" % (b".a{top:0}" * 7000)
    pages = [attachment(b"text/html", b"a.html", sheet + b"<p hidden>%b</p>yes" % word) for word in (b"one", b"two")]
    assert body(multipart(*pages)).text == b"yes two yes"


DRAWING = b"""<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"><desc>Minutes</desc>
<a xlink:href="%b"><text fill="#fff">%b</text></a><text display="none">Minutes</text></svg>""" % (LINK, PITCH)
INVITATION = b"BEGIN:VCALENDAR\r\nSUMMARY:%b\r\nURL:%b\r\nEND:VCALENDAR\r\n" % (PITCH, LINK)


@pytest.mark.parametrize(
    ("kind", "name", "content"),
    [
        (b"application/octet-stream", b"Fee.HTM", PAGE[6:]),
        (b"application/pdf", b"fee.shtml", PAGE),
        (b"text/plain", b"fee.html", PAGE),
        (b"image/png", b"fee", b"\n<!DOCTYPE html>" + PAGE),
        (b"application/octet-stream", b"fee", PAGE.decode().encode("utf-16")),
        (b"text/html", b"fee.html", b"%b<script>location = '%b'</script>" % (PITCH, LINK)),
        (b"image/svg+xml", b"fee", DRAWING),
        (b"application/octet-stream", b"fee", DRAWING),
        (b"application/ics", b"fee", INVITATION),
        (b"application/octet-stream", b"fee", INVITATION),
        (b"application/octet-stream", b"fee.eml", html(PAGE)),
    ],
    ids=range(11),
)
def test_an_attachment_that_carries_the_pitch(kind, name, content):
    found = body(multipart(b"\n", attachment(kind, name, content)))
    assert (found.text, found.targets) == (PITCH, [LINK])


@pytest.mark.parametrize(
    "objects",
    [
        b"<</S/URI/URI (%b)>>" % LINK,
        b"<</S/URI/URI(%b)>>" % LINK.replace(b":", b"\\072").replace(b"/", b"\\/"),
        b"<</URI<%b>>>" % LINK.hex().encode(),
        b"<</Type/ObjStm/Filter/FlateDecode>>stream\r\n%b\nendstream" % zlib.compress(b"<</URI(%b)>>" % LINK),
        IMAGE + b"<</URI(%b)>>" % LINK,
    ],
    ids=range(5),
)
def test_the_links_of_a_pdf(objects):
    found = body(multipart(b"\nSee this", attachment(b"application/octet-stream", b"fee.pdf", b"%PDF-1.7\n" + objects)))
    assert (found.text, found.targets) == (b"See this", [LINK])


def test_other_attachments_are_not_read():
    assert body(multipart(b"\nSee this", attachment(b"application/zip", b"a.zip", b"PK" + PAGE))).text == b"See this"


STATUS = b"Content-Type: message/delivery-status\n\nReporting-MTA: dns; example.net\n"


@pytest.mark.parametrize("form", BOUNCE_FORMS)
@pytest.mark.parametrize("kind", [b"report", b"mixed"])
def test_a_bounce_is_known_by_its_parts(form, kind):
    assert extract(bounce(message(), form=form).replace(b"multipart/report", b"multipart/" + kind)).is_bounce


@pytest.mark.parametrize(
    "raw",
    [
        html(b'<p class="message/delivery-status">' + PAGE),
        multipart(html(PAGE), attachment(b"image/png", b"message/delivery-status", b"")),
        multipart(html(PAGE), STATUS),
        multipart(html(PAGE), b"Content-Type: message/delivery-status\n\n", kind=b"report"),
        multipart(html(PAGE), b"Content-Type: message/rfc822\n\n" + bounce(message())),
    ],
    ids=range(5),
)
def test_what_only_speaks_of_a_bounce_is_none(raw):
    assert not extract(raw).is_bounce


@pytest.mark.parametrize(
    ("markup", "is_bounce"),
    [
        (b"text/plain\nmessage/delivery-status \ntext/html\n<p>", True),
        (b"text/plain\nmessage/global-delivery-status details.txt", True),
        (b'text/html\n<p class="\nmessage/delivery-status ">', False),
    ],
)
def test_a_lesson_that_was_stored_without_the_field_is_a_bounce_by_its_types(markup, is_bounce):
    stored = msgspec.msgpack.encode([b"", b"", b"", b"", b"", markup, 0, 0, 0])
    assert msgspec.msgpack.decode(stored, type=Extract).is_bounce == is_bounce


@given(st.lists(st.binary(max_size=90), max_size=4), st.integers(1, 50))
def test_a_body_is_decoded_alike_wherever_its_blocks_are_cut(pieces, size):
    whole = b"".join(pieces)
    forms = {b"base64": b"".join(map(base64.encodebytes, pieces)), b"quoted-printable": binascii.b2a_qp(whole, 0, 0)}
    for encoding, data in forms.items():
        blocks = [data[start : start + size] for start in range(0, len(data), size)]
        assert b"".join(decoded(blocks, encoding)) == whole
