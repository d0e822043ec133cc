"""Talking to a running daemon as its users do."""

import json
import smtplib
import urllib.parse
import urllib.request


def api(daemon, verb, message=None, **query):
    """POST a message, or GET without one."""
    url = daemon.url(f"/api/{verb}?{urllib.parse.urlencode(query)}")
    request = urllib.request.Request(url, message, {"Authorization": f"Bearer {daemon.token}"})
    with urllib.request.urlopen(request, timeout=30) as reply:
        return json.load(reply)


def send(daemon, message, recipient="inbox@example.com"):
    with smtplib.SMTP(*daemon.address("proxy"), local_hostname="client.example.org", timeout=30) as client:
        client.sendmail("office@example.org", [recipient], message)


def delivered(daemon):
    """The messages in the default Maildir and its Junk folder, oldest first."""
    files = sorted((daemon.data / "Maildir").glob("**/new/*"), key=lambda file: file.stat().st_mtime_ns)
    return [file.read_bytes() for file in files]
