"""The messages in Outlook's own formats: `.msg` files (MS-OXMSG) and `winmail.dat` (MS-OXTNEF).

Outlook rebuilds a message that it stores, so the original bytes are gone. It keeps the original header, and that has
the id of our receipt.
"""

import io
import re
import struct
from collections.abc import Iterator

_MSG_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")
_MSG_HEADER_STREAMS = {"__substg1.0_007D001F": "utf-16-le", "__substg1.0_007D001E": "latin-1"}

_TNEF_SIGNATURE = bytes.fromhex("789f3e22")
_TNEF_ATTRIBUTE = struct.Struct("<xII")  # after its level: its id and its length
_TITLE, _FILE, _NEW_ATTACHMENT, _MESSAGE_PROPERTIES, _ATTACHMENT_PROPERTIES = 0x8010, 0x800F, 0x9002, 0x9003, 0x9005
_EMBEDDED_MESSAGE = bytes.fromhex("0703020000000000c000000000000046") + _TNEF_SIGNATURE  # IID_IMessage
_HEADER_PROPERTY = re.compile(rb"(?s)([\x1e\x1f])\x00\x7d\x00\x01\x00\x00\x00(....)")  # its type and its length
_MAX_ATTRIBUTES = 5000


def msg_header(file: bytes) -> bytes:
    """The original header of the message in a `.msg` file, or nothing if it has none or the file is damaged."""
    import olefile  # only a report ever needs it

    if not file.startswith(_MSG_SIGNATURE):
        return b""
    try:
        storage = olefile.OleFileIO(io.BytesIO(file), raise_defects=olefile.DEFECT_INCORRECT)
        for name, codec in _MSG_HEADER_STREAMS.items():
            if storage.exists(name):
                return _as_utf8(storage.openstream(name).read(), codec)
    except Exception:  # olefile lets errors of many types out of a damaged file
        return b""
    return b""


def tnef_messages(file: bytes) -> Iterator[bytes]:
    """Each message attached within a `winmail.dat`: whole if it is an `.eml` file, or else its header alone.

    An empty one stands for what cannot be read.
    """
    attachments: list[dict[int, bytes]] = [{}]
    attributes, is_whole = _attributes(file)
    for kind, value in attributes:
        if kind == _NEW_ATTACHMENT:
            attachments.append({})
        attachments[-1][kind] = value
    for attachment in attachments:
        properties, title = attachment.get(_ATTACHMENT_PROPERTIES, b""), attachment.get(_TITLE, b"").lower()
        if (start := properties.find(_EMBEDDED_MESSAGE)) >= 0:
            yield _embedded_header(properties[start + len(_EMBEDDED_MESSAGE) - len(_TNEF_SIGNATURE) :])
        elif title.endswith(b".msg\0"):
            yield msg_header(attachment.get(_FILE, b""))
        elif title.endswith(b".eml\0"):
            yield attachment.get(_FILE, b"")
    if not is_whole:
        yield b""


def _attributes(stream: bytes) -> tuple[list[tuple[int, bytes]], bool]:
    """The id and value of each attribute of a TNEF stream, and whether they reach its end."""
    attributes: list[tuple[int, bytes]] = []
    if not stream.startswith(_TNEF_SIGNATURE):
        return attributes, False
    position = len(_TNEF_SIGNATURE) + 2
    while position + _TNEF_ATTRIBUTE.size <= len(stream):
        kind, length = _TNEF_ATTRIBUTE.unpack_from(stream, position)
        start = position + _TNEF_ATTRIBUTE.size
        position = start + length + 2  # a checksum follows
        if position > len(stream) or len(attributes) == _MAX_ATTRIBUTES:
            return attributes, False
        attributes.append((kind & 0xFFFF, stream[start : start + length]))
    return attributes, True


def _embedded_header(stream: bytes) -> bytes:
    properties = next((value for kind, value in _attributes(stream)[0] if kind == _MESSAGE_PROPERTIES), b"")
    found = _HEADER_PROPERTY.search(properties)
    if not found or _HEADER_PROPERTY.search(properties, found.end()):  # a second one was written by the sender
        return b""
    header = properties[found.end() : found.end() + int.from_bytes(found[2], "little")]
    return _as_utf8(header, "utf-16-le" if found[1] == b"\x1f" else "latin-1")


def _as_utf8(header: bytes, codec: str) -> bytes:
    """Without the blank line at its end, so that it does not pass for a whole message."""
    text = header.decode(codec, "replace").removeprefix("Microsoft Mail Internet Headers Version 2.0")
    return re.split(r"\r?\n\r?\n", text.strip("\0\r\n"), maxsplit=1)[0].encode()
