"""The filter's side of milter version 6, without I/O. The numbers are those of libmilter's mfdef.h.

A frame is a 32-bit length, a command letter and data. The MTA offers steps that may be left out or go unanswered, and
we take all that we can, so that a whole message arrives in one read and has one answer. However the bytes are split,
the events are the same.
"""

import re
import struct
import sys
from collections.abc import Sequence

import msgspec

from bayesd.errors import InputError
from bayesd.mail.origin import Client
from bayesd.mail.raw import Raw
from bayesd.service.buffer import MessageBuffer

MAX_FRAME = 1024 * 1024
MAX_FIELDS = 200_000
MAX_FORGED = 1000
"""How many copies of our own headers a message may have. The MTA must be asked to remove each."""

_TOO_BIG = "552 5.3.4 The message is too big for the spam filter"
_TOO_MANY_FIELDS = "552 5.3.4 The message has too many header fields for the spam filter"
_NO_ROOM = "452 4.3.1 The spam filter is busy; try again later"

_LENGTH = struct.Struct(">I")
_FRAME_START = struct.Struct(">IB")
_OPTIONS = struct.Struct(">III")
_OLDEST_VERSION, _VERSION = 2, 6
_MAX_ADDRESS = 1000
_HEADER_BATCH = 8192  # fields are turned into lines this many bytes at a time
# Header frames of under 40 bytes, and their macros. A refused message may have millions, too many to take one by one.
_SHORT_FIELDS = re.compile(
    rb"(?s)(?:\0\0\0(?:%b))++" % b"|".join(rb"\x%02x(?:L.|DL).{%d}" % (size, size - 2) for size in range(2, 40))
)

_ABORT, _BODY, _CONNECT, _MACROS, _END, _HELO, _NEXT_CLIENT, _HEADER, _MAIL, _NEGOTIATE, _QUIT, _RCPT = b"ABCDEHKLMOQR"
# Each step that is answered, and the flag by which we may leave the answer out
_NO_REPLY = dict(zip(b"LCHMRTUNB", (0x80, *(0x1000 << bit for bit in range(8))), strict=True))
_NO_EOH_UNKNOWN_DATA = 0x40 | 0x100 | 0x200
_LEADING_SPACE = 0x100000
_STEPS = sum(_NO_REPLY.values()) | _NO_EOH_UNKNOWN_DATA | _LEADING_SPACE

_EDIT_HEADERS, _REMOVE_RECIPIENTS, _CHOOSE_MACROS = 0x1 | 0x10, 0x8, 0x100
_MAIL_STAGE = 2
_LOGIN_MACRO = _LENGTH.pack(_MAIL_STAGE) + b"{auth_authen}\0"


class Mail(msgspec.Struct):
    """A whole message, which the MTA now waits to hear about."""

    sender: str
    recipients: list[str]
    login: str
    forged: dict[bytes, int]
    """How many it has of each header that we remove, by lower-case name."""
    message: Raw
    client: Client = Client()


class Quit:
    """The MTA has finished with the connection."""


class Refused(msgspec.Struct):
    """A message has ended that was past a limit. The MTA waits for this SMTP reply."""

    sender: str
    reply: str


Event = bytes | Mail | Refused | Quit


def frame(command: bytes, data: bytes = b"") -> bytes:
    return _LENGTH.pack(len(data) + 1) + command + data


def refusal(reply: str) -> bytes:
    """An SMTP reply for the sender. The MTA takes its text as a printf format."""
    return frame(b"y", reply.replace("%", "%%").encode() + b"\0")


_CONTINUE, _ACCEPT, DISCARD = frame(b"c"), frame(b"a"), frame(b"d")


class Session:
    """Give it bytes with `receive`, then take events until there is none. An event of bytes is a reply to send."""

    def __init__(self, buffer: MessageBuffer, most_recipients: int, own_names: frozenset[str]) -> None:
        """Clear the buffer when a Mail has been answered, before taking the next event."""
        self._message, self._most_recipients = buffer, most_recipients
        self._own_names = {name.encode() for name in own_names}
        self._input = bytearray()
        self._body_left = 0  # of a frame whose start has gone to the buffer
        self._steps = self._actions = 0
        self._header_reply: bytes | None = None
        self._next_login = ""
        self._client = Client()
        self.negotiated = False
        self._reset()

    def _reset(self) -> None:
        self.in_message = self._in_body = False
        self._sender = self._login = ""
        self._recipients: list[str] = []
        self._recipient_bytes = 0
        self._fields = bytearray()  # those that are not yet in the buffer, as they were sent
        self._field_count = self._fields_written = 0
        self._forged: dict[bytes, int] = {}

    @property
    def in_frame(self) -> bool:
        return bool(self._input or self._body_left)

    @property
    def held(self) -> int:
        """About how many bytes are in memory, beside those in the buffer."""
        return len(self._input) + len(self._fields) + self._recipient_bytes

    def receive(self, data: bytes) -> None:
        self._input += data

    def next_event(self) -> Event | None:
        """Raises InputError if the bytes are not milter's."""
        unread, available, position = self._input, len(self._input), 0
        event: Event | None = None
        while event is None:
            if self._body_left:  # a body is passed on as it comes, so it is never held twice
                piece = unread[position : position + self._body_left]
                position, self._body_left = position + len(piece), self._body_left - len(piece)
                self._add_body(piece)
                if self._body_left:
                    break
                event = self._reply_to(_BODY)
                continue
            if position + 5 > available:
                break
            length, command = _FRAME_START.unpack_from(unread, position)
            if not 0 < length <= MAX_FRAME:
                raise InputError(f"a frame of {length} bytes is not within 1 to {MAX_FRAME}")
            start, end = position + 5, position + 4 + length
            if command == _BODY and self.negotiated and length > 1:
                position, self._body_left = start, length - 1
                continue
            if end > available:
                break
            position = end
            if not self.negotiated:
                event = self._negotiate(command, unread[start:end])
            elif command == _HEADER:
                self._add_field(unread[start:end])
                event = self._header_reply
                if self._field_count > MAX_FIELDS and not event and (more := _SHORT_FIELDS.match(unread, position)):
                    position = more.end()
            elif command != _MACROS or (length > 1 and unread[start] == _MAIL):  # Postfix sends macros at every step
                event = self._step(command, unread[start:end])
        del unread[:position]
        return event

    def acceptance(self, mail: Mail, fields: Sequence[tuple[str, str]], removed: Sequence[str] = ()) -> bytes:
        """The frames that take out the `removed` recipients and the forged headers, prepend the fields, and accept."""
        frames = [frame(b"-", f"<{address}>\0".encode()) for address in removed if self._actions & _REMOVE_RECIPIENTS]
        for name, count in sorted(mail.forged.items()):
            # Last first: MTAs differ on whether a removal renumbers the copies after it.
            frames += [frame(b"m", _LENGTH.pack(index) + name + b"\0\0") for index in range(count, 0, -1)]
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
        self._actions = actions & (_EDIT_HEADERS | _REMOVE_RECIPIENTS | _CHOOSE_MACROS)
        options = _OPTIONS.pack(min(version, _VERSION), self._actions, self._steps)
        return frame(b"O", options + (_LOGIN_MACRO if actions & _CHOOSE_MACROS else b""))

    def _step(self, command: int, data: bytearray) -> Event | None:
        if command == _BODY:
            self._add_body(data)
        elif command == _END:
            self._add_body(data)
            return self._finish()
        elif command == _MAIL:
            self._abandon()
            self.in_message, self._sender = True, _address(data)
            self._login, self._next_login = self._next_login, ""
        elif command == _RCPT:
            # The MTA has accepted the others already; they share the verdict of these.
            if len(self._recipients) < self._most_recipients:
                self._recipients.append(address := _address(data))
                self._recipient_bytes += sys.getsizeof(address)
        elif command == _MACROS:
            self._next_login = _login(data)
        elif command == _CONNECT:
            self._client = _client(data)
        elif command == _HELO:
            self._client = Client(self._client.address, self._client.name, bytes(data[:_MAX_ADDRESS].rstrip(b"\0")))
        elif command in (_ABORT, _NEXT_CLIENT):
            self._abandon()
            self._next_login = ""
        elif command == _QUIT:
            return Quit()
        elif command == _NEGOTIATE:
            self._abandon()
            return self._negotiate(command, data)
        elif command not in _NO_REPLY:
            raise InputError(f"unknown command {command:#04x}")
        return self._reply_to(command)

    def _reply_to(self, command: int) -> bytes | None:
        return _CONTINUE if command in _NO_REPLY and not self._steps & _NO_REPLY[command] else None

    def _abandon(self) -> None:
        self._reset()
        self._message.clear()

    def _add_field(self, data: bytearray) -> None:
        if self._in_body:
            raise InputError("a header came after the body")
        self.in_message = True
        self._field_count += 1
        if self._field_count <= MAX_FIELDS:
            self._fields += data
            if len(self._fields) > _HEADER_BATCH:
                self._write_fields()

    def _write_fields(self, ending: bytes = b"") -> None:
        """As SMTP carried them. The MTA folds a field with LF alone, though it sends the body with CRLF."""
        strings, count = bytes(self._fields).split(b"\0"), min(self._field_count, MAX_FIELDS)
        if strings.pop() or len(strings) != 2 * (count - self._fields_written):
            raise InputError("a header must be a name and a value, each ended by NUL")
        names, colon = strings[::2], b":" if self._steps & _LEADING_SPACE else b": "
        lines = b"\n".join([*map(colon.join, zip(names, strings[1::2], strict=True)), ending])
        self._message.write(lines.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
        for name in filter(self._own_names.__contains__, b" ".join(names).lower().split()):
            self._forged[name] = self._forged.get(name, 0) + 1
        self._fields, self._fields_written = bytearray(), count

    def _add_body(self, data: bytearray) -> None:
        if not self._in_body:
            self.in_message = self._in_body = True
            self._write_fields(ending=b"\n")
        self._message.write(data)

    def _finish(self) -> Mail | Refused:
        if self._field_count > MAX_FIELDS or sum(self._forged.values()) > MAX_FORGED:
            reply = _TOO_MANY_FIELDS
        elif self._message.overflow:
            reply = _TOO_BIG if self._message.overflow == "size" else _NO_ROOM
        else:
            mail = Mail(self._sender, self._recipients, self._login, self._forged, self._message.take(), self._client)
            self._reset()
            return mail
        refused = Refused(self._sender, reply)
        self._abandon()
        return refused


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
    return (values.get("{auth_authen}") or values.get("auth_authen", ""))[:_MAX_ADDRESS]
