"""All that is read of a message in order to learn it, from one pass over its header."""

from collections.abc import Collection

from bayesd.mail.extract import Extract, extract_from
from bayesd.mail.identity import identity_of
from bayesd.mail.mime import read_message
from bayesd.mail.origin import NO_ENVELOPE, Envelope
from bayesd.mail.other_filters import read_as_sent
from bayesd.mail.raw import Raw


def read_mail(
    raw: Raw, authserv_ids: Collection[str] = (), envelope: Envelope = NO_ENVELOPE, *, unwrap: bool = False
) -> tuple[Extract, bytes]:
    """The extract and the identity. `unwrap` first takes off what other filters added: see `read_as_sent`."""
    message = read_as_sent(raw) if unwrap else read_message(raw)
    return extract_from(message, authserv_ids, envelope), identity_of(message)
