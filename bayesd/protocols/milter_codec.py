"""The filter's side of milter version 6, without I/O. The numbers are those of libmilter's mfdef.h.

A frame is a 32-bit length, a command letter and data. The MTA offers steps that may be left out or go unanswered, and
we take all that we can, so that a whole message arrives in one read and has one answer. However the bytes are split,
the events are the same.
"""

import io
import struct
from collections.abc import Sequence

import msgspec

from bayesd.errors import InputError
from bayesd.mail.origin import Client

MAX_FRAME = 1024 * 1024
TOO_BIG = "552 5.3.4 The message is too big for the spam filter"

_LENGTH = struct.Struct(">I")
_FRAME_START = struct.Struct(">IB")
_OPTIONS = struct.Struct(">III")
_OLDEST_VERSION, _VERSION = 2, 6
_MAX_ADDRESS = 1000

_ABORT, _BODY, _CONNECT, _MACROS, _END, _HELO, _NEXT_CLIENT, _HEADER, _MAIL, _NEGOTIATE, _QUIT, _RCPT = b"ABCDEHKLMOQR"
# Each step that is answered, and the flag by which we may leave the answer out
_NO_REPLY = dict(zip(b"LCHMRTUNB", (0x80, *(0x1000 << bit for bit in range(8))), strict=True))
_NO_EOH_UNKNOWN_DATA = 0x40 | 0x100 | 0x200
_LEADING_SPACE = 0x100000
_STEPS = sum(_NO_REPLY.values()) | _NO_EOH_UNKNOWN_DATA | _LEADING_SPACE

_EDIT_HEADERS, _CHOOSE_MACROS = 0x1 | 0x10, 0x100
_MAIL_STAGE = 2
_LOGIN_MACRO = _LENGTH.pack(_MAIL_STAGE) + b"{auth_authen}\0"


class Mail(msgspec.Struct):
    """A whole message, which the MTA now waits to hear about."""

    sender: str
    recipients: list[str]
    login: str
    header_names: list[str]
    """In lower case."""
    message: bytes
    client: Client = Client()


class Quit:
    """The MTA has finished with the connection."""


def frame(command: bytes, data: bytes = b"") -> bytes:
    return _LENGTH.pack(len(data) + 1) + command + data


def refusal(reply: str) -> bytes:
    """An SMTP reply for the sender. The MTA takes its text as a printf format."""
    return frame(b"y", reply.replace("%", "%%").encode() + b"\0")


_CONTINUE, _ACCEPT = frame(b"c"), frame(b"a")


class Session:
    """Give it bytes with `receive`, then take events until there is none. An event of bytes is a reply to send."""

    def __init__(self, message_size: int, most_recipients: int) -> None:
        self._message_size, self._most_recipients = message_size, most_recipients
        self._buffer = bytearray()
        self._steps = 0
        self._header_reply: bytes | None = None
        self._next_login = ""
        self._client = Client()
        self.negotiated = False
        self._reset()

    def _reset(self) -> None:
        self.in_message = False
        self._sender = self._login = self._refusal = ""
        self._recipients: list[str] = []
        self._message = io.BytesIO()  # which gives up its bytes without a copy
        self._headers = bytearray()
        self._header_names: list[str] = []
        self._header_count = 0

    @property
    def in_frame(self) -> bool:
        return bool(self._buffer)

    @property
    def size(self) -> int:
        """How much of a message is held."""
        return len(self._headers) + self._message.tell()

    def receive(self, data: bytes) -> None:
        self._buffer += data

    def drop(self, reply: str) -> None:
        """Keep no more of this message, and refuse it at its end, where the MTA next listens."""
        self._refusal = self._refusal or reply
        self._headers.clear()
        self._message = io.BytesIO()

    def next_event(self) -> bytes | Mail | Quit | None:
        """Raises InputError if the bytes are not milter's."""
        buffer, available, position = self._buffer, len(self._buffer), 0
        event: bytes | Mail | Quit | None = None
        while event is None and position + 5 <= available:
            length, command = _FRAME_START.unpack_from(buffer, position)
            if not 0 < length <= MAX_FRAME:
                raise InputError(f"a frame of {length} bytes is not within 1 to {MAX_FRAME}")
            start, end = position + 5, position + 4 + length
            if end > available:
                break
            position = end
            if not self.negotiated:
                event = self._negotiate(command, buffer[start:end])
            elif command == _HEADER:
                self._headers += buffer[start:end]
                self._header_count += 1
                self.in_message = True
                event = self._header_reply
            elif command != _MACROS or (length > 1 and buffer[start] == _MAIL):  # Postfix sends macros at every step
                event = self._step(command, buffer[start:end])
        del buffer[:position]
        self._check_size()
        return event

    def acceptance(self, mail: Mail, fields: Sequence[tuple[str, str]], remove: frozenset[str]) -> bytes:
        """The frames that take out the headers with these lower-case names, prepend the fields, and accept."""
        frames = []
        for name in sorted(remove.intersection(mail.header_names)):
            # Last first: MTAs differ on whether a removal renumbers the copies after it.
            for index in range(mail.header_names.count(name), 0, -1):
                frames.append(frame(b"m", _LENGTH.pack(index) + name.encode() + b"\0\0"))
        space = " " if self._steps & _LEADING_SPACE else ""
        frames += [frame(b"i", f"\0\0\0\0{name}\0{space}{value}\0".encode()) for name, value in reversed(fields)]
        return b"".join(frames) + _ACCEPT

    def _negotiate(self, command: int, data: bytearray) -> bytes:
        if command != _NEGOTIATE or len(data) < _OPTIONS.size:
            raise InputError("the first frame must offer options")
        version, actions, steps = _OPTIONS.unpack_from(data)
        if version < _OLDEST_VERSION:
            raise InputError(f"version {version} is too old: use {_VERSION}")
        if actions & _EDIT_HEADERS != _EDIT_HEADERS:
            raise InputError("the MTA must let us add and change headers")
        self.negotiated, self._steps = True, steps & _STEPS
        self._header_reply = self._reply_to(_HEADER)
        options = _OPTIONS.pack(min(version, _VERSION), actions & (_EDIT_HEADERS | _CHOOSE_MACROS), self._steps)
        return frame(b"O", options + (_LOGIN_MACRO if actions & _CHOOSE_MACROS else b""))

    def _step(self, command: int, data: bytearray) -> bytes | Mail | Quit | None:
        if command == _BODY:
            self._add_body(data)
        elif command == _END:
            self._add_body(data)
            return self._finish()
        elif command == _MAIL:
            self._reset()
            self.in_message, self._sender = True, _address(data)
            self._login, self._next_login = self._next_login, ""
        elif command == _RCPT:
            # The MTA has accepted the others already; they share the verdict of these.
            if len(self._recipients) < self._most_recipients:
                self._recipients.append(_address(data))
        elif command == _MACROS:
            self._next_login = _login(data)
        elif command == _CONNECT:
            self._client = _client(data)
        elif command == _HELO:
            self._client = Client(self._client.address, self._client.name, bytes(data[:_MAX_ADDRESS].rstrip(b"\0")))
        elif command in (_ABORT, _NEXT_CLIENT):
            self._reset()
            self._next_login = ""
        elif command == _QUIT:
            return Quit()
        elif command == _NEGOTIATE:
            self._reset()
            return self._negotiate(command, data)
        elif command not in _NO_REPLY:
            raise InputError(f"unknown command {command:#04x}")
        return self._reply_to(command)

    def _reply_to(self, command: int) -> bytes | None:
        return _CONTINUE if command in _NO_REPLY and not self._steps & _NO_REPLY[command] else None

    def _check_size(self) -> None:
        if self._refusal or self.size > self._message_size:
            self.drop(TOO_BIG)

    def _add_body(self, data: bytearray) -> None:
        self.in_message = True
        self._check_size()
        if self._refusal:
            return
        if not self._message.tell():
            self._write_header()
        self._message.write(data)

    def _write_header(self) -> None:
        """As SMTP carried it. The MTA folds a header with LF alone, though it sends the body with CRLF."""
        strings = bytes(self._headers).split(b"\0")
        if strings.pop() or len(strings) != 2 * self._header_count:
            raise InputError("a header must be a name and a value, each ended by NUL")
        names = strings[::2]
        colon = b":" if self._steps & _LEADING_SPACE else b": "
        lines = b"\n".join([*map(colon.join, zip(names, strings[1::2], strict=True)), b"", b""])
        self._message.write(lines.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
        self._header_names = b" ".join(names).lower().decode(errors="replace").split()
        self._headers.clear()

    def _finish(self) -> Mail | bytes:
        self._check_size()
        if self._headers:
            raise InputError("a header came after the body")
        message = self._message.getvalue()
        mail = Mail(self._sender, self._recipients, self._login, self._header_names, message, self._client)
        event = refusal(self._refusal) if self._refusal else mail
        self._reset()
        return event


def _address(data: bytearray) -> str:
    address, nul, _parameters = data.partition(b"\0")
    if not nul:
        raise InputError("an address must be ended by NUL")
    return address[:_MAX_ADDRESS].decode(errors="replace").strip().removeprefix("<").removesuffix(">")


def _client(data: bytearray) -> Client:
    """From a host name, a letter for the kind of socket, a 16-bit port and an address."""
    name, _, peer = bytes(data[:_MAX_ADDRESS]).partition(b"\0")
    return Client(peer[3:].rstrip(b"\0"), name) if peer[:1] in (b"4", b"6") else Client()


def _login(macros: bytearray) -> str:
    strings = macros[1:].decode(errors="replace").split("\0")
    values = dict(zip(strings[::2], strings[1::2], strict=False))
    return values.get("{auth_authen}") or values.get("auth_authen", "")
