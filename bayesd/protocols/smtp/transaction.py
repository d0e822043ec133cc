"""The state of one mail transaction (RFC 5321, 3.3), without I/O.

    no sender --MAIL--> sender --RCPT--> sender and recipients --DATA--> `data_is_due`

Only a positive reply moves it on. Until then a command is in `pending`, where any RCPT or DATA that has already
arrived joins it, so that they reach the next hop in one write. A client gets the same replies however its commands
are grouped. RSET, a greeting, a refused MAIL and the end of the message each begin a new Transaction.
"""

import msgspec

from bayesd.protocols.smtp import replies
from bayesd.protocols.smtp.commands import DATA, Command
from bayesd.protocols.smtp.replies import Reply


class Transaction(msgspec.Struct):
    xforward: dict[bytes, bytes] = {}
    """What Postfix has said of its own client, before MAIL."""
    pending: list[Command] = []
    sender: Command | None = None
    recipients: list[Command] = []
    data_is_due: bool = False
    was_deferred: bool = False
    """Whether a command got a 4xx. What depended on it must then not look refused for good."""
    size: int = 0
    """The memory that the commands take up."""

    def add(self, command: Command) -> None:
        self.pending.append(command)
        self.size += command.size

    def record(self, command: Command, reply: Reply) -> Reply:
        """Follow the reply that was proposed for a pending command, and return the one that the client is to get."""
        if command.verb != "MAIL" and not (self.recipients if command is DATA else self.sender):
            reply = self.out_of_order()
        if not replies.is_positive(reply):
            self.was_deferred |= replies.is_temporary(reply)
            self.size -= command.size
        elif command.verb == "MAIL":
            self.sender = command
        elif command.verb == "RCPT":
            self.recipients.append(command)
        else:
            self.data_is_due = True
        return reply

    def out_of_order(self) -> Reply:
        if self.was_deferred:
            return replies.STILL_DEFERRED
        return replies.NEED_RECIPIENT if self.sender else replies.NEED_MAIL
