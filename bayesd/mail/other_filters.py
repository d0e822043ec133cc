"""Taking off what another spam filter added to a message, so that the message is learned and not the filter's marks.

A sender can write any of these marks, and could hide from a scan behind an "original". So they are taken off only for
teaching, and for a scan in shadow mode, whose verdict files no mail.
"""

import re
from itertools import chain

from bayesd.mail.mime import BLANK_LINE, MESSAGE_TYPES, Part, decode_words, read_message
from bayesd.mail.multipart import leaves
from bayesd.mail.raw import Raw, blocks, joined
from bayesd.mail.subject_tags import untagged

_MOST_WRAPPERS = 4  # each filter on the way may add one
_MOST_NOTICE_BYTES = 256 * 1024
_FIELD = rb"[ \t]*:[^\n]*+(?:\n[ \t][^\n]*+)*+\n"
_ANY_FIELD = re.compile(rb"(?m)^([!-9;-~]++)" + _FIELD)
_SUBJECT = re.compile(rb"(?im)^subject" + _FIELD)
_EARLIER_SUBJECTS = (b"x-spam-prev-subject", b"x-asg-orig-subj", b"x-spam-orig-subject", b"x-original-subject")
_VERDICT = re.compile(rb"(?<![\w./@-])(?:spam|ham\b|junk|clean\b|innocent|phish|score *[=:]|hits=)(?![\w.-]*@)")


def as_sent(message: Raw) -> Raw:
    return read_as_sent(message).raw


def read_as_sent(message: Raw) -> Part:
    """The message without a filter's wrapper, its change to the subject, or its verdicts in the header."""
    part = read_message(message)
    for _ in range(_MOST_WRAPPERS):
        if not (original := _wrapped(part, message)):
            break
        message, part = original, read_message(original)
    verdicts, subject = _verdict_fields(part), _earlier_subject(part)
    if not (verdicts or subject):
        return part
    blank = BLANK_LINE.search(message, len(part.headers), _MOST_NOTICE_BYTES)
    if not blank and len(message) > _MOST_NOTICE_BYTES:  # no filter's doing, and slow to go through
        return part
    end = blank.start() + 1 if blank else len(message)
    header = message[:end]
    if verdicts:
        header = _ANY_FIELD.sub(lambda field: b"" if field[1].lower() in verdicts else field[0], header)
    if subject:
        header = _SUBJECT.sub(lambda _: b"Subject: " + subject + b"\n", header, count=1)
    return read_message(joined(chain([header], blocks(message, end))))


def _wrapped(wrapper: Part, message: Raw) -> Raw | None:
    """The message that a filter attached to its notice.

    SpamAssassin's report_safe and Amavis mark it as the original. Other filters show it by keeping its Message-ID,
    which a person's forward never does.
    """
    if wrapper.content_type not in ("multipart/mixed", "multipart/report"):
        return None
    if all(message.find(sign, 0, _MOST_NOTICE_BYTES) < 0 for sign in (b"x-spam-type", b"/rfc822")):
        return None
    notice, *attached = leaves(wrapper)
    if not (attached and notice.content_type.startswith("text/")):
        return None
    last = attached[-1]
    if b"x-spam-type=original" in last.field(b"content-type").replace(b'"', b""):
        return last.enclosed_message()
    if len(attached) == 1 and last.content_type in MESSAGE_TYPES and (own_id := wrapper.field(b"message-id")):
        return original if read_message(original := last.enclosed_message()).field(b"message-id") == own_id else None
    return None


def _earlier_subject(message: Part) -> bytes | None:
    """A filter that tags the subject may keep the one that it found, which shows the tag whatever its words.

    An extract holds no usual tag in any case, but a message's identity comes from its raw subject.
    """
    subject = message.field(b"subject")
    for earlier in filter(None, map(message.field, _EARLIER_SUBJECTS)):
        now, before = (" ".join(decode_words(text).split()) for text in (subject, earlier))
        if now != before and before in now:
            return earlier
    return plain if (plain := untagged(subject)) != subject else None


def _verdict_fields(message: Part) -> set[bytes]:
    """The names of the X- fields whose value speaks of spam or a score. Filters are too many to know by name."""
    return {
        name
        for name, value in message.fields
        if name.startswith(b"x-") and name != b"x-bayesd" and _VERDICT.search(value[:200].lower())
    }
