"""The extract: a bounded, faithful reading of a message, and all of it that the ledger keeps."""

from collections.abc import Collection, Iterable, Sequence
from itertools import repeat

import msgspec

from bayesd.mail.body import DELIVERY_STATUS_TYPES, Body, read_body
from bayesd.mail.fields import chosen_fields
from bayesd.mail.links import link_targets
from bayesd.mail.mime import Part, decode_words, read_message
from bayesd.mail.origin import NO_ENVELOPE, Envelope, envelope_sender, outside_hops
from bayesd.mail.raw import Raw
from bayesd.mail.sender import Sender, read_sender
from bayesd.mail.signals import signals_of
from bayesd.mail.subject_tags import untagged
from bayesd.mail.text import as_read

MAX_LINE = 300


class Extract(msgspec.Struct, array_like=True):
    """A stored format: fields may be added at the end, with defaults. The bytes are UTF-8, in their own case."""

    subject: bytes = b""
    sender: bytes = b""
    """The decoded From field."""
    text: bytes = b""
    """What a reader sees. Plain text keeps its line breaks."""
    headers: bytes = b""
    """The chosen header fields, one `name: value` a line."""
    links: bytes = b""
    """Where the first links lead, one a line, without the scheme."""
    markup: bytes = b""
    """The parts' types and file names, one a line. In older lessons the first HTML tags follow."""
    size: int = 0
    """How many characters of text and HTML were read."""
    link_count: int = 0
    """Within the text that was read."""
    recipient_count: int = 0
    authors: bytes = b""
    """Every address in every From field, in lower case, one a line. An empty line stands for a malformed one."""
    authenticated: int = 0
    """1 if a trusted server found that `address` is not forged."""
    envelope_sender: bytes = b""
    """In lower case; `<>` for the null sender; empty if it is not known."""
    bounce: bool | None = None
    """Whether it has the structure of a bounce. None in a lesson that was stored without this field."""
    signals: bytes = b""
    """Authentication results, tricks and the like, one a line. Empty only in a lesson stored without this field."""

    @property
    def address(self) -> str:
        """The From address, in lower case. It is empty unless the message has exactly one."""
        return "" if b"\n" in self.authors else self.authors.decode()

    @property
    def is_bounce(self) -> bool:
        if self.bounce is not None:
            return self.bounce
        parts = self.markup.partition(b"\n<")[0].decode().split("\n")  # the types, which come before any tag
        return any(part.partition(" ")[0] in DELIVERY_STATUS_TYPES for part in parts)


def extract(raw: Raw, authserv_ids: Collection[str] = ()) -> Extract:
    """Read any bytes as a message. `authserv_ids` is the setting of that name."""
    return extract_from(read_message(raw), authserv_ids)


def extract_all(raws: Iterable[Raw], authserv_ids: Collection[str] = ()) -> list[Extract]:
    return extracts_from(list(map(read_message, raws)), authserv_ids)


def extract_from(message: Part, authserv_ids: Collection[str] = (), envelope: Envelope = NO_ENVELOPE) -> Extract:
    return extracts_from([message], authserv_ids, envelope)[0]


def extracts_from(
    messages: Sequence[Part], authserv_ids: Collection[str] = (), envelope: Envelope = NO_ENVELOPE
) -> list[Extract]:
    """Each step is done for all the messages before the next, so that its code stays in the processor's caches."""
    senders = [read_sender(message, authserv_ids) for message in messages]
    bodies = list(map(read_body, messages))
    return list(map(_assemble, messages, senders, bodies, repeat(envelope)))


def _assemble(message: Part, sender: Sender, body: Body, envelope: Envelope) -> Extract:
    subject, name = _line(message.field(b"subject"), body), _line(message.field(b"from"), body)
    return_path = _valid(envelope_sender(message, envelope))
    return Extract(
        subject=untagged(subject),
        sender=name,
        text=body.text,
        headers=_valid(chosen_fields(message.fields, outside_hops(message, envelope))),
        links=_valid(link_targets(body.targets)),
        markup=body.parts,
        size=body.size,
        link_count=body.link_count,
        bounce=body.is_bounce,
        recipient_count=message.field(b"to").count(b"@") + message.field(b"cc").count(b"@"),
        authors=b"\n".join(sender.authors),
        authenticated=int(sender.is_authenticated),
        envelope_sender=return_path,
        signals=_valid(signals_of(sender, return_path, body)),
    )


def _line(value: bytes, body: Body) -> bytes:
    return as_read(decode_words(value, body.charset), MAX_LINE, body.disguises)


def _valid(text: bytes) -> bytes:
    return text if text.isascii() else text.decode(errors="ignore").encode()
