"""Spam traps: addresses whose mail teaches spam, and goes no further."""

import logging
import time
from collections.abc import Sequence

from bayesd.errors import InputError, TemporaryError
from bayesd.mail.raw import Raw
from bayesd.service.service import Service

log = logging.getLogger(__name__)

ACCOUNT = "spam-trap"
"""All traps teach as this one user, since anybody can write to them."""
_LESSONS_AN_HOUR = 100  # in each worker; a flood must not push people's lessons out of the ledger


class Traps:
    def __init__(self, service: Service) -> None:
        self._service, config = service, service.config
        self.addresses = frozenset(() if config.headers.shadow else map(str.lower, config.traps.addresses))
        self._hour = self._lessons = 0

    def is_trap(self, address: str) -> bool:
        """Aliases are not followed: a trap that is an alias of a mailbox must not swallow that mailbox's own mail."""
        return address.lower() in self.addresses

    def among(self, addresses: Sequence[str]) -> list[str]:
        return [*filter(self.is_trap, addresses)] if self.addresses else []

    async def teach(self, message: Raw, other_recipients: Sequence[str] = ()) -> None:
        """Call this after other recipients have their verdicts, so that it does not count against their own copies.

        If the lesson cannot be stored, mail for traps alone is deferred by a TemporaryError. No other fault is raised.
        """
        if (hour := int(time.monotonic() // 3600)) != self._hour:
            self._hour, self._lessons = hour, 0
        if self._lessons >= _LESSONS_AN_HOUR:
            return
        self._lessons += 1
        owners = [*map(self._service.engine.users.recipient, other_recipients)]
        try:
            await self._service.teach("spam", ACCOUNT, "trap", message, owners=owners)
        except TemporaryError:
            if not other_recipients:
                raise
        except InputError:
            pass  # the service has logged it
        except Exception:  # it would come again with every retry
            log.exception("a trap's mail could not be learned")
