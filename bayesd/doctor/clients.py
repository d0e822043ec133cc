"""Small blocking clients for SMTP, LMTP and our API, over TCP or a Unix socket."""

import http.client
import smtplib
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from bayesd.address import Address

TIMEOUT_SECONDS = 10


def connect(address: Address) -> socket.socket:
    if not isinstance(address, str):
        return socket.create_connection(address, TIMEOUT_SECONDS)
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.settimeout(TIMEOUT_SECONDS)
        sock.connect(address)
    except OSError:
        sock.close()
        raise
    return sock


@contextmanager
def mail_client(address: Address, protocol: str, our_name: str) -> Iterator[smtplib.SMTP]:
    """A session that has been greeted. Any fault is an OSError, as smtplib's own are."""
    with closing((smtplib.LMTP if protocol == "lmtp" else smtplib.SMTP)(local_hostname=our_name)) as client:
        client.sock = connect(address)
        expect(220, client.getreply())
        expect(250, client.ehlo())
        yield client
        with suppress(OSError):
            client.quit()


def expect(code: int, reply: tuple[int, bytes]) -> str:
    text = reply[1].decode(errors="replace")
    if reply[0] != code:
        raise smtplib.SMTPException(f"it answered {reply[0]} {text[:200]}")
    return text


def http_request(address: Address, path: str, token: str = "", body: bytes | None = None) -> bytes:
    """The body of a 200 answer. Any fault is an OSError."""
    with closing(http.client.HTTPConnection("localhost")) as client:
        client.sock = connect(address)
        try:
            client.request(
                "GET" if body is None else "POST", path, body, {"Authorization": f"Bearer {token}"} if token else {}
            )
            answer = client.getresponse()
            content = answer.read()
        except http.client.HTTPException as error:
            raise OSError(f"its answer was not HTTP: {error!r}") from None
    if answer.status != 200:
        raise OSError(f"{path} answered {answer.status} {answer.reason}")
    return content


def cause(error: OSError | UnicodeError) -> str:
    return getattr(error, "strerror", None) or str(error)
