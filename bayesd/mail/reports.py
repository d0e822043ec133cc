"""Finding what a report by mail is about. The report's own words and headers are never what is learned."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import turbohtml

from bayesd.errors import InputError
from bayesd.mail.charsets import decode
from bayesd.mail.mime import MESSAGE_TYPES, Part, header_field, read_message
from bayesd.mail.multipart import Walk
from bayesd.mail.outlook import msg_header, tnef_messages
from bayesd.mail.raw import Raw
from bayesd.verdict import Label

MAX_MESSAGES = 200
"""How many messages one report may hold."""
_MAX_TEXT = 256 * 1024
_MAX_TEXT_PARTS = 8

_HEADER_TYPES = ("text/rfc822-headers", "message/rfc822-headers", "message/global-headers")
_FEEDBACK_TYPES: dict[bytes, Label] = {b"abuse": "spam", b"fraud": "spam", b"virus": "spam", b"not-spam": "ham"}
_RESENT = (b"resent-from", b"resent-to", b"resent-date", b"resent-message-id")

_ADVICE = "Move the message to or from Junk instead, or attach it as an .eml file"

_FILLER = re.compile(r"[\s>|*]+")  # what quoting, wrapping and bold type put into a header
_OUR_ID = re.compile(r"x-bayesd:?[a-z]{3,8};[a-z0-9.=;]{0,60}?id=([0-7][0-9a-f]{47})")


class Reported(NamedTuple):
    """A whole message, or only the id from our header. A whole message's own id is left for the reader to find."""

    message: Raw | None
    receipt_id: str | None
    claim: Label | None = None
    """What an ARF report's Feedback-Type calls the message."""


def unwrap(report: Raw) -> list[Reported]:
    """The messages that a report is about, or none. Raises InputError unless all of them can be read."""
    wrapper = read_message(report)
    if _is_redirected(wrapper):
        return [Reported(report, None)]
    walk = Walk()
    parts = walk.leaves(wrapper)
    if walk.shortfall:
        raise InputError(f"the report cannot be read whole: {walk.shortfall}. Send its messages in several reports")
    attached = list(islice(_attached(parts), MAX_MESSAGES + 1))
    if len(attached) > MAX_MESSAGES:
        raise InputError(f"a report may hold at most {MAX_MESSAGES} messages; send them in several reports")
    found = [reported for _, reported in attached if reported]
    if attached and wrapper.content_type == "multipart/report":
        _refuse_unreadable(attached)
        claim = _claim(parts)
        return [reported._replace(claim=claim) for reported in found]
    # An inline forward keeps the attachments of the forwarded message, and those are not what is being reported.
    quoted_id = _first_id([part for part in parts if _is_text(part)])
    attached_ids = {each.receipt_id or _own_id(each.message) for each in found} - {None}
    if quoted_id and not attached_ids:
        return [Reported(None, quoted_id)]
    if quoted_id and quoted_id not in attached_ids:
        raise InputError(
            "the report quotes the header of one message and attaches another; "
            "forward the one that you mean as an attachment, with nothing quoted"
        )
    _refuse_unreadable(attached)
    if not found and any(map(_is_tnef, parts)):
        raise InputError(
            f"the report is in Outlook's Rich Text format (winmail.dat), and attaches no message. {_ADVICE}"
        )
    return [] if not attached_ids and _forwards_another(wrapper, found) else found


def _refuse_unreadable(attached: list[tuple[Part, Reported | None]]) -> None:
    """A report is taken whole or not at all."""
    for number, (part, reported) in enumerate(attached, 1):
        if reported:
            continue
        if _is_mailbox(part):
            cause = "is a mailbox file, which a report cannot hold"
        elif _is_msg(part) or _is_tnef(part):
            cause = "is in Outlook's own format (.msg or winmail.dat), and shows no X-Bayesd header"
        else:
            cause = "is empty or only a header, and shows no X-Bayesd header"
        raise InputError(f"nothing was learned: attached message {number} {cause}. {_ADVICE}")


def _is_redirected(wrapper: Part) -> bool:
    """Whether the report is the message itself, sent on as it was (RFC 5322 section 3.6.6)."""
    return any(map(wrapper.field, _RESENT))


def _forwards_another(wrapper: Part, found: list[Reported]) -> bool:
    """Whether the client names the message that it forwards, and that is none of those attached."""
    named = wrapper.field(b"in-reply-to")
    attached = (read_message(each.message).field(b"message-id") for each in found if each.message)
    return bool(named) and not any(each and each in named for each in attached)


def _attached(parts: list[Part]) -> Iterator[tuple[Part, Reported | None]]:
    """Each attached message with the part that holds it. One that cannot be learned is None."""
    for part in parts:
        for message in _messages_in(part):
            if part.content_type not in _HEADER_TYPES and _is_whole(message):
                yield part, Reported(message, None)
            else:
                receipt_id = _own_id(message)
                yield part, Reported(None, receipt_id) if receipt_id else None


def _messages_in(part: Part) -> Iterable[Raw]:
    if _is_msg(part):
        return [msg_header(part.body())]
    if _is_tnef(part):
        return tnef_messages(part.body())
    if _is_mailbox(part):
        return [b""]
    return [part.enclosed_message()] if part.content_type in _HEADER_TYPES or _is_message(part) else []


def _is_whole(message: Raw) -> bool:
    """Whether it has a header and the blank line that ends one. Some reporters call a header alone a message."""
    return bool(read_message(message).fields) and (b"\n\r\n" in message or b"\n\n" in message)


def _is_message(part: Part) -> bool:
    return part.content_type in MESSAGE_TYPES or part.filename.lower().endswith(".eml")


def _is_msg(part: Part) -> bool:
    return part.content_type == "application/vnd.ms-outlook" or part.filename.lower().endswith(".msg")


def _is_tnef(part: Part) -> bool:
    return part.content_type.endswith("ms-tnef") or part.filename.lower() == "winmail.dat"


def _is_mailbox(part: Part) -> bool:
    return part.content_type == "application/mbox" or part.filename.lower().endswith((".mbox", ".emlx", ".pst"))


def _is_text(part: Part) -> bool:
    return part.content_type in ("text/plain", "text/html") and not _is_message(part)


def _claim(parts: list[Part]) -> Label | None:
    """RFC 5965 section 3.1, and RFC 6430 for not-spam."""
    for part in parts:
        if part.content_type == "message/feedback-report":
            kind = header_field(part.body(_MAX_TEXT), "feedback-type") or b""
            return _FEEDBACK_TYPES.get(kind.lower())
    return None


def _first_id(parts: list[Part]) -> str | None:
    """The id in the first copy of our header that the texts show. A later one was written by the message's sender."""
    for part in parts[:_MAX_TEXT_PARTS]:
        text = decode(part.body(_MAX_TEXT), part.charset)
        if part.content_type == "text/html":
            text = turbohtml.parse(text).text
        if receipt_id := _id_in(text):
            return receipt_id
    return None


def _own_id(message: Raw | None) -> str | None:
    return _id_in(read_message(message).headers.decode(errors="replace")) if message else None


def _id_in(text: str) -> str | None:
    found = _OUR_ID.search(_FILLER.sub("", text).lower())
    return found[1] if found else None
