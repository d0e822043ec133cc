"""The links of a PDF file (ISO 32000, section 12.6.4.7). Its text is not read."""

import binascii
import re
import zlib
from collections.abc import Iterator
from itertools import islice

from bayesd.mail.content import Content

_MAX_LINKS = 400
_MAX_STREAMS = 100
_MAX_INFLATED = 1024 * 1024
_URI = re.compile(rb"(?s)/URI\s{0,20}(?:\(((?:[^\\()]|\\.|\([^\\()]{0,200}\)){1,2000}+)\)|<([\s0-9A-Fa-f]{1,4000}+)>)")
_ESCAPE = re.compile(rb"(?s)\\(?:([0-7]{1,3})|\r?\n|(.))")
_OBJECT_STREAM = re.compile(rb"(?s)/ObjStm.{0,400}?stream\r?\n")


def read_pdf(data: bytes) -> Content:
    content = Content()
    links = (link for objects in _objects(data) for link in _URI.finditer(objects))
    for target in dict.fromkeys(map(_target, islice(links, _MAX_LINKS))):
        content.add_link(target.decode(errors="replace"))
    return content


def _objects(data: bytes) -> Iterator[bytes]:
    """The file, and the compressed streams of objects in it."""
    yield data
    room = _MAX_INFLATED
    for stream in islice(_OBJECT_STREAM.finditer(data), _MAX_STREAMS):
        try:
            objects = zlib.decompressobj().decompress(memoryview(data)[stream.end() :], room)
        except zlib.error:  # encrypted, damaged or not compressed
            continue
        yield objects
        room -= len(objects)
        if room <= 0:
            return


def _target(link: re.Match[bytes]) -> bytes:
    if link[1]:
        return _ESCAPE.sub(lambda found: bytes([int(found[1], 8) & 255]) if found[1] else found[2] or b"", link[1])
    digits = b"".join(link[2].split())
    return binascii.a2b_hex(digits + b"0" * (len(digits) % 2))
