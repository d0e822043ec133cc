"""One SMTP reply for recipients whose results differ, as they can when the next hop speaks LMTP.

250 would lose mail and 5xx would bounce mail that was delivered, so the reply is 451, and the client's retry is
steered. Recipients who fared worse are put off once with 452, which parts them from the others. Those who have the
message get no second copy, whoever is beside them, and the rest come back to get their own result.

This memory is one worker's. A retry that misses it gives a duplicate, never a loss or a false bounce.
"""

from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from bayesd.mail.raw import Raw, blocks
from bayesd.protocols.smtp.commands import Command
from bayesd.protocols.smtp.replies import NOT_FOR_ALL, Reply

_MOST_REMEMBERED = 10_000
_BEST_FIRST = b"254"


@dataclass
class Attempt:
    sender: Command
    recipients: list[Command]
    message: Raw

    @cached_property
    def keys(self) -> list[tuple[bytes, bytes]]:
        """One for each recipient. Most mail never needs them."""
        digest = sha256()
        for block in blocks(self.message):
            digest.update(block)
        return [(_pair(self.sender, recipient), digest.digest()) for recipient in self.recipients]


class PartialResults:
    def __init__(self) -> None:
        self._to_put_off: OrderedDict[object, None] = OrderedDict()
        self._delivered: OrderedDict[object, None] = OrderedDict()

    def merge(self, attempt: Attempt, results: list[Reply]) -> Reply:
        kinds = {result[0] for result in results}
        if len(kinds) == 1:
            for key in attempt.keys if self._delivered else ():
                self._delivered.pop(key, None)
            return results[0]
        best = min(kinds, key=_BEST_FIRST.index)
        for key, result in zip(attempt.keys, results, strict=True):
            if result[0] != best:
                _remember(self._to_put_off, key[0])
            elif result.startswith(b"2"):
                _remember(self._delivered, key)
        return NOT_FOR_ALL

    def puts_off(self, sender: Command, recipient: Command) -> bool:
        """True once for a recipient who fared worse than the others."""
        if not self._to_put_off or (key := _pair(sender, recipient)) not in self._to_put_off:
            return False
        del self._to_put_off[key]
        return True

    def who_has(self, attempt: Attempt) -> set[int]:
        """The places of the recipients whom this message reached in an attempt that was deferred."""
        keys = attempt.keys if self._delivered else []
        return {place for place, key in enumerate(keys) if key in self._delivered}


def _pair(sender: Command, recipient: Command) -> bytes:
    """A digest, so that long addresses take no more memory than short ones."""
    return sha256(sender.path + b"\n" + recipient.path).digest()


def _remember(memory: OrderedDict[object, None], key: object) -> None:
    memory[key] = None
    if len(memory) > _MOST_REMEMBERED:
        memory.popitem(last=False)
