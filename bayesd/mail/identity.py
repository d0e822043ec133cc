"""What makes two copies the same message, wherever they were saved and whatever was added on the way.

The Message-ID alone will not do, since the sender chooses it. This is a stored format.
"""

import hashlib

from bayesd.mail.mime import Part
from bayesd.mail.strings import contains

IDENTITY_SIZE = 16

_FIELDS = (b"from", b"to", b"subject", b"date", b"message-id")
_EDGE = 32 * 1024  # so much of each end of a body counts, so that a large attachment costs nothing


def identity_of(message: Part) -> bytes:
    fields = b"\n".join(map(message.field, _FIELDS)).translate(None, b" \t")
    # Line ends change in transit, and an mbox quotes `From ` lines and adds a blank line.
    body = message.edges(2 * _EDGE).translate(None, b"\r\n").rstrip()
    pieces = body.split(b">From ") if contains(body, b">From ") else [body]
    body = b"From ".join([piece.rstrip(b">") for piece in pieces])
    if len(body) > 2 * _EDGE:
        body = body[:_EDGE] + body[-_EDGE:]
    return hashlib.sha256(fields + b"\n" + body).digest()[:IDENTITY_SIZE]
