"""The envelope as one next hop can take it: a parameter is left out only if the hop lacks its extension."""

from collections.abc import Container, Mapping

from bayesd.protocols.smtp.commands import Command

_PREFIXES = {"MAIL": b"MAIL FROM:", "RCPT": b"RCPT TO:", "DATA": b"DATA"}
_EXTENSION_OF = {
    b"SIZE": b"SIZE",
    b"BODY": b"8BITMIME",
    b"SMTPUTF8": b"SMTPUTF8",
    b"AUTH": b"AUTH",
    **dict.fromkeys((b"RET", b"ENVID", b"NOTIFY", b"ORCPT"), b"DSN"),
}
_MAX_XFORWARD = 510


def command_line(command: Command, extensions: Container[bytes]) -> bytes:
    line = _PREFIXES[command.verb] + command.path
    for parameter in command.parameters:
        needed = _EXTENSION_OF.get(parameter.partition(b"=")[0].upper())
        if needed is None or needed in extensions:
            line += b" " + parameter
    return line + b"\r\n"


def xforward_lines(attributes: dict[bytes, bytes], extensions: Mapping[bytes, list[bytes]]) -> list[bytes]:
    """The attributes that the hop knows, in as few commands as their length allows."""
    lines: list[bytes] = []
    known = extensions.get(b"XFORWARD", ())
    for word in [b" %b=%b" % pair for pair in attributes.items() if pair[0] in known]:
        if not lines or len(lines[-1]) + len(word) > _MAX_XFORWARD:
            lines.append(b"XFORWARD")
        lines[-1] += word
    return [line + b"\r\n" for line in lines]


def needs_smtputf8(command: Command, sender: Command) -> bool:
    """RFC 6531, 3.2: such an address must not go to a server without the extension."""
    return not command.path.isascii() and b"SMTPUTF8" in map(bytes.upper, sender.parameters)
