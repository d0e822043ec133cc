"""Which header fields an extract keeps, and how much of each."""

import re
from functools import lru_cache

MAX_FIELDS = 2500
"""Bytes, of all the chosen fields together."""
_MAX_NAME = 48
_MAX_HOPS = 6
"""The hop into the site, and the oldest of the others."""
_MAX_USUAL_FIELDS = 60
_MAX_PADDED_BYTES = 300

# Our own verdict and other filters', which a sender can forge; what delivery and mail stores add, which differs between
# the scan and the lesson; and what is new in every message.
_IGNORED = re.compile(
    rb"x-(?:bayesd|bogosity|rspam|dspam|crm114|virus|amavis|scanned|miltered|forefront|ms-exchange|gm-|gmail-|google-"
    rb"|uid|keywords|imap|mozilla|evolution|sieve|original-to|envelope-to|envelope-from|delivered-to|original-date"
    rb"|originalarrivaltime)"
    rb"|x-(?:ham-|mox-|barracuda|asg-|proofpoint|ironport|ipas-|amp-|cmae|cnfs|canit|pmx-|tm-as|tmase|imss|sophos|sasi-"
    rb"|klms|kse-|vr-|vade|assp|sa-exim|mimecast|fe-|feas-|eset|halon|cloudmark|ctch|purgate|greylist|he-tag|me-vs)"
    rb"|(?:x-.*)?(?:spam|junk|phish|scanner|virus|bayes|verdict|quarantine)|ironport|arc-|resent-"
    rb"|(?:x-)?(?:status|label|flags)$"
    rb"|(?:received|authentication-results|dkim-signature)$"  # the extract has these in a shorter form
    rb"|(?:return-path|delivered-to|envelope-to|delivery-date|content-length|lines|date|subject)$"
)
_SIGNER = re.compile(rb"; *([ds]=[\w.-]{1,80})")  # RFC 6376 section 3.5: the domain and the selector
_ESSENTIAL = {
    *(b"from", b"to", b"cc", b"reply-to", b"sender", b"message-id", b"in-reply-to", b"content-type", b"x-mailer"),
    *(b"user-agent", b"list-id", b"list-unsubscribe", b"precedence", b"dkim-signature"),
}


def chosen_fields(fields: list[tuple[bytes, bytes]], hops: list[bytes]) -> bytes:
    """One `name: value` a line. `hops` stand in for the Received fields."""
    lines = []
    for name, value in fields:
        label, kept = _rule(name[:_MAX_NAME])
        if kept:
            lines.append(label + value[kept])
        elif name == b"dkim-signature":
            lines.append(label + b" " + b" ".join(_SIGNER.findall(b";" + value[:2000])[:2]))
    hops = [b"received:" + hop[:300].partition(b";")[0] for hop in hops[:1] + hops[1:][1 - _MAX_HOPS :]]
    block = b"\n".join(lines + hops)
    return block if len(block) <= MAX_FIELDS else _most_telling(lines, hops)


@lru_cache(maxsize=4096)
def _rule(name: bytes) -> tuple[bytes, slice | None]:
    """How a field's line begins, and what is kept of its value if that is simply its start."""
    if _IGNORED.match(name):
        return name + b":", None
    return name + b":", slice(160 if name in _ESSENTIAL else 100)


def _most_telling(lines: list[bytes], hops: list[bytes]) -> bytes:
    """What fits of too many fields, so that padding pushes out none that matter: short ones say most for their size."""
    firsts = {line.partition(b":")[0]: line for line in reversed(lines)}
    essential = [line for name, line in firsts.items() if name in _ESSENTIAL]
    others = sorted((line for name, line in firsts.items() if name not in _ESSENTIAL), key=len)
    room = MAX_FIELDS if len(others) <= _MAX_USUAL_FIELDS else _MAX_PADDED_BYTES  # padding must not dilute either
    return b"\n".join([*essential, *hops, b"\n".join(others)[:room]])[:MAX_FIELDS]
