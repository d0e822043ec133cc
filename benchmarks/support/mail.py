"""The mail that is learned and scanned: a corpus's own, and generated messages of set sizes made of its words."""

import base64
import quopri
import random
import re
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bayesd.errors import InputError
from bayesd.evaluation.corpus import from_index
from bayesd.verdict import Label

KB, MB = 1024, 1024 * 1024
CORPUS = "corpus"
# Each kind's size, and how many are scanned for every 4,000 of the corpus
GENERATED = {"2KB": (2 * KB, 600), "7KB": (7 * KB, 500), "50KB": (50 * KB, 200), "1MB": (MB, 100), "25MB": (25 * MB, 8)}

Labelled = list[tuple[Label, bytes]]


@dataclass
class Corpus:
    learned: Labelled
    scanned: Labelled

    @classmethod
    def read(cls, folder: Path, count: int) -> "Corpus":
        """The first `count` messages of a folder in the TREC layout, and as many of the next as it has."""
        mail = [(entry.label, _as_sent(entry.read())) for entry in from_index(folder, 64 * MB)[: 2 * count]]
        if len(mail) <= count or len({label for label, _ in mail[:count]}) < 2:
            raise InputError(f"{folder} needs over {count} messages, with both spam and ham among the first {count}")
        return cls(mail[:count], mail[count:])

    def messages(self, kind: str) -> list[bytes]:
        if kind == CORPUS:
            return [message for _, message in self.scanned]
        size, count = GENERATED[kind]
        writer = _Writer(self._words, random.Random(kind))
        return [writer.message(size) for _ in range(max(1, count * len(self.learned) // 4000))]

    @cached_property
    def _words(self) -> list[str]:
        text = b" ".join(message.partition(b"\r\n\r\n")[2][:1000] for _, message in self.learned)
        return [word.decode() for word in re.findall(rb"(?<= )[A-Za-z]{1,12}(?= )", text)] or ["word"]


def save(messages: list[bytes], folder: Path) -> Path:
    """A file for each message, as a Maildir keeps them."""
    folder.mkdir(parents=True)
    for number, message in enumerate(messages):
        (folder / f"{number:06}.eml").write_bytes(message.replace(b"\r\n", b"\n"))
    return folder


def _as_sent(file: bytes) -> bytes:
    return b"\r\n".join(re.sub(rb"\AFrom .*\n", b"", file).splitlines()) + b"\r\n"


@dataclass
class _Writer:
    words: list[str]
    chance: random.Random

    def message(self, size: int) -> bytes:
        """Plain text if it is small, then HTML with the headers of today's bulk mail, then text and an attachment."""
        head = self._headers(hops=2 if size < 50 * KB else 6) + (self._vendor_headers() if size >= 50 * KB else "")
        room = size - len(head)
        if size < 50 * KB:
            content = self._plain(room)
        elif size < MB:
            content = _multipart("alternative", self._plain(3 * KB), self._html(room - 3 * KB))
        else:
            data = base64.encodebytes(self.chance.randbytes(room * 57 // 78)).decode()
            attachment = f"Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n{data}"
            content = _multipart("mixed", self._plain(2 * KB), attachment)
        return (head + content).replace("\n", "\r\n").encode()

    def _say(self, words: int) -> str:
        return " ".join(self.chance.choices(self.words, k=words))

    def _token(self, size: int) -> str:
        return "\n\t".join(textwrap.wrap(base64.urlsafe_b64encode(self.chance.randbytes(size)).decode(), 72))

    def _headers(self, hops: int) -> str:
        date = "Mon, 5 Jan 2026 09:00:00 +0000"
        received = "".join(
            f"Received: from mx{hop}.example.net ([192.0.2.{self.chance.randrange(255)}])\n"
            f"\tby mx.example.com with ESMTPS id {self._token(9)}; {date}\n"
            for hop in range(hops)
        )
        return (
            f"{received}From: {self._say(2)} <news@example.net>\nTo: inbox@example.com\nSubject: {self._say(7)}\n"
            f"Date: {date}\nMessage-ID: <{self._token(18)}@example.net>\nMIME-Version: 1.0\n"
        )

    def _vendor_headers(self) -> str:
        signatures = ("DKIM-Signature", "ARC-Seal", "ARC-Message-Signature") * 2
        results = "mx.example.com;\n\tdkim=pass header.d=example.net;\n\tspf=pass smtp.mailfrom=example.net"
        fields = [f"{name}: a=rsa-sha256; d=example.net; s=mail;\n\tb={self._token(256)}" for name in signatures]
        fields += [f"Authentication-Results: {results}", f"List-Unsubscribe: <https://example.net/{self._token(30)}>"]
        fields += [f"X-Vendor-{number}: {self._token(900 if number < 3 else 24)}" for number in range(30)]
        return "\n".join(fields) + "\n"

    def _plain(self, size: int) -> str:
        text = textwrap.fill(self._say(size // 3)[:size], 72)
        return f"Content-Type: text/plain; charset=utf-8\n\n{text}\n"

    def _html(self, size: int) -> str:
        style = "font-family:Arial,sans-serif;font-size:14px;line-height:20px;color:#333333;padding:8px 24px"
        page = "<html><head><style>" + f".cell {{{style}}}\n" * 30 + "</style></head><body><table>\n"
        while len(page) < size * 0.9:  # quoted-printable adds the rest
            link = f"https://click.example.net/{self._token(45)}"
            page += f'<tr><td style="{style}"><p>{self._say(14)}&nbsp;<a href="{link}" style="{style}">'
            page += f'{self._say(3)}</a></p><img src="{link}.png" width="600" alt=""></td></tr>\n'
        body = quopri.encodestring(f"{page}</table></body></html>\n".encode()).decode()
        return f"Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n{body}"


def _multipart(subtype: str, *parts: str) -> str:
    content = "".join(f"--=_part\n{part}" for part in parts)
    return f'Content-Type: multipart/{subtype}; boundary="=_part"\n\n{content}--=_part--\n'
