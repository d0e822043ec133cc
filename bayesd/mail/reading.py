"""All that is read of a message in order to learn it, from one pass over its header."""

from bayesd.mail.extract import Extract, extract_from
from bayesd.mail.identity import identity_of
from bayesd.mail.mime import read_message


def read_mail(raw: bytes) -> tuple[Extract, bytes]:
    """The extract and the identity."""
    message = read_message(raw)
    return extract_from(message), identity_of(message)
