"""The ledger as JSON lines, for backups and for other programs. docs/reference.md describes the format."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import zstandard

from bayesd.errors import InputError
from bayesd.mail.addresses import MAX_ADDRESS
from bayesd.mail.extract import Extract
from bayesd.mail.identity import IDENTITY_SIZE
from bayesd.model.personal import SKETCH_SIZE
from bayesd.store.environment import FORMAT
from bayesd.store.migration import Fold, with_new_sketch
from bayesd.store.records import (
    PAIR_DIGEST_SIZE,
    STAMP_SIZE,
    USER_DIGEST_SIZE,
    AnyRecord,
    Erasure,
    Expiry,
    Lesson,
    Route,
    Rule,
    Sent,
    Teaching,
    Undo,
    pack_extract,
    unpack_extract,
)
from bayesd.verdict import Label


class _Line(msgspec.Struct, tag=lambda name: name.strip("_").lower()):
    pass


class _Bayesd(_Line):
    format: int


class _Lesson(_Line):
    stamp: bytes
    time: float
    user: str
    route: Route
    label: Label | None
    identity: bytes
    sketch: bytes
    batch: int
    extract: dict[str, str | int | bool | None] | None
    time_ns: int = 0
    owners: tuple[str, ...] = ()


class _Notice(_Line):
    record: Undo | Erasure | Expiry | Fold | Rule | Sent


class _End(_Line):
    records: int


_decode = msgspec.json.Decoder(_Bayesd | _Lesson | _Notice | _End).decode


@contextmanager
def open_archive(file: Path) -> Iterator[BinaryIO]:
    """The lines of a backup or an export."""
    with file.open("rb") as source:
        is_packed = source.peek(4).startswith(zstandard.FRAME_HEADER)
        yield io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(source)) if is_packed else source


def is_archive(file: Path) -> bool:
    """Whether it opens as one does."""
    with suppress(OSError, ValueError, zstandard.ZstdError), open_archive(file) as lines:
        return isinstance(_decode(lines.readline(100)), _Bayesd)
    return False


def export_lines(records: Iterable[AnyRecord]) -> Iterator[bytes]:
    yield _encode(_Bayesd(FORMAT))
    count = 0
    for record in records:
        count += 1
        yield _encode(_lesson_line(record) if isinstance(record, Teaching) else _Notice(record))
    yield _encode(_End(count))


def import_lines(lines: Iterable[bytes]) -> Iterator[AnyRecord]:
    """Raises InputError, perhaps only at the end, if the lines are not a whole export."""
    count, written_in, opened, closed = 0, FORMAT, False, False
    for number, text in enumerate(lines, 1):
        if not (text := text.removeprefix(b"\xef\xbb\xbf").strip()):
            continue
        try:
            line = _decode(text)
            if isinstance(line, _Bayesd) and (written_in := line.format) > FORMAT:
                raise InputError(f"it has format {line.format}, from a newer release; this one reads {FORMAT}")
            if closed or opened == isinstance(line, _Bayesd):
                raise ValueError("the opening line comes first, and the closing line last")
            opened, closed = True, isinstance(line, _End)
            if isinstance(line, _End) and line.records != count:
                raise ValueError(f"there should be {line.records} records, and there are {count}")
            if isinstance(line, _Lesson | _Notice):
                count += 1
                yield _checked(_notice(line) if isinstance(line, _Notice) else _teaching(line, written_in))
        except (ValueError, TypeError, OverflowError, zstandard.ZstdError) as error:
            raise InputError(f"line {number} is not part of a bayesd backup: {error}") from None
    if not closed:
        raise InputError("it is cut short: the closing line is missing")


def _checked(record: AnyRecord) -> AnyRecord:
    """Keys and users' memories are made by joining these fields, so a wrong size would spoil other records too."""
    _check_size("a stamp", STAMP_SIZE, record.stamp)
    if isinstance(record, Teaching):
        _check_size("the identity", IDENTITY_SIZE, record.lesson.identity)
        if record.lesson.is_automatic and (record.lesson.user or not record.lesson.label):
            raise ValueError("an automatic lesson has a label and no user")
        if record.lesson.label and (record.lesson.user or record.lesson.sketch):
            _check_size("the sketch", SKETCH_SIZE, record.lesson.sketch)
        msgspec.msgpack.encode(record.lesson)  # checks that its numbers can be stored
    elif isinstance(record, Undo):
        _check_size("a stamp", STAMP_SIZE, *record.stamps)
    elif isinstance(record, Rule):
        if len(record.sender.encode()) > MAX_ADDRESS or not record.sender.isprintable() or '"' in record.sender:
            raise ValueError("the rule's sender is no address or domain")
        msgspec.msgpack.encode(record)
    elif isinstance(record, Sent):
        _check_size("the user's digest", USER_DIGEST_SIZE, record.user_digest)
        _check_size("a digest", PAIR_DIGEST_SIZE, *record.pairs)
    elif isinstance(record, Erasure):
        _check_size("the user's digest", USER_DIGEST_SIZE, record.user_digest)
    else:
        _check_size("a stamp", STAMP_SIZE, *record.through)
    return record


def _check_size(name: str, size: int, *values: bytes) -> None:
    if any(len(value) != size for value in values):
        raise ValueError(f"{name} should have {size} bytes")


def _encode(line: _Line) -> bytes:
    return msgspec.json.encode(line) + b"\n"


def _lesson_line(teaching: Teaching) -> _Lesson:
    fields = None
    if teaching.packed_extract:
        stored = msgspec.structs.asdict(unpack_extract(teaching.packed_extract))
        fields = {
            name: value.decode(errors="replace") if isinstance(value, bytes) else value
            for name, value in stored.items()
        }
    return _Lesson(**msgspec.structs.asdict(teaching.lesson), time=teaching.lesson.time, extract=fields)


def _notice(line: _Notice) -> AnyRecord:
    return line.record.as_expiry() if isinstance(line.record, Fold) else line.record


def _teaching(line: _Lesson, written_in: int) -> Teaching:
    lesson = Lesson(**{name: getattr(line, name) for name in Lesson.__struct_fields__})
    fields = {name: value.encode() if isinstance(value, str) else value for name, value in (line.extract or {}).items()}
    packed = pack_extract(Extract(**fields))  # type: ignore[arg-type]
    unpack_extract(packed)  # checks the fields' types
    return Teaching(line.stamp, with_new_sketch(lesson, packed) if written_in < FORMAT else lesson, packed)
