"""Learns from what logged-in users send: whom they write to, that what they answer is ham, and by a setting that their
own mail is too.

The mail has gone by then, so no fault here can touch it.
"""

import asyncio
import contextlib
import re

from bayesd.errors import InputError, TemporaryError
from bayesd.mail.mime import Part, decode_words, read_message
from bayesd.mail.multipart import leaves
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
        if mail.login and len(self._lessons) < _MOST_WAITING and self._service.capacity.reserve(len(mail.message)):
            lesson = asyncio.create_task(self._teach(mail, score))
            self._lessons.add(lesson)
            lesson.add_done_callback(self._lessons.remove)

    async def drain(self) -> None:
        await asyncio.gather(*self._lessons, return_exceptions=True)

    async def _note_recipients(self, mail: Mail) -> None:
        if (message_id := await self._service.reader.read(_own_id, mail.message)) is None:
            return
        engine = self._service.engine
        user, sender = engine.users.name(mail.login), engine.users.recipient(mail.sender)
        # A login without a domain gets mail under its sender's address. No other sender counts: a user may forge one.
        users = {user, sender} if sender.partition("@")[0] == user else {user}
        await self._service.write(lambda: engine.correspondents.note(users, mail.recipients, message_id))

    async def _teach(self, mail: Mail, score: Score) -> None:
        """Spam from a login is more likely a stolen account than a wrong verdict, so it teaches nothing."""
        try:
            with contextlib.suppress(InputError, TemporaryError):  # the service has logged and counted it
                await self._note_recipients(mail)
                if score.verdict == "spam" or await self._service.reader.read(
                    _is_passed_on, mail.message, mail.recipients
                ):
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


def _own_id(raw: Raw) -> bytes | None:
    """The Message-ID field of a message that a person wrote."""
    message = read_message(raw)
    return None if _is_automatic(message) else message.field(b"message-id")


def _answered_id(raw: Raw) -> bytes | None:
    """The Message-ID that a person's reply names."""
    message = read_message(raw)
    found = _MESSAGE_ID.search(message.field(b"in-reply-to"))
    return found[0] if found and not _is_automatic(message) else None


def _is_automatic(message: Part) -> bool:
    """An absence notice or a read receipt answers anything, spam too."""
    return (
        message.field(b"auto-submitted").strip().lower() not in (b"", b"no")
        or message.field(b"precedence").strip().lower() in (b"auto_reply", b"bulk", b"junk")
        or message.content_type == "multipart/report"
    )


def _is_passed_on(raw: Raw, recipients: list[str]) -> bool:
    """People also send mail in order to report or pass on what they received, and that is often spam."""
    message = read_message(raw)
    return (
        any(map(_REPORT_ADDRESS.match, recipients))
        or not _PASSED_ON.isdisjoint(name for name, _ in message.fields)
        or bool(_FORWARD.match(decode_words(message.field(b"subject"))))
        or any(part.content_type.startswith("message/") for part in leaves(message))
    )
