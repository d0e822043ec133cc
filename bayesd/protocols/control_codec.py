"""How `filter` and `score` ask a running daemon, which spares them loading a model. Each side sends once and closes.

This is private to one release. It is on the path of every procmail delivery, so it imports little.
"""

import msgspec

from bayesd.mail.raw import Raw
from bayesd.verdict import Score

SOCKET_NAME = "control.sock"


class Question(msgspec.Struct):
    """It is sent as `first_line`, and then the message."""

    message: Raw
    user: str | None
    is_delivery: bool
    """Mail on its way gets a receipt, a count and a line in the log."""

    @property
    def first_line(self) -> bytes:
        return msgspec.json.encode([self.user, self.is_delivery]) + b"\n"


def decode_question(first_line: bytearray, message: Raw) -> Question:
    user, is_delivery = msgspec.json.decode(first_line, type=tuple[str | None, bool])
    return Question(message, user, is_delivery)


class Answer(msgspec.Struct, array_like=True):
    score: Score
    receipt_id: str = ""
