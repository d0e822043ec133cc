"""The mail that is learned and scanned."""

import base64
import random
import re
from dataclasses import dataclass
from pathlib import Path

from bayesd.errors import InputError
from bayesd.verdict import Label

Labelled = list[tuple[Label, bytes]]


@dataclass
class Corpus:
    learned: Labelled
    scanned: Labelled

    @classmethod
    def read(cls, folder: Path, most: int) -> "Corpus":
        """The two halves of a folder in the TREC layout, each of up to `most` messages."""
        index = [line.split() for line in (folder / "index").read_text().splitlines()[: 2 * most]]
        mail = [(label, _as_sent((folder / path).read_bytes())) for label, path in index]
        half = len(mail) // 2
        if len({label for label, _ in mail[:half]}) < 2:
            raise InputError(f"{folder} needs both spam and ham among its first {half} messages")
        return cls(mail[:half], mail[half:])


def with_attachment(message: bytes, size: int) -> bytes:
    """The message with a file of random bytes attached, which takes up `size` bytes as base64."""
    header, _, body = message.partition(b"\r\n\r\n")
    content_field = re.compile(rb"(?im)^content-[^\n]*\n(?:[ \t][^\n]*\n)*")
    header += b"\r\n"
    data = base64.encodebytes(random.Random(message).randbytes(size * 57 // 78)).replace(b"\n", b"\r\n")
    return b"\r\n--=_outer".join(
        [
            content_field.sub(b"", header) + b'Content-Type: multipart/mixed; boundary="=_outer"\r\n',
            b"\r\n%b\r\n%b" % (b"".join(content_field.findall(header)), body),
            b"\r\nContent-Type: application/octet-stream\r\nContent-Transfer-Encoding: base64\r\n\r\n" + data,
            b"--\r\n",
        ]
    )


def save(messages: list[bytes], folder: Path) -> Path:
    """A file for each message, as a Maildir keeps them."""
    folder.mkdir(parents=True)
    for number, message in enumerate(messages):
        (folder / f"{number:06}.eml").write_bytes(message.replace(b"\r\n", b"\n"))
    return folder


def _as_sent(file: bytes) -> bytes:
    return b"\r\n".join(re.sub(rb"\AFrom .*\n", b"", file).splitlines()) + b"\r\n"
