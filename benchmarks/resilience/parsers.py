"""Each parser that we wrote, as a function of any bytes that fails if one of its promises is broken."""

import asyncio
import io
import math
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from bayesd.config import Headers, Scoring, Users
from bayesd.engine.check import ledger_faults
from bayesd.engine.samples import read_sample
from bayesd.engine.users import UserNames
from bayesd.errors import ConfigError, InputError
from bayesd.evaluation.corpus import from_index
from bayesd.mail import mbox
from bayesd.mail.extract import extract
from bayesd.mail.our_headers import find_id, own_names, with_verdict
from bayesd.mail.reports import unwrap
from bayesd.model.features import featurize_all
from bayesd.model.model import Model
from bayesd.protocols import milter_codec, spamd_codec
from bayesd.protocols.delivery.connection import HopConnection
from bayesd.protocols.smtp.commands import parse_command, parse_xforward
from bayesd.protocols.smtp.data import DataReader, wire_writes
from bayesd.store.archive import export_lines, import_lines
from bayesd.store.ledger import Ledger
from bayesd.store.records import make_stamp, unpack_extract
from bayesd.verdict import Score
from tests.support import milter
from tests.support.buffer import new_buffer
from tests.support.mail import message, samples
from tests.support.smtp import forward
from tests.support.spamd import request

_SPAM, _ID = Score("spam", 9.0, 3.0), "1" * 48
_LIMIT = 20_000


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]


def _mail() -> list[bytes]:
    hidden = '<style>.a{display:none}</style><p class=a>One</p><!-- two --><a href="//example.net">&#51;&amp;</a>'
    page = message("=?utf-8?b?w6k=?=", hidden, headers="Content-Type: text/html; charset=koi8-r\n")
    return [*samples("spam", 8), *samples("ham", 8), page, forward(page), with_verdict(page, _SPAM, _ID, Headers())]


def _pieces(data: bytes) -> list[bytes]:
    """The same bytes in small pieces, of a size that varies from input to input."""
    size = 1 + len(data) // 50 + len(data) % 3
    return [data[start : start + size] for start in range(0, len(data), size)]


@cache
def _model() -> Model:
    return Model(Scoring(table_bits=12))


def _extract(data: bytes) -> None:
    reading = extract(data)
    assert math.isfinite(_model().score_all(featurize_all([reading]))[0].log_odds)
    for text in (reading.subject, reading.sender, reading.text, reading.headers, reading.links, reading.markup):
        assert len(text.decode()) < _LIMIT
    with suppress(InputError):
        assert unpack_extract(read_sample(data).packed_extract) == reading


def _our_headers(data: bytes) -> None:
    filtered = with_verdict(data, _SPAM, _ID, Headers())
    assert find_id(filtered) == _ID
    assert with_verdict(filtered, _SPAM, _ID, Headers()).count(b"X-Bayesd:") <= filtered.count(b"X-Bayesd:")
    if b"x-" not in data.lower():
        assert re.sub(rb"(?s)X-Bayesd: .*?required=5.0\r?\n(X-Bayesd-Stray: \r?\n)?", b"", filtered, count=1) == data


def _reports(data: bytes) -> None:
    with suppress(InputError):
        assert all(each.message is not None or each.receipt_id for each in unwrap(data))


def _mbox(data: bytes) -> None:
    if (start := mbox.opening(data)) is not None:
        entries = [entry for *_, entry in mbox.split(b"", io.BytesIO(data[start:]).read, len(data))]
        pieces = iter(_pieces(data[start:]))
        assert entries == [entry for *_, entry in mbox.split(b"", lambda _: next(pieces, b""), len(data))]
        assert b"".join(entries) == data[start:]
        assert all(len(mbox.unpack(entry)) < len(entry) for entry in entries)


def _smtp_command(data: bytes) -> None:
    argument = data.partition(b"\n")[0].replace(b"\r", b"").decode("utf-8", "surrogateescape")
    for command in filter(None, (parse_command("MAIL", argument), parse_command("RCPT", argument))):
        assert command.path.startswith(b"<") and command.declared_size >= 0
    assert all(value.split() in ([], [value]) for value in (parse_xforward(argument) or {}).values())


def _read_data(pieces: list[bytes]) -> bytes:
    received = bytearray()
    reader = DataReader(received.extend)
    assert any(reader.feed(piece) is not None for piece in pieces)
    return bytes(received)


def _smtp_data(data: bytes) -> None:
    data += b"\r\n.\r\n"
    received = _read_data([data])
    assert _read_data(_pieces(data)) == received
    sent = b"".join(chain.from_iterable(wire_writes(_pieces(received))))
    assert sent.splitlines().index(b".") == len(sent.splitlines()) - 1  # one message, whatever ends a line
    assert _read_data([sent]) == received


def _smtp_reply(data: bytes) -> None:
    async def read(pieces: list[bytes]) -> list[bytes]:
        link = HopConnection(1, lambda _: None)
        link.connection_made(mock.Mock(spec=["abort"]))
        for piece in pieces:
            if not link.fault:
                link.data_received(piece)
        link.eof_received()
        return await link.replies()

    replies = _loop().run_until_complete(read([data]))
    assert replies == _loop().run_until_complete(read(_pieces(data)))
    assert all(data.startswith(reply) and reply.splitlines()[-1][3:4] != b"-" for reply in replies)


_loop = cache(asyncio.new_event_loop)


def _milter(data: bytes) -> None:
    def events(pieces: list[bytes]) -> Iterator[object]:
        session = milter_codec.Session(buffer := new_buffer(_LIMIT), 10, own_names(Headers()))
        try:
            for piece in pieces:
                session.receive(piece)
                for event in iter(session.next_event, None):
                    if isinstance(event, milter_codec.Mail):
                        buffer.clear()
                    yield "quit" if isinstance(event, milter_codec.Quit) else event
        except InputError as error:
            yield str(error)

    assert [*events([data])] == [*events(_pieces(data))]


def _spamd(data: bytes) -> None:
    def outcome(pieces: list[bytes]) -> object:
        received = bytearray()
        reader = spamd_codec.RequestReader(_LIMIT, received.extend)
        try:
            asked = next(filter(None, map(reader.receive, pieces)), None) or reader.end()
            return asked, b"".join(spamd_codec.inflated(bytes(received))) if asked.is_compressed else received
        except spamd_codec.Refusal as refusal:
            assert refusal.reply.count(b"\n") == 1
            return refusal.status

    assert outcome([data]) == outcome(_pieces(data))


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bayesd-parser-") as folder:
        yield Path(folder)


def _archive(data: bytes) -> None:
    """What is not refused must make a sound store, which can be read for scoring and exported again."""
    with suppress(InputError):
        records = [*import_lines(data.splitlines())]
        with _scratch() as folder, closing(Ledger(folder, create=True, durable=False)) as ledger:
            with ledger.write() as commit:
                for record in records:
                    commit.enter(record)
            assert not ledger_faults(ledger) and [*export_lines(ledger.records())]
            with ledger.read() as snapshot:
                assert all(snapshot.memory(lesson.user) for lesson in snapshot.in_force() if lesson.is_personal)
            ledger.teach([(read_sample(message()), "spam")], "", "cli", 0, ())


def _archives() -> list[bytes]:
    with _scratch() as folder, closing(Ledger(folder, create=True, durable=False)) as ledger:
        ledger.node = b"node"
        with ledger.write() as commit:
            commit.advance(make_stamp(1 << 62, ledger.node))  # later stamps follow this one, and not the clock
        for subject, label in (("a", "spam"), ("a", None), ("b", "ham")):
            ledger.teach([(read_sample(message(subject)), label)], "inbox@example.com", "api", 0, ())
        ledger.undo([ledger.labels(read_sample(message("b")).identity)[0].stamp])
        ledger.erase("sales@example.com")
        return [b"".join(export_lines(ledger.records()))]


def _aliases(data: bytes) -> None:
    with _scratch() as folder, suppress(ConfigError):
        (folder / "aliases").write_bytes(data)
        users = UserNames(Users(alias_file=str(folder / "aliases")))
        assert all(users.recipient(word) for word in data.decode(errors="replace").split())


def _index(data: bytes) -> None:
    with _scratch() as folder, suppress(InputError):
        (folder / "index").write_bytes(data)
        (folder / "1").write_bytes(message())
        assert all(entry.label in ("spam", "ham") for entry in from_index(folder, _LIMIT))


def _milter_sessions() -> list[bytes]:
    said = [milter.session_steps(0) + milter.message_steps(each, 0, login="inbox") for each in _mail()[-4:]]
    return [milter.offer() + milter.encode(steps) + milter.frame(b"Q") for steps in said]


TARGETS = {
    "extract": Target(_extract, _mail),
    "stamp": Target(_our_headers, _mail),
    "reports": Target(_reports, lambda: [*_mail()[-3:], forward(*_mail()[:2]), message(body=_mail()[-1].decode())]),
    "mbox": Target(_mbox, lambda: [(b"From a@example.org Mon Jan  5 09:00:00 2026\n" + message(body=">From ")) * 2]),
    "smtp-command": Target(_smtp_command, lambda: [b'FROM:<"a b"@example.org> SIZE=10', b"TO: a", b"NAME=a ADDR=::1"]),
    "smtp-data": Target(_smtp_data, lambda: [message(body="..a\n.\rb")]),
    "smtp-reply": Target(_smtp_reply, lambda: [b"250-hop.example.com\r\n250-SIZE 1\r\n250 DSN\r\n", b"421 Bye\r\n"]),
    "milter": Target(_milter, _milter_sessions),
    "spamd": Target(
        _spamd, lambda: [request("CHECK", message(), "User: a"), request("TELL", zlib.compress(b"a"), "Compress: zlib")]
    ),
    "archive": Target(_archive, _archives),
    "aliases": Target(_aliases, lambda: [b"# Roles\nsales@example.com inbox@example.com\nall: a,\n b\nb+c: sales\n"]),
    "index": Target(_index, lambda: [b"# Order\nspam 1\nHAM ./1\r\n"]),
}
