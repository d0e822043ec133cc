"""What the proxy asks of the place where mail goes."""

from typing import Protocol

import msgspec

from bayesd.mail.stamp import Piece
from bayesd.protocols.smtp.commands import Command
from bayesd.protocols.smtp.replies import Reply


class Copy(msgspec.Struct):
    """A stamped message, and the recipients who get it in that form."""

    recipients: list[Command]
    pieces: list[Piece]
    may_have_dots: bool
    is_junk: bool


class Delivery(Protocol):
    """One message's way out. A fault is a 4xx reply, never an exception."""

    async def ask(self, commands: list[Command]) -> list[Reply]:
        """A reply to each of these envelope commands."""

    async def send(self, copy: Copy) -> list[Reply]:
        """A reply for each recipient: 250 only if the destination has their copy."""

    def close(self) -> None:
        """Give up whatever has not been sent."""


class Destination(Protocol):
    def begin(self, xforward: dict[bytes, bytes]) -> Delivery: ...

    def stop(self) -> None: ...
