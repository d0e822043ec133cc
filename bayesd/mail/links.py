"""Where a message's links lead.

A mail gateway rewrites every link to pass through itself, which says nothing about the message, so its wrapper is taken
off. Any other link that holds a second address may be a redirect or a decoy, so both are kept.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote_to_bytes

MAX_LINKS = 600
"""Bytes, of all the targets together."""
_MAX_TARGET = 80
_MAX_LOOKED_AT = 16
_MAX_WRAPPERS = 4

# As a browser reads it (WHATWG URL): any slashes or backslashes, then the host, which follows the last `@`
_URL = re.compile(rb"(?i)\s*+(?:(?:https?|ftp):[/\\]*+|[/\\]{2})(?:[^/\\?#@]*+@)*+([^/\\?#\s]++)(\S*+)")
_INNER = re.compile(rb"http(?:s?(?::|%3[aA])(?:/|%2[fF]))[^&]*+")
_GATEWAY = re.compile(
    rb"(?:[\w-]++\.)*?(?:safelinks\.protection\.(?:outlook\.com|office365\.us)|urldefense\.(?:com|us|proofpoint\.com)"
    rb"|linkprotect\.cudasvc\.com|secure-web\.cisco\.com|(?:smex-ctp|ctp)\.trendmicro\.com|clicktime\.symantec\.com"
    rb"|protect2?\.fireeye\.com|scanmail\.trustwave\.com|protect\.checkpoint\.com)(?::\d++)?"
)
_PROOFPOINT_V2 = re.compile(rb"/v2/url\?(?:[^&]*+&)*?u=([^&]*+)")
_PROOFPOINT_ESCAPES = bytes.maketrans(b"-_", b"%/")
_END_OF_WRAPPED = re.compile(rb"__;|___\.")  # Proofpoint's third form, and Check Point's


def link_targets(urls: Iterable[bytes]) -> bytes:
    """The first distinct targets, one a line, without scheme or login, and with the host in lower case."""
    targets: dict[bytes, None] = {}
    size = 0
    for url in list(dict.fromkeys(urls))[:_MAX_LOOKED_AT]:
        for target in _targets(url):
            if target not in targets:
                targets[target] = None
                size += len(target) + 1
        if size >= MAX_LINKS:
            break
    return b"\n".join(targets)[:MAX_LINKS]


def hosts_of(urls: Iterable[bytes]) -> list[bytes]:
    """The distinct hosts, in lower case."""
    return list({parts[1][:_MAX_TARGET].lower(): None for parts in map(_URL.match, urls) if parts})


def _targets(url: bytes) -> Iterator[bytes]:
    for _ in range(_MAX_WRAPPERS):
        if not (parts := _URL.match(url)):
            return
        host, rest = parts[1].lower(), parts[2]
        inner = _inner(rest)
        if not (inner and _GATEWAY.fullmatch(host)):
            yield (host + rest[:_MAX_TARGET])[:_MAX_TARGET]
        if not inner:
            return
        url = inner


def _inner(rest: bytes) -> bytes:
    """The address that is written in a link's path or query, if any."""
    if proofpoint := _PROOFPOINT_V2.match(rest):
        return unquote_to_bytes(proofpoint[1].translate(_PROOFPOINT_ESCAPES))
    found = _INNER.search(rest)
    return _END_OF_WRAPPED.split(unquote_to_bytes(found[0]))[0] if found else b""
