"""Tells the daemon's health how each attempt to deliver went, in the next hop's own words."""

import re
from collections.abc import Sequence
from time import time_ns
from zlib import crc32

from bayesd import metrics
from bayesd.protocols.delivery.destination import Delivery
from bayesd.protocols.smtp.commands import Command
from bayesd.protocols.smtp.replies import NEXT_HOP_FAULT, OUR_FAULT, Reply, is_positive, is_temporary, text
from bayesd.service.journal import Journal
from bayesd.store.outcomes import quoted

# RFC 3463: addresses, a mailbox's state, a message's size, too many recipients, and content.
# Dovecot answers X.2.0 to its own internal errors, so that one is left out.
_ABOUT_ONE = re.compile(rb"\d{3}[ -][45]\.(?:1\.\d+|2\.[1-9]|3\.4|5\.3|6\.\d+)\b")
_HAS_STATUS = re.compile(rb"\d{3}[ -][45]\.\d+\.\d+")
_MAILBOX_CODES = (b"550", b"551", b"552", b"553")


class Watch:
    def __init__(self, destination_name: str, journal: Journal) -> None:
        self._name, self._journal = destination_name, journal

    def asked(self, delivery: Delivery, commands: Sequence[Command], answers: Sequence[Reply]) -> None:
        """Only the first refusal counts, since the others may follow from it."""
        for command, answer in zip(commands, answers, strict=True):
            if not is_positive(answer):
                return self._failed(delivery, command.verb, command, answer)
        return None

    def sent(self, delivery: Delivery, recipients: Sequence[Command], results: Sequence[Reply]) -> None:
        if is_positive(min(results)):
            self._journal.succeeded("delivery")
        else:
            self._failed(delivery, None, recipients[0], results[0])

    def _failed(self, delivery: Delivery, verb: str | None, about: Command, reply: Reply) -> None:
        if reply in (NEXT_HOP_FAULT, OUR_FAULT) and delivery.fault:
            words = f"{self._name} {quoted(delivery.fault).strip('`')}"
        else:
            words = f"{self._name} answered {verb or 'the message'} with {quoted(text(reply))}"
        if _may_concern_one(verb, reply):
            # Only what is deferred comes again.
            self._journal.failed("delivery", words, case=str(crc32(about.path) if is_temporary(reply) else time_ns()))
        else:
            metrics.NEXT_HOP_FAULTS.inc()
            self._journal.failed("delivery", words)


def _may_concern_one(verb: str | None, reply: Reply) -> bool:
    """Whether a refusal may be about one message or mailbox, not about the next hop.

    `verb` is the command that was answered, or None for the end of the message.
    """
    if verb == "MAIL" and is_temporary(reply):
        return False
    if _ABOUT_ONE.match(reply):
        return True
    # After the message, 550 5.7.1 is a content check's. Before it, it is "relaying denied".
    return reply.startswith(_MAILBOX_CODES) and (verb is None or not _HAS_STATUS.match(reply))
