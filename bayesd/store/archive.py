"""The ledger as JSON lines, for backups and for other programs. docs/store.md describes the format."""

from collections.abc import Iterable, Iterator

import msgspec

from bayesd.errors import InputError
from bayesd.mail.extract import Extract
from bayesd.store.environment import FORMAT
from bayesd.store.records import AnyRecord, Erasure, Fold, Lesson, Route, Teaching, Undo, pack_extract, unpack_extract
from bayesd.store.snapshot import Snapshot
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
    extract: dict[str, str | int] | None


class _Notice(_Line):
    record: Undo | Erasure | Fold


class _End(_Line):
    records: int


_decode = msgspec.json.Decoder(_Bayesd | _Lesson | _Notice | _End).decode


def export_lines(snapshot: Snapshot) -> Iterator[bytes]:
    yield _encode(_Bayesd(FORMAT))
    count = 0
    for record in snapshot.records():
        count += 1
        yield _encode(_lesson_line(record) if isinstance(record, Teaching) else _Notice(record))
    yield _encode(_End(count))


def import_lines(lines: Iterable[bytes]) -> Iterator[AnyRecord]:
    """Raises InputError, perhaps only at the end, if the lines are not a whole export."""
    count, opened, closed = 0, False, False
    for number, text in enumerate(lines, 1):
        if not (text := text.removeprefix(b"\xef\xbb\xbf").strip()):
            continue
        try:
            line = _decode(text)
            if isinstance(line, _Bayesd) and line.format > FORMAT:
                raise InputError(f"it has format {line.format}, from a newer release; this one reads {FORMAT}")
            if closed or opened == isinstance(line, _Bayesd):
                raise ValueError("the opening line comes first, and the closing line last")
            opened, closed = True, isinstance(line, _End)
            if isinstance(line, _End) and line.records != count:
                raise ValueError(f"there should be {line.records} records, and there are {count}")
            if isinstance(line, _Lesson | _Notice):
                count += 1
                yield line.record if isinstance(line, _Notice) else _teaching(line)
        except (ValueError, TypeError) as error:
            raise InputError(f"line {number} is not part of a bayesd backup: {error}") from None
    if not closed:
        raise InputError("it is cut short: the closing line is missing")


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


def _teaching(line: _Lesson) -> Teaching:
    lesson = Lesson(**{name: getattr(line, name) for name in Lesson.__struct_fields__})
    fields = {name: value.encode() if isinstance(value, str) else value for name, value in (line.extract or {}).items()}
    packed = pack_extract(Extract(**fields))  # type: ignore[arg-type]
    unpack_extract(packed)  # checks the fields' types
    return Teaching(line.stamp, lesson, packed)
