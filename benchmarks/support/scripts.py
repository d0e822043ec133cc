"""What a client says in each protocol, and the reply that proves success. All is made before the clock starts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support import milter
from tests.support.spamd import request

USER = "inbox@example.com"
Address = tuple[str, int]


class Step(NamedTuple):
    """The reply is whole when it matches `until`, or else when the server closes. It must then hold `proof`."""

    send: bytes
    until: re.Pattern[bytes] | None
    proof: bytes = b""


@dataclass
class Script:
    address: Address
    message: Callable[[bytes], list[Step]]
    opening: list[Step] = field(default_factory=list)
    closing: list[Step] = field(default_factory=list)
    kept_open: bool = False


def _command(line: str, code: int = 250) -> Step:
    return Step(f"{line}\r\n".encode() if line else b"", _LAST_LINE, b"%d " % code)


_LAST_LINE = re.compile(rb"(?m)^\d{3} .*\r\n\Z")
_AFTER_ENVELOPE = re.compile(rb"(?m)^[345]\d\d .*\r\n\Z")
_MILTER_VERDICT = re.compile(rb"(?:\0\0\0\x01[acdrt]|\0\0\0.y.*\0)\Z", re.DOTALL)


def smtp(address: Address, *, hello: str = "EHLO", kept_open: bool = True) -> Script:
    """Postfix pipelines on a connection that it keeps, and not on the single-use ones before its queue."""
    commands = ["MAIL FROM:<office@example.org>", f"RCPT TO:<{USER}>"]
    if kept_open:
        envelope = [Step("\r\n".join([*commands, "DATA", ""]).encode(), _AFTER_ENVELOPE, b"354 ")]
    else:
        envelope = [*map(_command, commands), _command("DATA", 354)]
    return Script(
        address,
        lambda message: [*envelope, Step(message.replace(b"\n.", b"\n..") + b".\r\n", _LAST_LINE, b"250 ")],
        opening=[_command("", 220), _command(f"{hello} client.example.org")],
        closing=[_command("QUIT", 221)],
        kept_open=kept_open,
    )


def milter_session(address: Address) -> Script:
    """One message a connection, with the steps that this milter asks for."""
    with milter.MilterClient(address) as client:
        wanted = client.steps

    def steps(message: bytes) -> list[Step]:
        said = milter.session_steps(wanted) + milter.message_steps(message, wanted, [USER])
        assert not any(milter.is_answered(command, wanted) for command, _ in said)
        return [Step(milter.encode(said), _MILTER_VERDICT, b"\0\0\0\1a")]

    options = Step(milter.offer(), re.compile(rb"\A\0\0\0.O.{12}", re.DOTALL))
    return Script(address, steps, opening=[options], closing=[Step(milter.frame(b"Q"), None)])


def spamd(address: Address, verb: str = "CHECK", *headers: str) -> Script:
    return Script(address, lambda message: [Step(request(verb, message, f"User: {USER}", *headers), None, b" 0 EX_OK")])


def http(address: Address, path: str, *headers: str, proof: bytes = b"HTTP/1.1 200") -> Script:
    """One request a connection, as curl and rspamc make them."""

    def head(length: int) -> bytes:
        lines = [f"POST {path} HTTP/1.1", "Host: 127.0.0.1", "Connection: close", f"Content-Length: {length}", *headers]
        return "\r\n".join([*lines, "", ""]).encode()

    return Script(address, lambda message: [Step(head(len(message)) + message, None, proof)])
