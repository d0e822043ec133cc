"""Learns what logged-in users send as their ham. The mail has gone by then, so no fault here can touch it."""

import asyncio
import contextlib
import re

from bayesd.errors import InputError, TemporaryError
from bayesd.mail.mime import decode_words, read_message
from bayesd.mail.raw import Raw
from bayesd.protocols.milter_codec import Mail
from bayesd.service.service import Service
from bayesd.verdict import Score

_MOST_WAITING = 100  # while the disk stalls, further lessons are dropped rather than held in memory
_REPORT_ADDRESS = re.compile(r"(?:spam|ham|forget|abuse)(?:[+@]|$)", re.IGNORECASE)
_FORWARD = re.compile(r"(?:fwd?|wg|tr|rv|vs|enc|转发) ?[:：]", re.IGNORECASE)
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
                if not await self._service.reader.read(_is_passed_on, mail.message, mail.recipients):
                    await self._service.teach("ham", mail.login, "milter", mail.message)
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


def _is_passed_on(raw: Raw, recipients: list[str]) -> bool:
    """People also send mail in order to report or pass on what they received, and that is often spam."""
    message = read_message(raw)
    return (
        any(map(_REPORT_ADDRESS.match, recipients))
        or not _PASSED_ON.isdisjoint(name for name, _ in message.fields)
        or bool(_FORWARD.match(decode_words(message.field(b"subject"))))
        or any(part.content_type.startswith("message/") for part in message.leaves())
    )
