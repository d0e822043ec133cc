"""The feedback listener: mail to spam@, ham@ or forget@ teaches what it forwards, in its sender's name.

It believes the envelope sender, so only a submission service that ties the sender to a login may reach it.
"""

import logging
import socket

from bayesd.errors import InputError
from bayesd.mail.raw import Raw
from bayesd.mail.reports import Reported, unwrap
from bayesd.protocols.listener import Acceptor, Listener
from bayesd.protocols.peers import is_mail_server
from bayesd.protocols.smtp import replies
from bayesd.protocols.smtp.commands import DATA, Command
from bayesd.protocols.smtp.replies import Reply, compose
from bayesd.protocols.smtp.session import MailSession
from bayesd.service.service import Service
from bayesd.verdict import Label, Score

log = logging.getLogger(__name__)

_LABELS: dict[str, Label | None] = {"spam": "spam", "ham": "ham", "forget": None}
_MOST_DETAILS = 20

_STRANGER = compose(450, ["4.7.1 Reports are taken only from the mail servers that server.accounts lists"])
_NO_SENDER = compose(550, ["5.7.1 A report needs a sender, in whose name it is learned"])
_UNKNOWN_ADDRESS = compose(550, ["5.1.1 Reports go to spam@, ham@ or forget@, with no other recipient"])
_TWO_LABELS = compose(550, ["5.5.3 A report goes to only one of spam@, ham@ and forget@"])
_NOTHING_TO_LEARN = compose(
    550,
    [
        "5.6.0 This report holds no message to learn from.",
        '5.6.0 Send the message as an attachment: choose "Forward as attachment", or drag it into a new one.',
    ],
)


async def serve(sock: socket.socket, service: Service) -> Listener:
    return await Acceptor(service).start(sock, FeedbackSession)


class FeedbackSession(MailSession):
    _mailbox: str | None = None

    def reset(self) -> None:
        super().reset()
        self._mailbox = None

    async def judge(self, commands: list[Command]) -> list[Reply]:
        has_sender = any(command.verb == "MAIL" for command in commands)
        if has_sender and not await is_mail_server(self.transport, self.service.config.server):
            self.service.refuse_report(replies.text(_STRANGER))
            return [_STRANGER] * len(commands)
        return [self._judge(command) for command in commands]

    async def take(self, sender: Command, message: Raw) -> list[Reply]:
        async with self.service.reader.alone_if_large(message):  # its attached messages are copied
            reply = await self._learn_from(sender, message)
        if not replies.is_positive(reply):
            log.warning("a report is refused: from=%.320r result=%.300r", sender.address, replies.text(reply))
            self.service.refuse_report(replies.text(reply))
        return [reply]

    async def _learn_from(self, sender: Command, message: Raw) -> Reply:
        """A fault midway defers the whole report. That is safe, since a repeated lesson changes nothing."""
        try:
            reported = await self.service.reader.read(unwrap, message)
        except InputError as error:
            return compose(550, [f"5.6.0 {error}"])
        if not reported:
            return _NOTHING_TO_LEARN
        outcomes = [await self._teach(sender.address, each) for each in reported]
        taught = sum(done for done, _ in outcomes)
        lines = [text for _, text in outcomes[:_MOST_DETAILS]]
        if len(outcomes) > 1:
            refused = [f"message {number}: {text}" for number, (done, text) in enumerate(outcomes, 1) if not done]
            lines = [*(refused[:_MOST_DETAILS] or lines), f"{taught} of {len(outcomes)} messages taken"]
        # A mail server shows the text of a reply to the sender only if it is a refusal.
        code, status = (250, "2.0.0") if taught == len(outcomes) else (550, "5.6.0")
        return compose(code, [f"{status} {line}" for line in lines])

    def _judge(self, command: Command) -> Reply:
        if command is DATA:
            return replies.START_DATA
        if command.verb == "MAIL":
            return replies.OK if command.address.strip('"') else _NO_SENDER
        mailbox = command.address.rsplit("@", 1)[0].strip('"').lower()
        if mailbox not in _LABELS:
            return _UNKNOWN_ADDRESS
        self._mailbox = self._mailbox or mailbox
        return replies.OK if mailbox == self._mailbox else _TWO_LABELS

    async def _teach(self, user: str, reported: Reported) -> tuple[bool, str]:
        """Whether the lesson was taken, and a line that tells its sender."""
        label = _LABELS[self._mailbox or ""]
        if label and reported.claim not in (None, label):
            return False, f"the report calls the message {reported.claim}, but was sent to {label}@"
        try:
            taught = await self.service.teach(label, user, "mail", reported.message, reported.receipt_id)
        except InputError as error:
            return False, str(error)
        outcome = f"{label}: {taught.outcome}" if label else taught.outcome
        return True, f"{outcome}; before: {_describe(taught.before)}; after: {_describe(taught.after)}"


def _describe(score: Score) -> str:
    return f"{score.verdict} {score.probability:.4f}"
