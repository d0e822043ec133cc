"""The MTA's side of the milter protocol, written apart from the product's codec."""

import re
import socket
import struct

ALL_ACTIONS, ALL_STEPS = 0x1FF, 0x1FFFFF
LEADING_SPACE = 0x100000
_LEFT_OUT = {b"C": 0x1, b"H": 0x2, b"M": 0x4, b"R": 0x8, b"B": 0x10, b"L": 0x20, b"N": 0x40, b"T": 0x200}
_UNANSWERED = {b"L": 0x80, b"C": 0x1000, b"H": 0x2000, b"M": 0x4000, b"R": 0x8000, b"T": 0x10000}
_UNANSWERED |= {b"N": 0x40000, b"B": 0x80000}
_CHUNK = 65535


def frame(command, data=b""):
    return struct.pack(">I", len(data) + 1) + command + data


def offer(version=6, actions=ALL_ACTIONS, steps=ALL_STEPS):
    return frame(b"O", struct.pack(">III", version, actions, steps))


def split_frames(data):
    """(command, data) for each whole frame."""
    frames = []
    while len(data) >= (end := 4 + int.from_bytes(data[:4], "big")):
        frames.append((data[4:5], data[5:end]))
        data = data[end:]
    return frames


def is_answered(command, steps):
    return command in _UNANSWERED and not steps & _UNANSWERED[command]


def session_steps(steps):
    """What an MTA says when a client has connected, without the steps that the milter declined."""
    client = b"client.example.org\0" + b"4" + struct.pack(">H", 40000) + b"192.0.2.1\0"
    return _wanted([(b"C", client), (b"H", b"client.example.org\0")], steps)


def message_steps(message, steps, recipients=("inbox@example.com",), login=None):
    """What it says of a message with CRLF line ends. Like Postfix, it sends macros before each header."""
    head, _, body = message.partition(b"\r\n\r\n")
    said = [(b"D", b"M" + (b"{auth_authen}\0%b\0" % login.encode() if login else b""))]
    said += [(b"M", b"<office@example.org>\0SIZE=100\0"), *((b"R", f"<{each}>\0".encode()) for each in recipients)]
    said.append((b"T", b""))
    for field in re.split(rb"\r\n(?![ \t])", head.replace(b"\0", b"")):
        name, _, value = field.replace(b"\r\n", b"\n").partition(b":")
        value = value if steps & LEADING_SPACE else value.removeprefix(b" ")
        said += [(b"D", b"Li\0QUEUEID\0"), (b"L", name + b"\0" + value + b"\0")]
    said += [(b"N", b""), *((b"B", body[start : start + _CHUNK]) for start in range(0, len(body), _CHUNK))]
    return _wanted([*said, (b"E", b"")], steps)


def encode(said):
    return b"".join(frame(*step) for step in said)


def _wanted(said, steps):
    return [(command, data) for command, data in said if not steps & _LEFT_OUT.get(command, 0)]


def added_headers(frames):
    """The prepended headers, from the top down."""
    fields = [data[4:].decode().split("\0")[:2] for command, data in frames if command == b"i"]
    return {name: value.strip() for name, value in reversed(fields)}


class MilterClient:
    def __init__(self, address, **options):
        self.socket = socket.create_connection(address, timeout=60)
        self.replies = self.socket.makefile("rb")
        self.socket.sendall(offer(**options))
        command, data = self.read()
        assert command == b"O"
        self.steps = struct.unpack_from(">III", data)[2]
        self.say(session_steps(self.steps))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.replies.close()
        self.socket.close()

    def read(self):
        """The next frame, or an empty one once the milter has closed the connection."""
        data = self.replies.read(int.from_bytes(self.replies.read(4), "big"))
        return data[:1], data[1:]

    def say(self, said):
        for command, data in said:
            self.socket.sendall(frame(command, data))
            if is_answered(command, self.steps):
                assert self.read() == (b"c", b"")

    def answer(self):
        """The frames that answer a message, the last of which accepts or refuses it."""
        frames = [self.read()]
        while frames[-1][0] in (b"i", b"m", b"-"):
            frames.append(self.read())
        return frames

    def send(self, message, **envelope):
        self.say(message_steps(message, self.steps, **envelope))
        return self.answer()
