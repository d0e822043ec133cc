"""The addresses in a field such as From (RFC 5322, section 3.4), and the domains that they belong to."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from bayesd.mail.structured import QUOTED, without_comments

MAX_ADDRESS = 254
"""RFC 5321, section 4.5.3.1.3."""

_DOMAIN = rb"[\w\x80-\xff-]++(?:\.[\w\x80-\xff-]++)*+"
_ADDRESS = re.compile(rb'\s*+((?:%b|[^\0- "(),:;<>@\\\x7f]++)@%b)\.?\s*+' % (QUOTED, _DOMAIN))
_NEEDLESS_QUOTES = re.compile(rb'"([\w.+-]++)"(@.*)')
_MAILBOX = re.compile(rb'(?:[^",;:<]++|%b|<(?:[^">]++|%b)*+>?)++' % (QUOTED, QUOTED))
_BRACKETED = re.compile(rb'%b|<((?:[^">]++|%b)*+)' % (QUOTED, QUOTED))


def addresses_in(value: bytes) -> list[bytes]:
    """In lower case, from a field that has not been decoded. Display names and comments are passed over.

    What should be an address and is malformed gives an empty item, so that the caller knows that there was more.
    """
    plain = without_comments(value)
    if plain is None:  # clients show the last address in angle brackets
        return [b"", _address(value.rpartition(b"<")[2].partition(b">")[0])]
    found: list[bytes] = []
    for mailbox in _MAILBOX.findall(plain):
        if bracketed := [each for each in _BRACKETED.findall(mailbox) if each]:
            found += map(_address, bracketed)
        elif b"@" in mailbox:
            found.append(_address(mailbox))
    return found


def domain_of(address: bytes) -> bytes:
    return address.rpartition(b"@")[2]


def are_aligned(one: bytes, other: bytes) -> bool:
    """Whether two domains in lower case have one owner: DMARC's relaxed alignment (RFC 7489, section 3.1)."""
    return bool(one) and (one == other or registrable_domain(one) == registrable_domain(other))


@lru_cache(maxsize=4096)
def registrable_domain(host: bytes) -> bytes:
    """The part of a host name that its owner registered, by the Public Suffix List. A public suffix is its own."""
    return (_private_suffix()(host.decode(errors="replace")) or "").encode() or host


def is_public_suffix(domain: str) -> bool:
    return _private_suffix()(domain) is None


@cache
def _private_suffix() -> Callable[[str], str | None]:
    from publicsuffixlist import PublicSuffixList  # takes 50 ms, which many commands need not spend

    function: Callable[[str], str | None] = PublicSuffixList().privatesuffix
    return function


def _address(text: bytes) -> bytes:
    address = _ADDRESS.fullmatch(text)
    if not address or len(address[1]) > MAX_ADDRESS:
        return b""
    plain = _NEEDLESS_QUOTES.fullmatch(address[1])
    return (plain[1] + plain[2] if plain else address[1]).decode(errors="replace").encode().lower()
