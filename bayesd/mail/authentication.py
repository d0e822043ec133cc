"""What the site's own servers found out about a sender, from their Authentication-Results fields (RFC 8601).

A sender can write such fields too, even with our server's name. Ours are above theirs, so only the topmost field with a
trusted authserv-id is believed. OpenDKIM, OpenDMARC and SPF checkers each write a field for one method, so fields of
that kind are read on downwards: until a Received field, a method that has been given already, or a DMARC result, which
is worked out from the others and so is written above them.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from bayesd.mail.addresses import MAX_ADDRESS, are_aligned, domain_of
from bayesd.mail.mime import MAX_FIELD_BYTES
from bayesd.mail.structured import QUOTED, without_comments

_MAX_RESULTS = 12
_AUTHSERV_ID = re.compile(rb'\s*+(?:\([^()\\]*+\)\s*+)?"?([^\s;()"]*+)')
_STATEMENT = re.compile(rb'(?:[^";]++|%b)++' % QUOTED)
_RESULT = re.compile(rb"\s*+([a-z0-9-]{1,20})\s*+(?:/\s*+\d++\s*+)?=\s*+([a-z]{1,20})(?!\S)")
_PROPERTY = re.compile(rb'\s++([^\s"=]++)\s*+=\s*+((?:[^\s"]++|%b)++)|%b|\s++' % (QUOTED, QUOTED))
_SUBJECTS = {b"dmarc": (b"header.from",), b"dkim": (b"header.d", b"header.i"), b"spf": (b"smtp.mailfrom",)}
"""For each method that can vouch for a domain, the properties that name it, the best first."""


class Result(NamedTuple):
    method: bytes
    result: bytes
    domain: bytes
    """Whom it is about, if the method is DMARC, DKIM or SPF."""


def trusted_results(fields: list[tuple[bytes, bytes]], authserv_ids: Collection[str]) -> list[Result]:
    """From a message's header fields. The results are in lower case."""
    trusted = {each.lower().encode() for each in authserv_ids}
    results: list[Result] = []
    for name, value in fields:
        if (name == b"received" and results) or len(results) >= _MAX_RESULTS:
            break
        if name == b"authentication-results" and _authserv_id(value) in trusted:
            more = results_in(value)
            methods = {each.method for each in more}
            if results and methods & {b"dmarc", *(each.method for each in results)}:
                break
            if len(methods) != 1:
                return results or more
            results += more
    return results


def results_in(value: bytes) -> list[Result]:
    """What one field says, whoever wrote it. A malformed one says nothing."""
    plain = without_comments(value.lower()) if len(value) <= MAX_FIELD_BYTES else None
    results = []
    for statement in _STATEMENT.findall(plain or b""):
        if said := _RESULT.match(statement):
            properties = dict(reversed(_PROPERTY.findall(statement, said.end())))
            subject = next(filter(None, map(properties.get, _SUBJECTS.get(said[1], ()))), b"")
            domain = domain_of(subject).strip(b'"<>').removesuffix(b".")
            results.append(Result(said[1], said[2], domain if len(domain) <= MAX_ADDRESS else b""))
    return results[:_MAX_RESULTS]


def vouch_for(results: list[Result], domain: bytes) -> bool:
    """Whether DMARC, or aligned DKIM or SPF, passed. DMARC's failure is final: the owner may ask for an exact match."""
    if any(method == b"dmarc" and result == b"fail" for method, result, _ in results):
        return False
    return any(result == b"pass" and are_aligned(about, domain) for _, result, about in results)


def _authserv_id(value: bytes) -> bytes:
    found = _AUTHSERV_ID.match(value)
    return found[1].lower() if found else b""
