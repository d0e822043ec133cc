"""Where to listen and where to relay, as operators write it."""

from pathlib import Path
from typing import Literal, NamedTuple

BACKLOG = 4096
"""For listen(2). An event loop calls that again on a socket that it is given, so it must be told the same."""

Address = tuple[str, int] | str
"""A host and port, or the path of a Unix socket, as the socket module takes them."""


class NextHop(NamedTuple):
    protocol: Literal["smtp", "lmtp"]
    address: Address


def parse_address(text: str) -> Address:
    """Read HOST:PORT, [IPV6]:PORT, unix:PATH or /PATH."""
    if text.startswith(("unix:", "/", "./")) and (path := text.removeprefix("unix:")):
        return path
    host, _, port = text.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and int(port) < 65536):
        raise ValueError(f"{text!r} is not HOST:PORT or unix:PATH")
    return host.strip("[]"), int(port)


def format_address(address: Address) -> str:
    if isinstance(address, str):
        return f"unix:{address}"
    host, port = address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def parse_relay(text: str) -> NextHop | Path:
    """Read smtp://ADDRESS, lmtp://ADDRESS or maildir:PATH."""
    scheme, _, rest = text.partition(":")
    match scheme.lower():
        case "maildir" if rest:
            return Path(rest).expanduser()
        case "smtp":
            return NextHop("smtp", parse_address(rest.removeprefix("//")))
        case "lmtp":
            return NextHop("lmtp", parse_address(rest.removeprefix("//")))
    raise ValueError(f"{text!r} is not smtp://HOST:PORT, lmtp://HOST:PORT or maildir:PATH")
