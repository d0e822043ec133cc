"""Talking to a running daemon as its users do."""

import smtplib

from tests.support.api import Api


def api(daemon, verb, message=None, **query):
    """POST a message, or GET without one."""
    client, path = Api(daemon), f"/api/{verb}"
    return client.get(path, **query) if message is None else client.post(path, message, **query)


def send(daemon, message, recipient="inbox@example.com"):
    with smtplib.SMTP(*daemon.address("proxy"), local_hostname="client.example.org", timeout=30) as client:
        client.sendmail("office@example.org", [recipient], message)


def delivered(daemon):
    """The messages in the default Maildir and its Junk folder, oldest first."""
    files = sorted((daemon.data / "Maildir").glob("**/new/*"), key=lambda file: file.stat().st_mtime_ns)
    return [file.read_bytes() for file in files]
