"""What the proxy asks of the place where mail goes."""

from collections.abc import Iterator
from typing import Protocol

import msgspec

from bayesd.config import Headers
from bayesd.mail.our_headers import blocks_with_fields
from bayesd.mail.raw import Raw
from bayesd.protocols.smtp.commands import Command
from bayesd.protocols.smtp.replies import Reply


class Copy(msgspec.Struct):
    """A message, the header fields that go on top of it, and the recipients who get it in that form."""

    sender: Command
    recipients: list[Command]
    message: Raw
    fields: list[tuple[str, str]]
    settings: Headers
    is_junk: bool

    def blocks(self, *first_fields: tuple[str, str]) -> Iterator[bytes]:
        return blocks_with_fields(self.message, [*first_fields, *self.fields], self.settings)


class Delivery(Protocol):
    """One message's way out. A fault is a 4xx reply, never an exception."""

    fault: str
    """What lay behind the last such reply of our own."""

    async def ask(self, commands: list[Command]) -> list[Reply]:
        """A reply to each of these envelope commands."""

    async def send(self, copy: Copy) -> list[Reply]:
        """A reply for each recipient: 250 only if the destination has their copy."""

    def close(self) -> None:
        """Give up whatever has not been sent."""


class Destination(Protocol):
    name: str

    def begin(self, xforward: dict[bytes, bytes]) -> Delivery: ...

    def stop(self) -> None: ...
