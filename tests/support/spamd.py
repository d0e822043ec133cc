"""Clients of the spamd protocol: raw bytes, and SpamAssassin's own."""

import socket
import subprocess

from tests.support.programs import program


def request(verb, message=b"", *headers, version="1.5"):
    lines = [f"{verb} SPAMC/{version}", f"Content-length: {len(message)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + message


def exchange(address, data):
    """Send, half-close, and read until the server closes."""
    with socket.create_connection(address, timeout=60) as link, link.makefile("rb") as replies:
        link.sendall(data)
        link.shutdown(socket.SHUT_WR)
        return replies.read()


def spamc(address, *flags, message=b""):
    host, port = address
    command = [program("spamc"), "-F", "/dev/null", "-d", host, "-p", str(port), "--no-safe-fallback", *flags]
    return subprocess.run(command, input=message, capture_output=True, timeout=60)
