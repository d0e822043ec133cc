"""Opens links to the next hop, and keeps them for a moment between messages."""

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
from bayesd.protocols.delivery.link import Link
from bayesd.protocols.tls import client_context

_KEEP_SECONDS = 2.0  # an idle link holds one of Postfix's processes; its own connection cache waits as long


class LinkError(Exception):
    """The next hop could not be reached, or did not greet us."""


class Pool:
    def __init__(self, hop: NextHop, config: Config) -> None:
        self.hop = hop
        self._hostname = config.hostname.encode()
        self._timeout = config.proxy.relay_timeout
        self._tls_context = _client_context(config.proxy.relay_ca_file) if config.proxy.relay_starttls else None
        self._links = Watched[Link]()
        self._idle: dict[Link, None] = {}

    def reuse(self) -> Link | None:
        """The link that was used last, so that spare ones expire."""
        while self._idle:
            link, _ = self._idle.popitem()
            if not link.fault:
                link.deadline = math.inf
                return link
        return None

    def keep(self, link: Link) -> None:
        link.deadline = monotonic() + _KEEP_SECONDS
        self._idle[link] = None

    async def connect(self) -> Link:
        link, loop, address = Link(self._timeout, self._forget), asyncio.get_running_loop(), self.hop.address
        try:
            async with asyncio.timeout(self._timeout):
                if isinstance(address, str):
                    await loop.create_unix_connection(lambda: link, address)
                else:
                    await loop.create_connection(lambda: link, *address)
        except OSError as error:
            raise LinkError(f"cannot be reached: {_cause(error)}") from None
        self._links.add(link)
        try:
            _expect(link, await link.replies(), b"220")
            await self._hello(link)
            if self._tls_context:
                await self._start_tls(link, self._tls_context)
                await self._hello(link)
        except BaseException:
            link.fail("did not greet us")
            self._forget(link)
            raise
        return link

    def stop(self) -> None:
        while link := self.reuse():
            link.quit()

    async def _hello(self, link: Link) -> None:
        lmtp = self.hop.protocol == "lmtp"
        replies = await link.exchange([b"%b %b\r\n" % (b"LHLO" if lmtp else b"EHLO", self._hostname)])
        if not lmtp and replies and replies[0].startswith(b"5"):  # RFC 5321, 3.2
            replies = await link.exchange([b"HELO %b\r\n" % self._hostname])
        lines = [line[4:].upper().split() for line in _expect(link, replies, b"250").splitlines()[1:]]
        link.extensions = {words[0]: words[1:] for words in lines if words}

    async def _start_tls(self, link: Link, context: ssl.SSLContext) -> None:
        """There is no falling back to plain text."""
        if b"STARTTLS" not in link.extensions:
            raise LinkError("does not offer STARTTLS")
        _expect(link, await link.exchange([b"STARTTLS\r\n"]), b"220")
        name = "localhost" if isinstance(self.hop.address, str) else self.hop.address[0]
        try:
            secure = await asyncio.get_running_loop().start_tls(
                link.transport, link, context, server_hostname=name, ssl_handshake_timeout=self._timeout
            )
        except OSError as error:
            raise LinkError(f"failed the TLS handshake: {error!r}") from None
        link.transport = cast(asyncio.Transport, secure)

    def _forget(self, link: Link) -> None:
        self._links.discard(link)
        self._idle.pop(link, None)


def _cause(error: OSError) -> str:
    """asyncio words a refusal as "Connect call failed", and a timeout not at all."""
    if isinstance(error, TimeoutError):
        return "the connection timed out"
    return os.strerror(error.errno) if isinstance(error, ConnectionError) and error.errno else str(error)


def _expect(link: Link, replies: list[bytes], code: bytes) -> bytes:
    if link.fault:
        raise LinkError(link.fault)
    if not replies[0].startswith(code):
        raise LinkError(f"turned us away: {replies[0][:200]!r}")
    return replies[0]


def _client_context(ca_file: str) -> ssl.SSLContext:
    try:
        return client_context(ca_file)
    except OSError as error:
        raise ConfigError(f"proxy.relay_ca_file: cannot use {ca_file}: {error.strerror}") from None
