import base64
import html
import quopri
import textwrap
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.cli.sample_mail import sample_mail
from bayesd.errors import InputError
from bayesd.mail.reports import MAX_MESSAGES, Reported, unwrap
from tests.support.outlook import embedded, file_attachment, msg_file, winmail

ID, OTHER_ID = "18f3" * 12, "18aa" * 12
HEADER = f"X-Bayesd: ham; probability=0.0312; id={ID}"
SPAM, OTHER = sample_mail("spam", 2, 0)
DELIVERED = HEADER.encode() + b"\r\n" + SPAM

seeded = settings(max_examples=150)


def part(kind, body, encoding="8bit"):
    body = body.encode() if isinstance(body, str) else body
    encode = {"8bit": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}[encoding]
    return f"Content-Type: {kind}\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n".encode() + encode(body)


def multipart(*parts, kind="multipart/mixed", boundary="outer"):
    line = f"--{boundary}".encode()
    body = b"".join(line + b"\r\n" + each + b"\r\n" for each in parts) + line + b"--\r\n"
    return part(f'{kind}; boundary="{boundary}"', body)


def report(content):
    return b"From: inbox@example.com\r\nTo: spam@example.com\r\nSubject: Fwd: look\r\n" + content


def arf(feedback_type, original):
    machine = part("message/feedback-report", f"User-Agent: test\r\nFeedback-Type: {feedback_type}\r\nVersion: 1\r\n")
    return report(multipart(NOTE, machine, original, kind="multipart/report; report-type=feedback-report"))


NOTE = part("text/plain", "Please have a look.")


@pytest.mark.parametrize(
    "attachment",
    [
        part("message/rfc822", SPAM),
        part("Message/RFC822", SPAM, "base64"),
        part("message/global", SPAM),
        part('application/octet-stream; name="Offer.EML"', SPAM, "base64"),
        part('text/plain; name="=?utf-8?q?f=C3=BCr_Sie.eml?="', SPAM, "base64"),
    ],
    ids=range(5),
)
def test_an_attached_message(attachment):
    assert unwrap(report(multipart(NOTE, attachment))) == [Reported(SPAM, None)]
    assert unwrap(report(attachment)) == [Reported(SPAM, None)]


def test_a_digest():
    digest = multipart(b"\r\n" + SPAM, b"\r\n" + OTHER, kind="multipart/digest")
    assert [each.message for each in unwrap(report(digest))] == [SPAM, OTHER]


def test_a_message_inside_the_reported_one_is_not_reported():
    nesting = report(multipart(NOTE, part("message/rfc822", OTHER), boundary="inner"))
    assert unwrap(report(multipart(NOTE, part("message/rfc822", nesting)))) == [Reported(nesting, None)]
    redirected = b"Resent-From: inbox@example.com\r\n" + nesting
    assert unwrap(redirected) == [Reported(redirected, None)]
    inline = multipart(part("text/plain", HEADER), part("message/rfc822", OTHER))
    assert unwrap(report(inline)) == [Reported(None, ID)]


def test_headers_pasted_beside_their_message_do_not_replace_it():
    both = multipart(part("text/plain", HEADER), part("message/rfc822", DELIVERED))
    assert unwrap(report(both)) == [Reported(DELIVERED, None)]


def test_a_report_about_two_delivered_messages_in_two_ways_is_refused():
    both = multipart(part("text/plain", HEADER.replace(ID, OTHER_ID)), part("message/rfc822", DELIVERED))
    with pytest.raises(InputError, match="attaches another"):
        unwrap(report(both))


@pytest.mark.parametrize(("kind", "claim"), [("abuse", "spam"), ("Not-Spam", "ham"), ("other", None)])
def test_arf(kind, claim):
    assert unwrap(arf(kind, part("message/rfc822", SPAM))) == [Reported(SPAM, None, claim)]
    assert unwrap(arf(kind, part("text/rfc822-headers", HEADER))) == [Reported(None, ID, claim)]


@pytest.mark.parametrize("kind", ["text/rfc822-headers", "message/rfc822"])
def test_headers_alone_are_no_message(kind):
    assert unwrap(arf("abuse", part(kind, f"{HEADER}\r\nSubject: Offer\r\n"))) == [Reported(None, ID, "spam")]
    with pytest.raises(InputError, match="only a header"):
        unwrap(arf("abuse", part(kind, "Subject: Offer\r\n")))


@pytest.mark.parametrize(
    "content",
    [
        part("text/plain", f"-------- Forwarded Message --------\r\n{HEADER}\r\n\r\nBuy now"),
        part("text/plain", HEADER.replace(":", ": \t").upper()),
        part("text/plain", "> > " + HEADER.replace("; ", ";\r\n> >  ")),
        part("text/plain; charset=utf-16", HEADER.encode("utf-16"), "base64"),
        part("text/plain", "-" * 30 + HEADER, "quoted-printable"),
        part("text/html", f"<tr><th>X-Bayesd: </th><td>ham;&nbsp;probability=0.03;<br>\r\nid&#61;{ID}</td></tr>"),
        part("text/html", f"&#{'1' * 5000};<p>&gt; {HEADER[:50]}<wbr>{HEADER[50:]}</p>"),
        part("text/plain", f"{HEADER}\r\n\r\nThe sender's own text: {HEADER.replace(ID, OTHER_ID)}"),
    ],
    ids=range(8),
)
def test_an_inline_forward_gives_our_id(content):
    assert unwrap(report(content)) == [Reported(None, ID)]


@pytest.mark.parametrize(("named", "is_learned"), [("<inner@example.org>", True), ("<outer@example.net>", False)])
def test_an_inline_forward_does_not_teach_the_forwarded_messages_attachment(named, is_learned):
    inner = b"Message-ID: <inner@example.org>\r\nSubject: Lunch\r\n\r\nAt noon?\r\n"
    forward = f"In-Reply-To: {named}\r\n".encode() + report(multipart(NOTE, part("message/rfc822", inner)))
    assert unwrap(forward) == [Reported(inner, None)] * is_learned


@pytest.mark.parametrize(
    "content",
    [
        NOTE,
        part("text/plain", SPAM),
        part("text/plain", f"https://example.org/?id={ID}"),
        HEADER.encode() + b"\r\n" + NOTE,
        multipart(NOTE, part('image/png; name="offer.png"', SPAM, "base64")),
    ],
    ids=range(5),
)
def test_the_wrapper_is_never_what_is_reported(content):
    assert unwrap(report(content)) == []


def test_the_limit_on_messages():
    attachments = [part("message/rfc822", SPAM)] * MAX_MESSAGES
    assert len(unwrap(report(multipart(*attachments)))) == MAX_MESSAGES
    with pytest.raises(InputError, match=f"at most {MAX_MESSAGES}"):
        unwrap(report(multipart(*attachments, attachments[0])))


@seeded
@given(st.lists(st.tuples(st.binary(max_size=60), st.sampled_from(["8bit", "base64"])), max_size=4), st.integers(0, 3))
def test_attachments_come_back_byte_for_byte(bodies, depth):
    messages = [b"Subject: s\r\n\r\nx" + body for body, _ in bodies]
    content = multipart(
        NOTE, *(part("message/rfc822", *pair) for pair in zip(messages, (e for _, e in bodies), strict=True))
    )
    for level in range(depth):
        content = multipart(content, NOTE, boundary=f"level{level}")
    assert [each.message for each in unwrap(report(content))] == messages


@seeded
@given(st.integers(8, 80), st.sampled_from(["", "> ", ">>", "| "]), st.booleans())
def test_the_id_survives_any_wrapping(width, quote, as_html):
    lines = [quote + line for line in textwrap.wrap(HEADER, width)]
    content = (
        part("text/html", "<br>".join(map(html.escape, lines))) if as_html else part("text/plain", "\n".join(lines))
    )
    assert unwrap(report(content)) == [Reported(None, ID)]


@seeded
@given(st.integers(0, 900), st.integers(0, 200), st.binary(max_size=20))
def test_a_damaged_report_is_never_taken_for_the_message(start, length, noise):
    whole = arf("abuse", part("message/rfc822", DELIVERED))
    with suppress(InputError):
        for each in unwrap(whole[:start] + noise + whole[start + length :]):
            assert each.receipt_id == ID or b"Fwd: look" not in each.message


def test_boundaries_that_start_like_the_reports_own_lose_no_message():
    messages = [report(multipart(*[part("text/plain", str(number))] * 5, boundary="b_1")) for number in range(200)]
    whole = report(multipart(NOTE, *(part("message/rfc822", each) for each in messages), boundary="b"))
    assert [each.message for each in unwrap(whole)] == messages


ATTACHED = part("message/rfc822", SPAM)
OUTLOOK_HEADER = f"{HEADER}\r\nSubject: Offer\r\n\r\n"


def nested(content, depth):
    for level in range(depth):
        content = multipart(content, boundary=f"level{level}")
    return content


def as_msg(file):
    return part('application/octet-stream; name="Offer.MSG"', file, "base64")


def as_winmail(*attributes, cut=None):
    return part('application/ms-tnef; name="winmail.dat"', winmail(*attributes)[:cut], "base64")


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ([*[NOTE] * 1000, ATTACHED], "over 1000 parts"),
        ([*[b"X: " + b"x" * 250_000 + b"\r\n\r\n"] * 6, ATTACHED], "headers are too long"),
        ([nested(ATTACHED, 40)], "levels deep"),
        ([part("multipart/mixed; boundary=absent", ATTACHED)], "no boundary lines"),
        ([part("message/rfc822", report(multipart(NOTE))), ATTACHED], "uses the boundary"),
        ([part("message/rfc822", "")], "message 2 is empty"),
        ([part("text/rfc822-headers", "Subject: Offer")], "only a header"),
        ([part("application/mbox", SPAM)], "mailbox file"),
        ([as_msg(msg_file("Subject: Offer"))], "Outlook's own format"),
        ([as_msg(msg_file(OUTLOOK_HEADER)[:700])], "Outlook's own format"),
        ([as_winmail(embedded())], "Outlook's own format"),
        ([as_winmail(embedded(OUTLOOK_HEADER.replace(ID, OTHER_ID), OUTLOOK_HEADER))], "Outlook's own format"),
        ([as_winmail(embedded(OUTLOOK_HEADER), embedded(OUTLOOK_HEADER), cut=-9)], "Outlook's own format"),
    ],
    ids=range(13),
)
def test_a_report_that_cannot_be_read_whole_is_refused(rest, cause):
    with pytest.raises(InputError, match=cause):
        unwrap(report(multipart(ATTACHED, *rest)))


@pytest.mark.parametrize(
    "attachment",
    [
        as_msg(msg_file(OUTLOOK_HEADER)),
        as_msg(msg_file("Microsoft Mail Internet Headers Version 2.0\r\n" + OUTLOOK_HEADER, unicode=False)),
        as_winmail(embedded(OUTLOOK_HEADER), file_attachment(b"logo.png", b"PNG")),
        as_winmail(file_attachment(b"OFFER.MSG", msg_file(OUTLOOK_HEADER))),
    ],
    ids=range(4),
)
def test_outlooks_own_formats_give_our_id(attachment):
    assert unwrap(report(multipart(NOTE, attachment))) == [Reported(None, ID)]


def test_every_message_in_a_winmail_dat_is_reported():
    both = as_winmail(embedded(OUTLOOK_HEADER), file_attachment(b"offer.eml", SPAM))
    assert unwrap(report(multipart(NOTE, both))) == [Reported(None, ID), Reported(SPAM, None)]


def test_a_winmail_dat_without_a_message_is_named_as_the_cause():
    with pytest.raises(InputError, match="Rich Text"):
        unwrap(report(multipart(NOTE, as_winmail())))
    assert unwrap(report(multipart(part("text/plain", HEADER), as_winmail()))) == [Reported(None, ID)]


@seeded
@given(st.booleans(), st.integers(0, 1500), st.binary(min_size=1, max_size=4))
def test_a_damaged_outlook_file_gives_an_id_or_a_refusal(is_msg, place, noise):
    file = msg_file(OUTLOOK_HEADER) if is_msg else embedded(OUTLOOK_HEADER)
    place %= len(file)
    file = file[:place] + noise + file[place + len(noise) :]
    with suppress(InputError):
        (reported,) = unwrap(report(as_msg(file) if is_msg else as_winmail(file)))
        assert reported.message is None
