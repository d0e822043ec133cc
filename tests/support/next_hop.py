"""A next hop that keeps what it is given, and can refuse, stall or hang up at any command."""

import re
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from bayesd.address import format_address

STALL, HANG_UP = "stall", "hang up"
EXTENSIONS = ("PIPELINING", "SIZE 0", "8BITMIME", "SMTPUTF8", "DSN", "AUTH PLAIN", "XFORWARD NAME ADDR PROTO HELO")
_LINE_END = re.compile(rb"\r\n|\n|\r(?=[^\n])")
_MESSAGE_END = re.compile(rb"\.(?<=[\r\n]\.)(?:%b)" % _LINE_END.pattern)


@dataclass
class Received:
    """A transaction. `mail` and `rcpts` are what followed FROM: and TO:, and `delivered` who has the message."""

    mail: bytes = b""
    rcpts: list = field(default_factory=list)
    xforward: list = field(default_factory=list)
    delivered: list = field(default_factory=list)
    message: bytes = b""


class NextHop:
    """Use it in a `with`.

    `script` maps a step to a reply, STALL or HANG_UP, and may be changed at any time. A step is "CONNECT", a verb,
    "BODY" (after 354) or "END" (after the dot), or one of ("RCPT", address) and ("END", address).
    Like the most lenient servers, it takes a bare CR or LF for a line end.
    """

    def __init__(self, script=None, protocol="smtp", extensions=EXTENSIONS, path=None, tls_context=None):
        self.script, self.protocol, self.extensions, self.tls_context = script or {}, protocol, extensions, tls_context
        self.received, self.commands, self.connections = [], [], []
        self.stopped = threading.Event()
        kind = socketserver.ThreadingUnixStreamServer if path else socketserver.ThreadingTCPServer
        self._server = kind(str(path) if path else ("127.0.0.1", 0), lambda sock, *_: _Dialogue(self, sock).run())
        self._server.daemon_threads = True
        self._server.socket.listen(4096)
        self.address = self._server.server_address
        self.url = f"{protocol}://{format_address(self.address)}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()
        self.hang_up()

    def hang_up(self):
        for sock in self.connections:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def mailbox(self, address):
        return [each.message for each in self.received if address in each.delivered]


class _Dialogue:
    def __init__(self, hop, sock):
        self.hop, self.mail = hop, Received()
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        hop.connections.append(sock)
        self.attach(sock)

    def attach(self, sock):
        self.sock, self.unread = sock, bytearray()

    def read_to(self, end):
        """Take what comes before a pattern, and the pattern."""
        searched = 0
        while not (found := end.search(self.unread, searched)):
            searched = max(0, len(self.unread) - 4)
            if not (chunk := self.sock.recv(65536)):
                raise EOFError
            self.unread += chunk
        taken = bytes(self.unread[: found.start()])
        del self.unread[: found.end()]
        return taken

    def run(self):
        with suppress(OSError, EOFError), self.sock:
            self.answer("CONNECT", "220 hop.example.com")
            while True:
                line = self.read_to(_LINE_END)
                self.hop.commands.append(line)
                verb, _, argument = line.partition(b" ")
                self.obey(verb.decode(errors="replace").upper(), argument)

    def obey(self, verb, argument):
        path = argument.partition(b":")[2]
        match verb:
            case "EHLO" | "LHLO" if (verb == "LHLO") == (self.hop.protocol == "lmtp"):
                offered = ["hop.example.com", *self.hop.extensions, *(["STARTTLS"] if self.hop.tls_context else [])]
                self.answer(verb, "".join(f"250-{line}\r\n" for line in offered) + "250 HELP")
            case "STARTTLS" if self.hop.tls_context:
                if self.answer(verb, "220 go on"):
                    self.attach(self.hop.tls_context.wrap_socket(self.sock, server_side=True))
            case "HELO" | "RSET":
                if self.answer(verb, "250 reset"):
                    self.mail = Received()
            case "XFORWARD":
                if self.answer(verb, "250 noted"):
                    self.mail.xforward += argument.split()
            case "MAIL" if not self.mail.mail:
                if self.answer(verb, "250 2.1.0 sender ok"):
                    self.mail.mail = path
            case "RCPT" if self.mail.mail:
                if self.answer(verb, "250 2.1.5 recipient ok", _address(path)):
                    self.mail.rcpts.append(path)
            case "DATA" if self.mail.rcpts or verb in self.hop.script:
                if self.answer(verb, "354 go on") == "3":
                    self.read_message()
            case "QUIT":
                self.answer(verb, "221 bye")
                raise EOFError
            case _:
                self.sock.sendall(b"503 5.5.1 not now\r\n")

    def read_message(self):
        if "BODY" in self.hop.script:
            self.answer("BODY", None)
            self.hop.stopped.wait()
        self.unread[:0] = b"\n"
        mail, self.mail = self.mail, Received()
        mail.message = self.read_to(_MESSAGE_END).replace(b"\n.", b"\n")[1:]
        self.hop.received.append(mail)
        everyone = [_address(path) for path in mail.rcpts]
        for group in [[each] for each in everyone] if self.hop.protocol == "lmtp" else [everyone]:
            if self.action("END", "250", group[0]).startswith("250"):
                mail.delivered += group
            self.answer("END", "250 2.0.0 queued at the hop", group[0])

    def action(self, step, default, address=None):
        return self.hop.script.get((step, address), self.hop.script.get(step, default))

    def answer(self, step, default, address=None):
        """The reply's first digit, if it is positive."""
        action = self.action(step, default, address)
        if action == STALL:
            self.hop.stopped.wait()
        if action in (STALL, HANG_UP):
            raise EOFError
        self.sock.sendall(action.encode() + b"\r\n")
        return action[0] if action[0] in "23" else None


def _address(path):
    return path.rpartition(b">")[0].lstrip(b"<").decode(errors="replace")
