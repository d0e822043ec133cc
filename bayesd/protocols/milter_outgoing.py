"""Learns from what logged-in users send: the message that they answer is ham, and by a setting their own is too.

The mail has gone by then, so no fault here can touch it.
"""

import asyncio
import contextlib
import re

from bayesd.errors import InputError, TemporaryError
from bayesd.mail.mime import decode_words, read_message
from bayesd.mail.raw import Raw
from bayesd.protocols.milter_codec import Mail
from bayesd.service.mailbox_events import teach_reply
from bayesd.service.service import Service
from bayesd.verdict import Score

_MOST_WAITING = 100  # while the disk stalls, further lessons are dropped rather than held in memory
_REPORT_ADDRESS = re.compile(r"(?:spam|ham|forget|abuse)(?:[+@]|$)", re.IGNORECASE)
_FORWARD = re.compile(r"(?:fwd?|wg|tr|rv|vs|enc|转发) ?[:：]", re.IGNORECASE)
_MESSAGE_ID = re.compile(rb"<[^<>\s]{1,998}>")
_PASSED_ON = {b"x-bayesd", b"resent-from"}


class Outgoing:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._lessons: set[asyncio.Task[None]] = set()

    def offer(self, mail: Mail, score: Score) -> None:
        """Spam from a login is more likely a stolen account than a wrong verdict, so it teaches nothing."""
        if (
            mail.login
            and score.verdict != "spam"
            and len(self._lessons) < _MOST_WAITING
            and self._service.capacity.reserve(len(mail.message))
        ):
            lesson = asyncio.create_task(self._teach(mail))
            self._lessons.add(lesson)
            lesson.add_done_callback(self._lessons.remove)

    async def drain(self) -> None:
        await asyncio.gather(*self._lessons, return_exceptions=True)

    async def _teach(self, mail: Mail) -> None:
        try:
            with contextlib.suppress(InputError, TemporaryError):  # the service has logged and counted it
                if await self._service.reader.read(_is_passed_on, mail.message, mail.recipients):
                    return
                if self._service.config.milter.learn_outgoing:
                    await self._service.teach("ham", mail.login, "milter", mail.message)
                if message_id := await self._service.reader.read(_answered_id, mail.message):
                    await teach_reply(self._service, mail.login, message_id, mail.recipients)
        finally:
            self._service.capacity.release(len(mail.message))


def is_report(mail: Mail, most_recipients: int) -> bool:
    """Whether it is from one of our users, and is known to go nowhere but to where spam is reported."""
    are_all_known = 0 < len(mail.recipients) <= most_recipients
    return bool(mail.login) and are_all_known and all(map(_REPORT_ADDRESS.match, mail.recipients))


def is_leaving(mail: Mail) -> bool:
    """Whether one of our users sends it to another domain, whose filters must not find our verdict on it."""
    if not mail.login:
        return False
    addresses = (mail.login if "@" in mail.login else mail.sender, *mail.recipients)
    return len({each.rpartition("@")[2].lower() for each in addresses}) > 1


def _answered_id(raw: Raw) -> bytes | None:
    """The Message-ID that a person's reply names. An absence notice or a read receipt answers anything."""
    message = read_message(raw)
    is_automatic = (
        message.field(b"auto-submitted").strip().lower() not in (b"", b"no")
        or message.field(b"precedence").strip().lower() in (b"auto_reply", b"bulk", b"junk")
        or message.content_type == "multipart/report"
    )
    found = _MESSAGE_ID.search(message.field(b"in-reply-to"))
    return found[0] if found and not is_automatic else None


def _is_passed_on(raw: Raw, recipients: list[str]) -> bool:
    """People also send mail in order to report or pass on what they received, and that is often spam."""
    message = read_message(raw)
    return (
        any(map(_REPORT_ADDRESS.match, recipients))
        or not _PASSED_ON.isdisjoint(name for name, _ in message.fields)
        or bool(_FORWARD.match(decode_words(message.field(b"subject"))))
        or any(part.content_type.startswith("message/") for part in message.leaves())
    )
