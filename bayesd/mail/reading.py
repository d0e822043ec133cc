"""All that is read of a message in order to learn it, from one pass over its header."""

from bayesd.mail.extract import Extract, extract
from bayesd.mail.identity import identity


def read_mail(raw: bytes) -> tuple[Extract, bytes]:
    """The extract and the identity."""
    return extract(raw), identity(raw)
