"""Learns what logged-in users send as their ham. The mail has gone by then, so no fault here can touch it."""

import asyncio
import contextlib
import re

from bayesd.errors import InputError, TemporaryError
from bayesd.protocols.milter_codec import Mail
from bayesd.service.service import Service
from bayesd.verdict import Score

_MOST_WAITING = 100  # while the disk stalls, further lessons are dropped rather than held in memory
_REPORT_ADDRESS = re.compile(r"(?:spam|ham|forget|abuse)(?:[+@]|$)", re.IGNORECASE)
_ATTACHED_MESSAGE = re.compile(rb"message/(?:rfc822|global)")
_PASSED_ON = {"x-bayesd", "resent-from"}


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
            and _is_own_words(mail)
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
                await self._service.teach("ham", mail.login, "milter", mail.message)
        finally:
            self._service.capacity.release(len(mail.message))


def _is_own_words(mail: Mail) -> bool:
    """People also send mail in order to report or pass on what they received, and that is often spam."""
    return not (
        any(map(_REPORT_ADDRESS.match, mail.recipients))
        or _PASSED_ON.intersection(mail.header_names)
        or _ATTACHED_MESSAGE.search(mail.message)
    )
