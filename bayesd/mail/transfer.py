"""Undoing a Content-Transfer-Encoding (RFC 2045 section 6) a block at a time, as leniently as mail clients do."""

import binascii
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from bayesd.mail.strings import contains

_NAME = re.compile(rb"(?i)base64|quoted-printable|uue")
_NOT_BASE64 = bytes(byte for byte in range(256) if not (bytes([byte]).isalnum() or byte in b"+/="))
_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_MAX_LINE = 1000


def encoding_in(field: bytes) -> bytes:
    """`base64`, `quoted-printable` or `uue`; or nothing, if the field leaves the body as it is."""
    return found[0].lower() if (found := _NAME.search(field, 0, 200)) else b""


def decoded(blocks: Iterable[bytes], encoding: bytes) -> Iterator[bytes]:
    """What is cut at the end of one block is decoded with the next."""
    if not encoding:
        yield from blocks
        return
    split, decode = _ENCODINGS[encoding]
    following = iter(blocks)
    data = next(following, b"")
    for block in following:
        whole, rest = split(data)
        yield decode(whole)
        data = rest + block
    yield decode(data)


def decode_base64(data: bytes) -> bytes:
    """Some programs pad each line, and some none. Letters that are not base64's are passed over."""
    return b"".join([_unpadded(run) for run in data.split(b"=") if run])


def _unpadded(run: bytes) -> bytes:
    try:
        return binascii.a2b_base64(run + b"==")
    except binascii.Error:  # one letter too many
        return binascii.a2b_base64(run.translate(None, _NOT_BASE64)[:-1])


def _whole_groups(data: bytes) -> tuple[bytes, bytes]:
    letters = data.translate(None, _NOT_BASE64)
    end = len(letters) - (len(letters) - letters.rfind(b"=") - 1) % 4
    return letters[:end], letters[end:]


def _decode_quoted_printable(data: bytes) -> bytes:
    return binascii.a2b_qp(_SOFT_BREAK.sub(b"=", data) if contains(data, b"= ") or contains(data, b"=\t") else data)


def _whole_lines(data: bytes) -> tuple[bytes, bytes]:
    """An overlong line is cut where no escape is."""
    start = max(len(data) - _MAX_LINE, 0)
    end = data.rfind(b"\n", start) + 1 or data.rfind(b"=", start)
    return (data[:end], data[end:]) if end >= 0 else (data, b"")


def _decode_uuencoded(data: bytes) -> bytes:
    lines = []
    for line in data.splitlines():
        if line and not line.startswith((b"begin ", b"end")):
            with suppress(binascii.Error):
                lines.append(binascii.a2b_uu(line))
    return b"".join(lines)


_ENCODINGS: dict[bytes, tuple[Callable[[bytes], tuple[bytes, bytes]], Callable[[bytes], bytes]]] = {
    b"base64": (_whole_groups, decode_base64),
    b"quoted-printable": (_whole_lines, _decode_quoted_printable),
    b"uue": (_whole_lines, _decode_uuencoded),
}
