"""How `filter` and `score` ask a running daemon, which spares them loading a model. Each side sends once and closes.

This is private to one release. It is on the path of every procmail delivery, so it imports little.
"""

import msgspec

from bayesd.verdict import Score

SOCKET_NAME = "control.sock"


class Question(msgspec.Struct, array_like=True):
    message: bytes
    user: str | None
    is_delivery: bool
    """Mail on its way gets a receipt, a count and a line in the log."""


class Answer(msgspec.Struct, array_like=True):
    score: Score
    receipt_id: str = ""
