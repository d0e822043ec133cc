"""The commands that make up an envelope. Addresses and parameters keep the bytes that the client wrote."""

import re
from typing import Literal

import msgspec

XFORWARD_NAMES = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")

# A path ends at the first > outside quotes. Anything odder is taken as one word, for the next hop to judge.
_PATH = r' *(?:(<(?:[^>"]++|"(?:[^"\\]|\\.)*+")*+>)(?![^ \t])|([^ \t]+))(.*)'
_ARGUMENTS = {"MAIL": re.compile("(?ai:FROM) *:" + _PATH), "RCPT": re.compile("(?ai:TO) *:" + _PATH)}
_SIZE = re.compile(rb"(?i)SIZE=(\d+)")


class Command(msgspec.Struct, frozen=True):
    verb: Literal["MAIL", "RCPT", "DATA"]
    path: bytes = b""
    """With its angle brackets."""
    parameter_text: bytes = b""
    """In one piece, since thousands of tiny parameters would take twenty times the memory as a list."""

    @property
    def parameters(self) -> list[bytes]:
        return self.parameter_text.split()

    @property
    def size(self) -> int:
        """About how much memory it takes up."""
        return 200 + len(self.path) + len(self.parameter_text)

    @property
    def address(self) -> str:
        """For the engine and the log. It is empty for the null sender."""
        return self.path.strip(b"<> \t").decode(errors="replace")

    @property
    def declared_size(self) -> int:
        for parameter in self.parameters:
            if found := _SIZE.fullmatch(parameter):
                return int(found[1])
        return 0


DATA = Command("DATA")


def parse_command(verb: Literal["MAIL", "RCPT"], argument: str) -> Command | None:
    """Read what follows MAIL or RCPT, decoded with `surrogateescape`."""
    found = _ARGUMENTS[verb].match(argument)
    if not found:
        return None
    path, word, parameters = found.groups()
    if not path:
        path = word if word.startswith("<") else f"<{word}>"
    if verb == "RCPT" and path == "<>":
        return None
    return Command(verb, _encode(path), _encode(parameters))


def parse_xforward(argument: str) -> dict[bytes, bytes] | None:
    """Postfix's XFORWARD_README. The values stay in xtext, as they will be passed on."""
    attributes = {}
    for word in _encode(argument).split():
        name, equals, value = word.partition(b"=")
        name = name.upper()
        if not equals or name.decode("latin-1") not in XFORWARD_NAMES:
            return None
        attributes[name] = value
    return attributes or None


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
