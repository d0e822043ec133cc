"""Made-up spam and ham, for the demo and for tests. The texts are in sample_mail.toml."""

import base64
import html
import quopri
import random
import re
import textwrap
import tomllib
from datetime import UTC, datetime, timedelta
from email.header import Header
from email.utils import format_datetime
from functools import cache
from importlib.resources import files
from typing import Any

from bayesd.verdict import Label

_CHOICE = re.compile(r"\{([^{}]*)\}")
_LINK = re.compile(r"https?://\S+")
_FIRST_DAY = datetime(2026, 1, 5, tzinfo=UTC)


def sample_mail(label: Label, count: int, seed: int) -> list[bytes]:
    """Distinct messages with CRLF line ends. The same seed gives the same messages."""
    chance = random.Random(f"{label} {seed}")
    return [compose(chance.choice(_texts()[label]), chance) for _ in range(count)]


def campaign(name: str, count: int) -> list[bytes]:
    """Near-copies of one of the texts that `sample_mail` never uses."""
    chance = random.Random(name)
    return [compose(_texts()["campaign"][name], chance) for _ in range(count)]


def compose(kind: dict[str, Any], chance: random.Random) -> bytes:
    sender = _fill(kind["from"], chance)
    domain = sender.rpartition("@")[2].rstrip(">")
    subject = _fill(kind["subject"], chance)
    date = format_datetime(_FIRST_DAY + timedelta(seconds=chance.randrange(60 * 86400)))
    fields = [
        f"Received: from mail.{domain} (mail.{domain} [{_fill(kind.get('network', '{@network}'), chance)}])\n"
        f"\tby mx.example.com with ESMTP id {chance.getrandbits(40):010X}; {date}",
        f"From: {sender}",
        f"To: {_fill('{@recipient}', chance)}",
        f"Subject: {subject if subject.isascii() else Header(subject, 'utf-8').encode()}",
        f"Date: {date}",
        f"Message-ID: <{chance.getrandbits(80):020x}@{domain}>",
        *_fill(kind.get("headers", ""), chance).splitlines(),
        "MIME-Version: 1.0",
    ]
    lines = [line for line in _fill(kind["body"], chance).splitlines() if line]
    lines.append(f"{_fill('{@reference}', chance)} {chance.getrandbits(40):010X}")
    content = _content(lines, _fill(kind.get("format", "{plain|html|both}"), chance), chance)
    return "\n".join([*fields, content]).replace("\n", "\r\n").encode()


@cache
def _texts() -> dict[str, Any]:
    return tomllib.loads(files("bayesd.cli").joinpath("sample_mail.toml").read_text(encoding="utf-8"))


def _fill(template: str, chance: random.Random) -> str:
    """Settle each {one|other}, {1..9} and {@name}, innermost first."""

    def settle(choice: re.Match[str]) -> str:
        if choice[1].startswith("@"):
            return str(_texts()["words"][choice[1][1:]])
        if numbers := re.fullmatch(r"(\d+)\.\.(\d+)", choice[1]):
            return str(chance.randint(int(numbers[1]), int(numbers[2])))
        return chance.choice(choice[1].split("|"))

    while "{" in template:
        template = _CHOICE.sub(settle, template)
    return template


def _content(paragraphs: list[str], form: str, chance: random.Random) -> str:
    text = "\n\n".join(textwrap.fill(each, 72, break_long_words=False, break_on_hyphens=False) for each in paragraphs)
    if form == "plain":
        return _part("text/plain", text, chance)
    markup = "\n".join(_LINK.sub(r'<a href="\g<0>">\g<0></a>', f"<p>{html.escape(each)} </p>") for each in paragraphs)
    page = _part("text/html", f'<html><body style="{_fill("{@style}", chance)}">\n{markup}\n</body></html>', chance)
    if form == "html":
        return page
    boundary = f"=_{chance.getrandbits(64):016x}"
    parts = "".join(f"--{boundary}\n{part}" for part in (_part("text/plain", text, chance), page))
    return f'Content-Type: multipart/alternative; boundary="{boundary}"\n\n{parts}--{boundary}--\n'


def _part(content_type: str, text: str, chance: random.Random) -> str:
    encoding = chance.choice(["7bit"] * 4 * text.isascii() + ["quoted-printable", "quoted-printable", "base64"])
    data = f"{text}\n".encode()
    body = {"7bit": data, "quoted-printable": quopri.encodestring(data), "base64": base64.encodebytes(data)}[encoding]
    return f"Content-Type: {content_type}; charset=utf-8\nContent-Transfer-Encoding: {encoding}\n\n{body.decode()}"
