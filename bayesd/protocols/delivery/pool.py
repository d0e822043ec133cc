"""Opens connections to the next hop, and keeps them for a moment between messages."""

import asyncio
import math
import os
import ssl
from time import monotonic
from typing import cast

from bayesd.address import NextHop
from bayesd.config import Config
from bayesd.errors import ConfigError
from bayesd.protocols.deadlines import Watched
from bayesd.protocols.delivery.connection import HopConnection
from bayesd.protocols.tls import client_context

_KEEP_SECONDS = 2.0  # an idle connection holds one of Postfix's processes; its own connection cache waits as long


class HopError(Exception):
    """The next hop could not be reached, or did not greet us."""


class Pool:
    def __init__(self, hop: NextHop, config: Config) -> None:
        self.hop = hop
        self._hostname = config.hostname.encode()
        self._timeout = config.proxy.relay_timeout
        self._tls_context = _client_context(config.proxy.relay_ca_file) if config.proxy.relay_starttls else None
        self._connections = Watched[HopConnection]()
        self._idle: dict[HopConnection, None] = {}

    def reuse(self) -> HopConnection | None:
        """The connection that was used last, so that spare ones expire."""
        while self._idle:
            connection, _ = self._idle.popitem()
            if not connection.fault:
                connection.deadline = math.inf
                return connection
        return None

    def keep(self, connection: HopConnection) -> None:
        connection.deadline = monotonic() + _KEEP_SECONDS
        self._idle[connection] = None

    async def connect(self) -> HopConnection:
        connection, loop, address = (
            HopConnection(self._timeout, self._forget),
            asyncio.get_running_loop(),
            self.hop.address,
        )
        try:
            async with asyncio.timeout(self._timeout):
                if isinstance(address, str):
                    await loop.create_unix_connection(lambda: connection, address)
                else:
                    await loop.create_connection(lambda: connection, *address)
        except OSError as error:
            raise HopError(f"cannot be reached: {_cause(error)}") from None
        self._connections.add(connection)
        try:
            _expect(connection, await connection.replies(), b"220")
            await self._hello(connection)
            if self._tls_context:
                await self._start_tls(connection, self._tls_context)
                await self._hello(connection)
        except BaseException:
            connection.fail("did not greet us")
            self._forget(connection)
            raise
        return connection

    def stop(self) -> None:
        while connection := self.reuse():
            connection.quit()

    async def _hello(self, connection: HopConnection) -> None:
        lmtp = self.hop.protocol == "lmtp"
        replies = await connection.exchange([b"%b %b\r\n" % (b"LHLO" if lmtp else b"EHLO", self._hostname)])
        if not lmtp and replies and replies[0].startswith(b"5"):  # RFC 5321, 3.2
            replies = await connection.exchange([b"HELO %b\r\n" % self._hostname])
        lines = [line[4:].upper().split() for line in _expect(connection, replies, b"250").splitlines()[1:]]
        connection.extensions = {words[0]: words[1:] for words in lines if words}

    async def _start_tls(self, connection: HopConnection, context: ssl.SSLContext) -> None:
        """There is no falling back to plain text."""
        if b"STARTTLS" not in connection.extensions:
            raise HopError("does not offer STARTTLS")
        _expect(connection, await connection.exchange([b"STARTTLS\r\n"]), b"220")
        name = "localhost" if isinstance(self.hop.address, str) else self.hop.address[0]
        try:
            secure = await asyncio.get_running_loop().start_tls(
                connection.transport, connection, context, server_hostname=name, ssl_handshake_timeout=self._timeout
            )
        except OSError as error:
            raise HopError(f"failed the TLS handshake: {error!r}") from None
        connection.transport = cast(asyncio.Transport, secure)

    def _forget(self, connection: HopConnection) -> None:
        self._connections.discard(connection)
        self._idle.pop(connection, None)


def _cause(error: OSError) -> str:
    """asyncio words a refusal as "Connect call failed", and a timeout not at all."""
    if isinstance(error, TimeoutError):
        return "the connection timed out"
    return os.strerror(error.errno) if isinstance(error, ConnectionError) and error.errno else str(error)


def _expect(connection: HopConnection, replies: list[bytes], code: bytes) -> bytes:
    if connection.fault:
        raise HopError(connection.fault)
    if not replies[0].startswith(code):
        raise HopError(f"turned us away: {replies[0][:200]!r}")
    return replies[0]


def _client_context(ca_file: str) -> ssl.SSLContext:
    try:
        return client_context(ca_file)
    except OSError as error:
        raise ConfigError(f"proxy.relay_ca_file: cannot use {ca_file}: {error.strerror}") from None
