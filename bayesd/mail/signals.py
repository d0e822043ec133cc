"""What is known of a message beyond what it shows: how it was sent, and what it does to hide from a filter."""

from bayesd.mail.addresses import domain_of
from bayesd.mail.body import Body
from bayesd.mail.content import MAX_IMAGES
from bayesd.mail.links import hosts_of
from bayesd.mail.origin import NULL_SENDER
from bayesd.mail.sender import Sender

MAX_SIGNALS = 600
_PREVIEW_CHARACTERS = 250
"""Wanted newsletters hide about this much, for the inbox to show beside the subject."""


def signals_of(sender: Sender, envelope_sender: bytes, body: Body) -> bytes:
    """One a line, and always at least one. Hyphens join what the model is to take as one word."""
    hidden = b"none" if not body.hidden else b"a-line" if body.hidden <= _PREVIEW_CHARACTERS else b"much"
    lines = [b"hidden-text-" + hidden, *[b"disguise-" + name.encode() for name in sorted(body.disguises)]]
    if sender.is_authenticated:
        lines.append(b"authenticated")
    if envelope_sender:
        lines.append(b"envelope " + (b"null" if envelope_sender == NULL_SENDER else domain_of(envelope_sender)))
    lines += [(b"%b-%b %b" % result).rstrip() for result in sender.results]
    lines += [b"image " + host for host in hosts_of(body.images[:MAX_IMAGES])]
    return b"\n".join(lines)[:MAX_SIGNALS]
