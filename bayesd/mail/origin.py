"""Where a message came from: its envelope sender, and the client that handed it to the site.

A milter is told both, and is not shown the Received field that its server adds. Later on, the client is in that field,
and in a mailbox the sender is in Return-Path. All of these must give the same reading. So the hops within the site are
left out, and of the hop into the site only the client is kept.
"""

import re

import msgspec

from bayesd.mail.addresses import MAX_ADDRESS
from bayesd.mail.mime import Part

NULL_SENDER = b"<>"

_MAX_HOP = 400
_NO_OUTSIDE_CLIENT = b" within the site alone, with no outside client"
_LMTP = b" with LMTP"  # the last hop, into the mailbox, which may come from a public address
_FROM_CLAUSE = re.compile(rb"\s*+from\s++(\S++)(.*?)(?:\sby\s|;|\Z)")
_IP = rb"(?:ipv6:)?(\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{0,4}:[\da-f]{0,4}:[\da-f:.]{1,39})"
_PEER = re.compile(rb"(?:[(@]([\w.-]++) )?(?<!helo=)(?<!helo )[\[(]%b[\])]" % _IP)
_HELO = re.compile(rb"\bhelo[= ]([^\s)]++)")
# Loopback, private, shared and link-local networks: RFC 6890
_INTERNAL = re.compile(
    rb"(?:::ffff:)?(?:127|10|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
    rb"|::1\Z|f[cd][\da-f]{2}:|fe80:|\Z"
)
_NO_NAME = re.compile(rb"unknown\Z|\[|\Z")


class Client(msgspec.Struct, frozen=True):
    address: bytes = b""
    name: bytes = b""
    """From the reverse DNS."""
    helo: bytes = b""


class Envelope(msgspec.Struct, frozen=True):
    """What a protocol says of a message, beside the message itself."""

    sender: str | None = None
    """Empty for the null sender, and None if the protocol does not say."""
    client: Client = Client()


NO_ENVELOPE = Envelope()


def envelope_sender(message: Part, envelope: Envelope) -> bytes:
    """In lower case; NULL_SENDER for a bounce's; empty if it is not known."""
    if envelope.sender is not None:
        sender = envelope.sender.encode(errors="replace") or NULL_SENDER
    else:  # Exim gives a scanner X-Envelope-From
        sender = message.field(b"return-path") or message.field(b"x-envelope-from")
    return sender and (sender[: MAX_ADDRESS + 2].strip(b"<> ").lower() or NULL_SENDER)


def outside_hops(message: Part, envelope: Envelope) -> list[bytes]:
    """The values of the Received fields from the first client with a public address downwards.

    That client is given as Postfix writes it, `from helo (name [address])`, whichever server it was that met it.
    """
    hops = [value[:_MAX_HOP] for name, value in message.fields if name == b"received" and _LMTP not in value]
    told = _normal(envelope.client)
    for index, hop in enumerate(hops):
        if client := _normal(_client_in(hop.lower())):
            if not told or client.address == told.address:
                return [_as_hop(client), *hops[index + 1 :]]
            break
    if told:
        return [_as_hop(told), *hops]
    return [_NO_OUTSIDE_CLIENT] if hops or envelope.client.address else []


def _client_in(hop: bytes) -> Client:
    """Postfix and Sendmail write `helo (name [address])`. Exim writes `name ([address] helo=helo)`, as qmail does."""
    clause = _FROM_CLAUSE.match(hop)
    peer = clause and (_PEER.search(clause[2]) or _PEER.match(clause[1]))
    if not clause or not peer:
        return Client()
    if helo := _HELO.search(clause[2]):
        return Client(peer[2], clause[1], helo[1])
    return Client(peer[2], peer[1] or clause[1], clause[1])


def _normal(client: Client) -> Client | None:
    """None unless it is outside the site."""
    address, name = client.address[:50].lower().removeprefix(b"ipv6:"), client.name[:MAX_ADDRESS].lower()
    if _INTERNAL.match(address):
        return None
    return Client(address, b"unknown" if _NO_NAME.match(name) else name.rstrip(b"."), client.helo[:MAX_ADDRESS].lower())


def _as_hop(client: Client) -> bytes:
    return b" from %b (%b [%b])" % (b"".join(client.helo.split()) or b"unknown", client.name, client.address)
