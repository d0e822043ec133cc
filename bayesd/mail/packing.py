"""Taking a message out of the file that holds it: a compressed one, or Apple Mail's .emlx."""

import io
import re
from collections.abc import Callable

from bayesd.errors import InputError

Read = Callable[[int], bytes]
"""Gives further bytes of a stream, about as many as it is asked for, and none at its end."""

_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_COMPRESSED = re.compile(rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|" + re.escape(_DOVECOT_LZ4))
_MOST_LZ4_BLOCK = 1024 * 1024
_ZSTD_STEP = 512  # so many bytes unpack to 16 MB at most
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\r?\n(?=[!-9;-~]+:|From )")


def is_compressed(head: bytes) -> bool:
    return _COMPRESSED.match(head) is not None


def decompressing(head: bytes, rest: Read) -> Read:
    """The content of a compressed stream, of which `head` has been read already. Damage is an InputError."""
    import bz2
    import gzip
    import lzma
    import zlib

    import zstandard
    from lz4.block import LZ4BlockError

    stream = io.BufferedReader(_Joined(head, rest))
    read: Read
    if head.startswith(b"\x1f"):
        read = gzip.open(stream).read  # noqa: SIM115 - these hold no file of their own
    elif head.startswith(b"B"):
        read = bz2.open(stream).read  # noqa: SIM115
    elif head.startswith(b"\xfd"):
        read = lzma.open(stream).read  # noqa: SIM115
    elif head.startswith(_DOVECOT_LZ4):
        read = _dovecot_lz4(stream)
    else:
        read = _zstd(stream)

    def checked(size: int) -> bytes:
        try:
            return read(size)
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError, LZ4BlockError) as error:
            raise InputError(f"it is compressed, but cannot be unpacked: {error}") from None

    return checked


def is_emlx(head: bytes) -> bool:
    return _EMLX_LENGTH.match(head) is not None


def split_emlx(data: bytes) -> tuple[bytes, bytes]:
    """The message and the property list after it. The file's first line is the message's length in bytes."""
    length = _EMLX_LENGTH.match(data)
    assert length
    end = length.end() + int(length[1])
    if not data.startswith(b"<?xml", end):  # a copy with other line ends, or one that was cut short
        end = data.rfind(b"<?xml")
        if end < 0 or b"<plist" not in data[end:]:
            end = len(data)
    return data[length.end() : end], data[end:]


class _Joined(io.RawIOBase):
    def __init__(self, head: bytes, rest: Read) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._head.read(len(buffer)) or self._rest(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _zstd(stream: io.BufferedIOBase) -> Read:
    """The library's own stream reader would take a file that was cut short for a whole one."""
    import zstandard

    frame = zstandard.ZstdDecompressor().decompressobj()

    def next_piece(_: int) -> bytes:
        nonlocal frame
        while data := frame.unused_data + stream.read(_ZSTD_STEP):
            if frame.eof:
                frame = zstandard.ZstdDecompressor().decompressobj()
            if piece := frame.decompress(data):
                return piece
        if not frame.eof:
            raise EOFError("the file is cut short")
        return b""

    return next_piece


def _dovecot_lz4(stream: io.BufferedIOBase) -> Read:
    """Dovecot's own framing: after the signature, the largest block's size, then each block with its length."""
    import lz4.block

    largest = min(int.from_bytes(stream.read(len(_DOVECOT_LZ4) + 4)[-4:]), _MOST_LZ4_BLOCK)

    def next_block(_: int) -> bytes:
        length = min(int.from_bytes(stream.read(4)), 2 * _MOST_LZ4_BLOCK)
        return bytes(lz4.block.decompress(stream.read(length), largest)) if length else b""

    return next_block
