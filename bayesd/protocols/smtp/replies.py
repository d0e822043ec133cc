"""Every reply of our own. Our faults are 4xx and vague; the detail goes to the log."""

import re

from bayesd.protocols.listener import Reason

Reply = bytes
"""A whole reply as it crosses the wire, with its line ends."""

OK = b"250 2.0.0 Ok\r\n"
DELIVERED = b"250 2.0.0 Delivered\r\n"
CANNOT_VERIFY = b"252 2.0.0 Send mail to find out\r\n"
BYE = b"221 2.0.0 Bye\r\n"
START_TLS = b"220 2.0.0 Ready to start TLS\r\n"
START_DATA = b"354 End data with <CR><LF>.<CR><LF>\r\n"

OUR_FAULT = b"451 4.3.0 Local fault, try again later\r\n"
NEXT_HOP_FAULT = b"451 4.4.1 The next hop did not answer, try again later\r\n"
NO_SMTPUTF8 = b"451 4.6.7 The next hop does not offer SMTPUTF8, which this address needs\r\n"
NOT_FOR_ALL = b"451 4.3.0 The next hop did not take the message for every recipient, try again later\r\n"
STILL_DEFERRED = b"451 4.3.0 An earlier command was deferred, try again later\r\n"
NO_ROOM = b"452 4.3.1 Too much mail in progress, try again later\r\n"
TOO_MANY_RECIPIENTS = b"452 4.5.3 Too many recipients\r\n"
SEND_SEPARATELY = b"452 4.5.3 Send to this recipient in another transaction\r\n"

UNKNOWN_COMMAND = b"500 5.5.2 Command not recognized\r\n"
LINE_TOO_LONG = b"500 5.5.2 Command line too long\r\n"
CONTROL_CHARACTER = b"500 5.5.2 Control character in command\r\n"
BAD_SYNTAX = b"501 5.5.4 Syntax error in parameters\r\n"
NO_TLS = b"502 5.5.1 STARTTLS is not offered\r\n"
IN_TRANSACTION = b"503 5.5.1 Not allowed within a mail transaction\r\n"
NEED_MAIL = b"503 5.5.1 Send MAIL first\r\n"
NEED_RECIPIENT = b"503 5.5.1 No valid recipients\r\n"
SPAM = b"550 5.7.1 Message rejected as spam\r\n"

TOO_MANY_ERRORS = b"421 4.7.0 Too many errors, closing\r\n"
WRONG_PROTOCOL = b"421 4.3.5 One side speaks SMTP and the other LMTP; see proxy.protocol, closing\r\n"
CLOSING_ON_FAULT = b"421 4.3.0 Local fault, closing\r\n"
FAREWELLS: dict[Reason, Reply] = {
    "network": b"421 4.7.1 Your address is not in server.networks, closing\r\n",
    "connections": b"421 4.3.2 Too many connections, try again later\r\n",
    "buffered": b"421 4.3.1 Too much mail in progress, try again later\r\n",
    "idle": b"421 4.4.2 Idle for too long, closing\r\n",
    "slow": b"421 4.4.2 The message took too long to arrive, closing\r\n",
    "stopping": b"421 4.3.2 Shutting down, connect again\r\n",
}

_STATUS = {"500": "5.5.2 ", "501": "5.5.4 ", "502": "5.5.1 ", "503": "5.5.1 "}
_UNPRINTABLE = re.compile(r"[^ -~]")
_MOST_TEXT = 480  # RFC 5321, 4.5.3.1.5


def too_large(limit: int) -> Reply:
    return compose(552, [f"5.3.4 The message is larger than the limit of {limit} bytes"])


def compose(code: int, lines: list[str]) -> Reply:
    """A reply in which no text, whoever wrote it, can begin a line."""
    *first, last = [_UNPRINTABLE.sub("?", line[:_MOST_TEXT]) for line in lines]
    return "".join([*(f"{code}-{line}\r\n" for line in first), f"{code} {last}\r\n"]).encode()


def from_aiosmtpd(line: str, verb: str) -> Reply:
    """Its replies lack the enhanced codes that we advertise. That to HELO must have none (RFC 2034, 3)."""
    status = "" if verb == "HELO" and line.startswith("2") else _STATUS.get(line[:3], f"{line[0]}.0.0 ")
    return f"{line[:4]}{status}{line[4:]}\r\n".encode()


def text(reply: Reply) -> str:
    """For the log."""
    return reply.decode(errors="replace").strip()


def is_positive(reply: Reply) -> bool:
    return reply < b"4"


def is_temporary(reply: Reply) -> bool:
    return reply.startswith(b"4")
