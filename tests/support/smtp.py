"""A listener on a real engine, in a thread of the test's own process, and a client that sends bytes as they are."""

import asyncio
import re
import socket
import tempfile
import threading
from contextlib import ExitStack, closing, contextmanager
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path

import uvloop

from bayesd.protocols import proxy
from bayesd.service.service import Service
from tests.support.mail import open_engine
from tests.support.next_hop import NextHop

SENDER, INBOX, SALES = "office@example.org", "inbox@example.com", "sales@example.com"
_OUR_HEADERS = re.compile(rb"X-Bayesd: [^\r\n]*\r\n(X-Spam-Flag: YES\r\n)?X-Spam-Status: [^\r\n]*\r\n")


def unstamped(message):
    """A filtered message without our headers, which it must have."""
    found = _OUR_HEADERS.search(message)
    return message[: found.start()] + message[found.end() :]


def verdict_of(message):
    return re.search(rb"(?m)^X-Bayesd: (\w+);", message)[1].decode()


def forward(*messages):
    """A report with these messages attached."""
    report = EmailMessage(policy.SMTP)
    report["Subject"] = "Fwd: look"
    report.set_content("Please have a look.")
    for each in messages:
        report.add_attachment(message_from_bytes(each, policy=policy.SMTP))
    report.set_boundary("forwarded")  # rather than a random one
    return report.as_bytes()


class Running:
    """Use it in a `with`. Settings are as for `open_engine`. Without `data` the store is empty."""

    def __init__(self, protocol=proxy, data=None, path=None, **settings):
        self._protocol, self._data, self._path, self._settings = protocol, data, path, settings

    def __enter__(self):
        with ExitStack() as stack:
            self.data = self._data or Path(stack.enter_context(tempfile.TemporaryDirectory())) / "data"
            self._loop = stack.enter_context(closing(uvloop.new_event_loop()))
            thread = threading.Thread(target=self._loop.run_forever, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            self.start(self._serve()).result()
            self._started = stack.pop_all()
        return self

    def __exit__(self, *_):
        with self._started:
            self.start(self._close()).result(30)

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def client(self, hello=True):
        lmtp = self._protocol is proxy and self.service.config.proxy.protocol == "lmtp"
        return Client(self.address, lmtp, hello)

    async def _serve(self):
        self.service = Service(open_engine(self.data, **self._settings))
        if self._path:
            sock = socket.create_server(str(self._path), family=socket.AF_UNIX)
        else:
            sock = socket.create_server(("127.0.0.1", 0))
        self.address = sock.getsockname()
        self.listener = await self._protocol.serve(sock, self.service)

    async def _close(self):
        await self.listener.stop()
        await self.service.close()
        self.service.engine.close()


@contextmanager
def relaying(hop=None, **settings):
    """A next hop, a proxy before it, and a client that has said hello."""
    with hop or NextHop() as hop, Running(proxy__relay=hop.url, **settings) as running, running.client() as client:
        yield hop, running, client


class Client:
    def __init__(self, address, lmtp=False, hello=True):
        self.lmtp = lmtp
        sock = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
        sock.settimeout(60)
        sock.connect(address)
        self.attach(sock)
        if hello:
            assert self.reply().startswith("220 ")
            self.extensions = self.hello()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()
        self.sock.close()

    def attach(self, sock):
        self.sock, self._file = sock, sock.makefile("rb")

    def hello(self):
        return [line[4:] for line in self.say(f"{'LHLO' if self.lmtp else 'EHLO'} client.example.org").splitlines()]

    def reply(self):
        """The next reply, or nothing if the server has closed."""
        lines = [self._file.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(self._file.readline())
        return b"".join(lines).decode().rstrip()

    def say(self, line):
        return self.pipeline(line)[0]

    def pipeline(self, *lines):
        self.sock.sendall(b"".join(line.encode(errors="surrogateescape") + b"\r\n" for line in lines))
        return [self.reply() for _ in lines]

    def envelope(self, recipients=(INBOX,), sender=SENDER, pipelined=True):
        """The replies to MAIL, each RCPT and DATA."""
        lines = [f"MAIL FROM:<{sender}>", *(f"RCPT TO:<{each}>" for each in recipients), "DATA"]
        return self.pipeline(*lines) if pipelined else [self.say(line) for line in lines]

    def data(self, message, replies=1):
        self.sock.sendall((b"\r\n" + message).replace(b"\r\n.", b"\r\n..")[2:] + b".\r\n")
        return [self.reply() for _ in range(replies)]

    def send(self, message, recipients=(INBOX,), sender=SENDER, pipelined=True):
        """The reply that settles each recipient's fate, as a mail server would take it."""
        mail, *rcpts, go_ahead = self.envelope(recipients, sender, pipelined)
        accepted = sum(each.startswith("2") for each in rcpts)
        if go_ahead.startswith("354"):
            results = self.data(message, accepted) if self.lmtp else self.data(message) * accepted
        else:
            results = [go_ahead] * accepted
            assert self.say("RSET").startswith("250")
        if not mail.startswith("2"):
            return [mail] * len(rcpts)
        return [results.pop(0) if each.startswith("2") else each for each in rcpts]

    def codes(self, *args, **options):
        return [int(reply[:3]) for reply in self.send(*args, **options)]
