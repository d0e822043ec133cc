"""Labelled mail in replay order: from a TREC index, or from a site's own mailboxes."""

import os
from collections.abc import Callable, Iterator, Sequence
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bayesd.config import Folders
from bayesd.errors import InputError
from bayesd.mail.evidence import Sifter
from bayesd.mail.mailboxes import Item, items, too_large
from bayesd.mail.mime import read_message
from bayesd.mail.other_filters import as_sent
from bayesd.verdict import Label

_LABELS: dict[str, Label] = {"spam": "spam", "ham": "ham"}
_INDEX_PLACES = ("index", "full/index")


class Entry(NamedTuple):
    label: Label
    read: Callable[[], bytes]


def from_index(path: Path, max_size: int) -> list[Entry]:
    """The messages that an index of `label path` lines names. `path` is the index, or the corpus's folder."""
    index = _find_index(path) if os.path.isdir(path) else path  # noqa: PTH112 - Path.is_dir may raise
    entries = []
    try:
        with index.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip() and not line.lstrip().startswith("#"):
                    entries.append(_entry(line.strip(), index.parent, max_size, f"{index}, line {number}"))
    except OSError as error:
        raise InputError(f"cannot read {index}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{index} is not an index in UTF-8 text; unpack it, or save it as UTF-8") from None
    return entries


def _find_index(folder: Path) -> Path:
    for place in _INDEX_PLACES:
        if os.path.exists(folder / place):  # noqa: PTH110
            return folder / place
    raise InputError(f"{folder} has no file named index; to replay mailboxes, give --ham PATH and --spam PATH")


def _entry(line: str, folder: Path, max_size: int, place: str) -> Entry:
    word, *name = line.split(maxsplit=1)
    if word.lower() not in _LABELS or not name or "\0" in line:
        raise InputError(f"{place}: expected spam or ham and then a path, not {line[:80]!r}")
    file = folder / name[0]
    try:
        if file.stat().st_size > max_size:
            raise InputError(f"{place}: {too_large(max_size)}")
    except OSError as error:
        raise InputError(f"{place}: cannot read {name[0][:200]!r}: {error.strerror}") from None
    return Entry(_LABELS[word.lower()], partial(_read_file, file))


def _read_file(file: Path) -> bytes:
    """Whatever the file holds, since results are matched with the index line by line."""
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def from_mailboxes(
    ham: Sequence[str], spam: Sequence[str], max_size: int, on_skip: Callable[[str], None]
) -> list[Entry]:
    """The messages in the order of their arrival. `on_skip` is told of each file that is no message."""
    keyed = []
    for label, paths in ((_LABELS["ham"], ham), (_LABELS["spam"], spam)):
        dated = [each for path in paths for each in _dated(label, path, max_size, on_skip)]
        # The second key interleaves the classes where dates are missing or equal.
        keyed += [
            ((time, place / len(dated)), Entry(label, partial(_read_item, item)))
            for place, (time, item) in enumerate(dated)
        ]
    return [entry for _, entry in sorted(keyed, key=lambda each: each[0])]


def _dated(label: Label, path: str, max_size: int, on_skip: Callable[[str], None]) -> Iterator[tuple[int, Item]]:
    time = 0
    for item in Sifter(Folders()).with_label(label, items(path, max_size)):
        try:
            time = _arrival(item.read()) or time  # an undated message stays beside its neighbour
        except InputError as error:
            on_skip(f"{item.source}: {error}")
        else:
            yield time, item


def _arrival(raw: bytes) -> int | None:
    """When the last hop took the message (RFC 5321 section 4.4), or else its Date, which spam often falsifies."""
    message = read_message(raw)
    for text in (message.field(b"received").rpartition(b";")[2], message.field(b"date")):
        try:
            if parts := parsedate_tz(text[:100].decode(errors="replace")):
                return mktime_tz(parts)
        except (ValueError, OverflowError):
            continue
    return None


def _read_item(item: Item) -> bytes:
    """Without another filter's marks, which would give the label away."""
    try:
        return as_sent(item.read())[:]
    except InputError as error:
        raise InputError(f"{item.source}: {error}; evaluate a copy if the mailbox is in use") from None
