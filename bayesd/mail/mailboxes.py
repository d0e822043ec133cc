"""Finding the messages in files, mboxes, Maildirs and folders.

Listing says where each message is, and reading is left to whoever gets the item, which may be another process.
A fault in one file does not stop the listing: it becomes an item whose `read` names the fault.
"""

# pathlib would cost more than reading the message does.
# ruff: noqa: PTH112, PTH116, PTH118, PTH208
import os
import re
import stat
from collections.abc import Iterator
from functools import partial

import msgspec

from bayesd.config import MB
from bayesd.errors import InputError
from bayesd.mail import mbox
from bayesd.mail.foreign import check_is_message
from bayesd.verdict import Label

STDIN = "-"
_HEAD_SIZE = 64 * 1024

_NOT_MAIL = re.compile(  # what mail servers, mail clients and file managers keep beside messages
    r"\.|~\$|dovecot[.-]|courier(?:imap|pop)|(?:maildirfolder|maildirsize|subscriptions|msgFilterRules\.dat"
    r"|Thumbs\.db|desktop\.ini|__MACOSX|.*\.msf)\Z"
)


class Item(msgspec.Struct, frozen=True, array_like=True):
    """One message: a whole file, a stretch of an mbox, or bytes that came from a stream."""

    source: str
    """How to name it to a person."""
    max_size: int
    path: str = ""
    span: tuple[int, int] | None = None
    """The offset and length of its entry, if the file is an mbox."""
    data: bytes = b""
    fault: str = ""

    def read(self) -> bytes:
        """The message. InputError gives the cause, but not the source."""
        if self.fault:
            raise InputError(self.fault)
        message = self._read_file() if self.path else self.data
        if len(message) > self.max_size:
            raise InputError(too_large(self.max_size))
        check_is_message(message)
        return message

    def _read_file(self) -> bytes:
        try:
            file = os.open(self.path, os.O_RDONLY)
            try:
                if self.span:
                    return mbox.unpack(os.pread(file, self.span[1], self.span[0]))
                size = os.fstat(file).st_size
                if size > self.max_size:
                    raise InputError(too_large(self.max_size))
                return os.read(file, size)
            finally:
                os.close(file)
        except OSError as error:
            raise InputError(unreadable(error)) from None


Folder = tuple[Label, Iterator[Item]]
"""A folder's label and its messages, which are not looked at until they are iterated."""


def too_large(max_size: int) -> str:
    return f"the message is over the size limit of {max_size / MB:g} MB (limits.message_mb)"


def items(path: str, max_size: int) -> Iterator[Item]:
    """The messages in a file, an mbox, a Maildir, a folder and its subfolders, or standard input, in a stable order."""
    if path == STDIN:
        return _in_file(0, STDIN, "", max_size)
    mode = mode_of(path)
    if stat.S_ISDIR(mode):
        return _in_folder(path, max_size, frozenset())
    return _in_path(path, max_size, is_pipe=not stat.S_ISREG(mode))


def mode_of(path: str) -> int:
    try:
        return os.stat(path).st_mode
    except OSError as error:
        raise InputError(f"{path}: {unreadable(error)}") from None


def is_maildir(path: str) -> bool:
    """Archives and version control drop a Maildir's empty folders, so not all three need be there."""
    cur, new, tmp = (os.path.isdir(os.path.join(path, name)) for name in ("cur", "new", "tmp"))
    return cur or (new and tmp)


def in_maildir(path: str, max_size: int) -> Iterator[Item]:
    for folder in (os.path.join(path, "cur"), os.path.join(path, "new")):
        try:
            names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
        except OSError as error:
            yield Item(folder, max_size, fault=unreadable(error))
            continue
        for name in names:
            if not name.startswith("."):
                yield Item(f"{folder}/{name}", max_size, f"{folder}/{name}")


def _in_folder(path: str, max_size: int, parents: frozenset[str]) -> Iterator[Item]:
    if is_maildir(path):
        yield from in_maildir(path, max_size)
        return
    if (real_path := os.path.realpath(path)) in parents:  # a link that leads back up
        return
    try:
        with os.scandir(path) as listing:
            entries = sorted((entry.path, entry.is_file()) for entry in listing if not _NOT_MAIL.match(entry.name))
    except OSError as error:
        yield Item(path, max_size, fault=unreadable(error))
        return
    for place, is_file in entries:
        if is_file:
            yield from _in_path(place, max_size)
        elif os.path.isdir(place):
            yield from _in_folder(place, max_size, parents | {real_path})
        else:
            yield Item(place, max_size, fault="it is neither a file nor a folder")


def _in_path(path: str, max_size: int, is_pipe: bool = False) -> Iterator[Item]:
    try:
        file = os.open(path, os.O_RDONLY)
    except OSError as error:
        yield Item(path, max_size, fault=unreadable(error))
        return
    try:
        yield from _in_file(file, path, "" if is_pipe else path, max_size)
    finally:
        os.close(file)


def _in_file(file: int, source: str, path: str, max_size: int) -> Iterator[Item]:
    """Without a path the file cannot be opened again, so its items carry their bytes."""
    try:
        head = os.read(file, _HEAD_SIZE) if path else _read_fully(file, _HEAD_SIZE)
        start = mbox.opening(head)
        if start is None and path:
            yield Item(source, max_size, path)
        elif start is None:
            rest = _read_fully(file, max_size + 1 - len(head)) if len(head) == _HEAD_SIZE else b""
            yield Item(source, max_size, data=head + rest)
        else:
            yield from _in_mbox(file, head, start, source, path, max_size)
    except OSError as error:
        yield Item(source, max_size, fault=unreadable(error))


def _in_mbox(file: int, head: bytes, start: int, source: str, path: str, max_size: int) -> Iterator[Item]:
    """Messages are named SOURCE:NUMBER, unless there is only one."""
    entries = mbox.split(head[start:], partial(os.read, file), max_size)
    entry, number = next(entries, None), 1
    while entry:
        offset, length, data = entry
        entry = next(entries, None)
        name = f"{source}:{number}" if entry or number > 1 else source
        if length > max_size:
            yield Item(name, max_size, fault=too_large(max_size))
        elif path:
            yield Item(name, max_size, path, (start + offset, length))
        else:
            yield Item(name, max_size, data=mbox.unpack(data))
        number += 1


def _read_fully(file: int, size: int) -> bytes:
    chunks = []
    while size > 0 and (chunk := os.read(file, min(size, _HEAD_SIZE))):
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)


def unreadable(error: OSError) -> str:
    return f"cannot read it: {error.strerror}"
