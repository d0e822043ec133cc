"""Small messages and trained stores for tests."""

import os
from functools import cache
from pathlib import Path

from bayesd.cli.sample_mail import sample_mail
from bayesd.config import load_config
from bayesd.engine.engine import Engine
from bayesd.engine.samples import read_sample
from bayesd.mail.mime import read_message
from bayesd.verdict import OPERATOR

BOUNCE_FORMS = {
    "plain": ("text/plain", "message/delivery-status", "message/rfc822"),
    "html": ("text/html", "message/delivery-status", "message/rfc822"),
    "headers only": ("text/plain", "message/delivery-status", "text/rfc822-headers"),
    "international": ("text/plain", "message/global-delivery-status", "message/global"),
}


def message(subject="Hello", body="Some words.", sender="office@example.org", headers=""):
    text = f"From: {sender}\nTo: inbox@example.com\nSubject: {subject}\n{headers}\n{body}\n"
    return text.replace("\n", "\r\n").encode()


@cache
def samples(label, count, seed=0):
    """Distinct sample messages of one label, with CRLF line ends. Another seed gives other messages."""
    return sample_mail(label, count, seed)


def open_engine(data, **settings):
    """An engine on a store that is made if need be. Settings are written as `store__max_lessons=100`."""
    overrides = {name.replace("__", "."): value for name, value in settings.items()}
    return Engine(load_config(Path(os.devnull), {"data": str(data), **overrides}), create=True, durable=False)


def train(data, count=150):
    """Teach a store, as the operator, enough sample mail to give firm verdicts on other `samples`."""
    engine = open_engine(data)
    labelled = [(read_sample(raw), label) for label in ("spam", "ham") for raw in samples(label, count)]
    engine.learn(labelled, OPERATOR, "cli", batch=1)
    engine.settle()
    engine.close()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def bounce(returned, site="example.net", route=b"", form="plain"):
    """A delivery status notification (RFC 3464) from a site's mail server. `route` is fields to put first."""
    notice = (
        f"This is the mail server of {site}. Your message could not be delivered to one or more of its recipients, "
        "and no further attempt will be made. The reason is given below, and the message itself is attached. "
        "If you need help, write to the postmaster and include this report.\n\n550 5.1.1 No such user here"
    )
    shown, status, enclosed = BOUNCE_FORMS[form]
    if form == "headers only":
        returned = read_message(returned).headers
    parts = [(shown, f"{notice}\n"), (status, f"Reporting-MTA: dns; {site}\n")]
    body = "".join(f"--report\nContent-Type: {kind}\n\n{text}" for kind, text in parts)
    body += f"--report\nContent-Type: {enclosed}\n"
    kind = "Content-Type: multipart/report; report-type=delivery-status; boundary=report\n"
    return route + message("Mail returned", body, f"MAILER-DAEMON@{site}", kind) + returned + b"\r\n--report--\r\n"
