"""Signs that an organisation sends a message openly, under its own name.

A newsletter or a parcel notice reads much like the phishing that imitates it. But its display name, address, text and
links agree, and phishing's seldom do. See `doubt.py` for what that earns it.
"""

import re
from zlib import crc32

from bayesd.mail.extract import Extract
from bayesd.mail.strings import LOWER_CASE, contains
from bayesd.model.facts import domain_in, field_value, link_hosts, name_words, split_mailbox

MOST_SIGNS = 4
"""More than these earn nothing more."""

_SEVERAL_LINKS = 3
_SHORT = 3
"""A word of this length turns up in other words by chance."""
_WORD = re.compile(rb"[a-z]+")
_NOT_ALPHANUMERIC = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())


def good_signs(extract: Extract) -> tuple[int, int]:
    """A digest of the sender's domain, and how many signs there are. Both are 0 if none can count."""
    name, local, host = split_mailbox(extract.sender.lower())
    is_odd = b"@" in name or b"\n" in extract.authors or b"." not in host.strip(b".")
    if is_odd or not extract.links or _is_conversation(extract.headers) or _is_forged(extract.signals):
        return 0, 0
    domain, words, hosts = domain_in(host), name_words(name), link_hosts(extract.links)
    label = domain.partition(b".")[0].replace(b"-", b"")
    signs = (
        any(word in label for word in words) or _is_acronym(label, name),
        any(word in local for word in words),
        any(word in hosts for word in words if len(word) > _SHORT),
        b".%b\n" % domain in hosts,
        _is_named(label, domain, extract.subject + extract.text),
        len(set(extract.links.split())) >= _SEVERAL_LINKS,
        contains(extract.headers, b"list-unsubscribe:"),
    )
    return crc32(domain) >> 1, min(sum(signs), MOST_SIGNS)


def _is_conversation(headers: bytes) -> bool:
    """A reply, or a post to a mailing list, whose server adds links and fields to spam as well."""
    return contains(headers, b"in-reply-to:") or b"mailto:" in field_value(headers, b"list-post:")


def _is_forged(signals: bytes) -> bool:
    """Results from any server will do, since a sender gains nothing by forging a failure. Forwarding breaks SPF."""
    fails_spf = b"\nspf-fail" in signals or b"\nspf-softfail" in signals
    return b"\ndmarc-fail" in signals or (fails_spf and b"\ndkim-pass" not in signals)


def _is_acronym(label: bytes, name: bytes) -> bool:
    """With or without the name's short words, such as "of"."""
    words = _WORD.findall(name)
    initials = (bytes(word[0] for word in words if len(word) > shortest) for shortest in (0, _SHORT))
    return len(label) >= _SHORT and any(label in each for each in initials)


def _is_named(label: bytes, domain: bytes, text: bytes) -> bool:
    """As in "Acme Tools" for acmetools.com. The domain itself, as in a link or an address, does not count."""
    words = text.translate(LOWER_CASE).replace(domain, b" ")
    return len(label) >= _SHORT and label in words.translate(None, _NOT_ALPHANUMERIC)
