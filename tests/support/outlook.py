"""The least that makes a file in one of Outlook's formats, written from MS-CFB, MS-OXMSG and MS-OXTNEF."""

import struct

_FREE, _END, _FAT = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD


def msg_file(header, unicode=True):
    """A compound file of one allocation sector, one directory sector and one stream of eight sectors."""
    stream = header.encode("utf-16-le" if unicode else "latin-1").ljust(4096, b"\0")
    start = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I109I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, _END, 0, _END, 0, 0, *[_FREE] * 108
    )
    allocation = struct.pack("<128I", _FAT, _END, *range(3, 10), _END, *[_FREE] * 118)
    name = "__substg1.0_007D001" + ("F" if unicode else "E")
    directory = _entry("Root Entry", 5, 1, _END, 0) + _entry(name, 2, _FREE, 2, 4096)
    return start + allocation + directory.ljust(512, b"\0") + stream


def _entry(name, kind, child, sector, size):
    name = f"{name}\0".encode("utf-16-le")
    return struct.pack("<64sHBB3I36xIQ", name, len(name), kind, 1, _FREE, _FREE, child, sector, size)


def winmail(*attributes):
    return bytes.fromhex("789f3e220100") + _attribute(1, 0x89006, b"\0\0\1\0") + b"".join(attributes)


def embedded(*headers):
    """An attached Outlook item, with a property for each of these original headers."""
    properties = b"".join(_property(0x007D001F, f"{header}\0".encode("utf-16-le")) for header in headers)
    inner = winmail(_attribute(1, 0x69003, struct.pack("<I", len(headers)) + properties))
    item = _property(0x3701000D, bytes.fromhex("0703020000000000c000000000000046") + inner)
    return _attribute(2, 0x69002, bytes(14)) + _attribute(2, 0x69005, struct.pack("<I", 1) + item)


def file_attachment(name, content):
    return _attribute(2, 0x69002, bytes(14)) + _attribute(2, 0x18010, name + b"\0") + _attribute(2, 0x6800F, content)


def _attribute(level, kind, value):
    return struct.pack("<BII", level, kind, len(value)) + value + struct.pack("<H", sum(value) & 0xFFFF)


def _property(tag, value):
    return struct.pack("<3I", tag, 1, len(value)) + value + bytes(-len(value) % 4)
