"""Who a message says that it is from, and whether the site's servers found that to be true."""

from collections.abc import Collection
from typing import NamedTuple

from bayesd.mail.addresses import addresses_in, domain_of
from bayesd.mail.authentication import Result, results_in, trusted_results, vouch_for
from bayesd.mail.mime import MAX_FIELD_BYTES, MAX_HEADER_BYTES, Part

_MAX_AUTHORS = 8
_SURELY_WHOLE = MAX_HEADER_BYTES // 2
"""A header that is longer than this, with LF line ends, may have been cut, and have another From field past the cut."""


class Sender(NamedTuple):
    authors: list[bytes]
    """The addresses in every From field. An empty item stands for what could not be read."""
    results: list[Result]
    """Those of the trusted servers. If the site names none, those of the topmost field, which prove nothing."""
    is_authenticated: bool


def read_sender(message: Part, authserv_ids: Collection[str]) -> Sender:
    """Mail clients differ in which of several From addresses they show, so only a lone one can be authenticated."""
    authors: list[bytes] = []
    for value in [value for name, value in message.fields if name == b"from"][:_MAX_AUTHORS]:
        authors += addresses_in(value[:MAX_FIELD_BYTES]) or [b""]
        if len(value) > MAX_FIELD_BYTES:
            authors.append(b"")
    del authors[_MAX_AUTHORS:]
    if not authserv_ids:
        return Sender(authors, results_in(message.field(b"authentication-results")), is_authenticated=False)
    results = trusted_results(message.fields, authserv_ids)
    is_lone = len(authors) == 1 and len(message.headers) < _SURELY_WHOLE
    return Sender(authors, results, is_lone and vouch_for(results, domain_of(authors[0])))
