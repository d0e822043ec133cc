"""Facts about how a message hangs together, such as whether its links lead to its sender's domain.

Words know only the senders and topics that were taught. These facts carry over to a sender never seen before. None is
good or bad in itself: the model learns what each pair of them means at the site. They use only fields that every stored
extract has, and no list that changes between releases of a library.
"""

import re

from bayesd.mail.extract import Extract
from bayesd.mail.strings import LOWER_CASE, contains, find, translate

NAMES = (
    "display name is in the address",
    "display name is in the text",
    "sender's domain is named in the text",
    "sender's domain ends in",
    "Message-ID's domain",
    "To has a display name",
    "links lead to",
    "is a reply",
    "length of the text",
    "signs that it is sent openly",
)

_HOST = re.compile(rb"[\w.-]*")
_LINK_HOST = re.compile(rb"\n([\w.-]+)")
_NAME_WORD = re.compile(rb"[a-z]{3,}")
_MAX_NAME_WORDS = 4
_NO_YES = (b"no", b"yes")
_SHARED = (b"no", b"in its local part", b"in its domain", b"in both parts")
_ANSWER = (b"no", b"by In-Reply-To alone", b"by its subject alone", b"yes")
_LENGTHS = [b"under %d bytes" % (2 << bits // 2 * 2) for bits in range(64)]


def facts_of(extract: Extract, sender: bytes, subject: bytes, text: bytes, good_signs: int) -> tuple[bytes, ...]:
    """A value for each of NAMES. The sender, subject and text are the extract's, with look-alike letters folded."""
    name, local, host = split_mailbox(sender.lower())
    domain = domain_in(host)
    label, _, suffix = domain.partition(b".")
    text = translate(text, LOWER_CASE)
    in_domain = in_local = in_text = False
    words = name_words(name)
    for word in words:
        in_domain, in_local, in_text = in_domain or word in domain, in_local or word in local, in_text or word in text
    headers = b"\n" + extract.headers
    return (
        _SHARED[2 * in_domain + in_local] if words else b"there is no name",
        _NO_YES[in_text],
        _NO_YES[label in text or label in subject.lower()],
        suffix,
        _origin(field_value(headers, b"\nmessage-id:"), domain),
        _NO_YES[field_value(headers, b"\nto:").find(b"<") > 0],
        _destination(extract.links, domain),
        _ANSWER[2 * (subject[:3].lower() == b"re:") + contains(headers, b"\nin-reply-to:")],
        _LENGTHS[len(text).bit_length()],
        b"%d" % good_signs,
    )


def split_mailbox(mailbox: bytes) -> tuple[bytes, bytes, bytes]:
    """The display name, and the two parts of the last address."""
    before, at, after = mailbox.rpartition(b"@")
    if not at:
        return after, b"", b""
    name, _, local = before.rpartition(b"<")
    host = _HOST.match(after)
    return name, local, host[0] if host else b""


def domain_in(host: bytes) -> bytes:
    """The last two labels, or three if those look like `co.uk`."""
    labels = host.rsplit(b".", 3)
    return b".".join(labels[-3:] if len(labels) > 2 and len(labels[-1]) == 2 and len(labels[-2]) < 4 else labels[-2:])


def name_words(name: bytes) -> list[bytes]:
    """The first words of a display name that is in lower case."""
    return _NAME_WORD.findall(name)[:_MAX_NAME_WORDS]


def link_hosts(links: bytes) -> bytes:
    """Each as a line that starts with a dot, so that one search finds a domain or any host in it."""
    return b".%b\n" % b"\n.".join(_LINK_HOST.findall(b"\n" + links.lower()))


def field_value(headers: bytes, opening: bytes) -> bytes:
    """What follows `opening` on its line, in lower case."""
    start = find(headers, opening)
    return headers[start + len(opening) : start + 200].partition(b"\n")[0].strip().lower() if start >= 0 else b""


def _origin(message_id: bytes, domain: bytes) -> bytes:
    host = split_mailbox(message_id)[2]
    if b"." not in host:
        return b"not a domain" if host else b"none"
    return b"the sender's" if (b"." + host).endswith(b"." + domain) else b"another"


def _destination(links: bytes, domain: bytes) -> bytes:
    if not links:
        return b"nowhere"
    return b"the sender's domain" if b".%b\n" % domain in link_hosts(links) else b"other domains only"
