"""All that is read of a message in order to learn it, from one pass over its header."""

from collections.abc import Collection

from bayesd.mail.extract import Extract, extract_from
from bayesd.mail.identity import identity_of
from bayesd.mail.mime import read_message
from bayesd.mail.origin import NO_ENVELOPE, Envelope


def read_mail(
    raw: bytes, authserv_ids: Collection[str] = (), envelope: Envelope = NO_ENVELOPE
) -> tuple[Extract, bytes]:
    """The extract and the identity."""
    message = read_message(raw)
    return extract_from(message, authserv_ids, envelope), identity_of(message)
