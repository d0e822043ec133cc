"""Finding the messages in files, mboxes, Maildirs and folders.

Listing says where each message is, and reading is left to whoever gets the item, which may be another process.
A fault in one file does not stop the listing: it becomes an item whose `read` names the fault.
"""

# pathlib would cost more than reading the message does.
# ruff: noqa: PTH112, PTH116, PTH118, PTH119, PTH123, PTH208
import io
import os
import re
import stat
from collections.abc import Iterator
from functools import partial

import msgspec

from bayesd.config import MB
from bayesd.errors import InputError
from bayesd.mail import flags, mbox, packing
from bayesd.mail.flags import Flag
from bayesd.mail.foreign import DBOX, check_is_message
from bayesd.mail.packing import Read

STDIN = "-"
_HEAD_SIZE = 64 * 1024

_NOT_MAIL = re.compile(  # what mail servers, mail clients and file managers keep beside messages
    r"\.|~\$|dovecot[.-]|courier(?:imap|pop)|(?:maildirfolder|maildirsize|subscriptions|Thumbs\.db|desktop\.ini"
    r"|__MACOSX|.*\.msf|(?:msgFilterRules|popstate)\.dat|(?:filter|junk)log\.html|Info\.plist|table_of_contents"
    r"|.*\.emlxpart)\Z"
)
_DBOX_FILES = ("dbox-Mails", "dovecot.map.index.log", "dbox-alt-root")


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
    flags: Flag = Flag.NONE
    labels: tuple[str, ...] = ()
    """Gmail's labels, if it comes from Google Takeout."""
    time: float = 0
    """When it arrived, if an IMAP server says so."""

    def read(self) -> bytes:
        """The message. InputError gives the cause, but not the source."""
        if self.fault:
            raise InputError(self.fault)
        message = self._read_file() if self.path else self.data
        if packing.is_compressed(message):
            message = _read_fully(packing.decompressing(message, io.BytesIO().read), self.max_size + 1)
        if len(message) > self.max_size:
            raise InputError(too_large(self.max_size))
        if packing.is_emlx(message):
            message, _ = packing.split_emlx(message)
        check_is_message(message)
        return message

    def _read_file(self) -> bytes:
        try:
            file = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)  # or a pipe in a Maildir would hold us for ever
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


def too_large(max_size: int) -> str:
    return f"the message is over the size limit of {max_size / MB:g} MB (limits.message_mb)"


def items(path: str, max_size: int) -> Iterator[Item]:
    """The messages in a file, an mbox, a Maildir, a folder and its subfolders, or standard input, in a stable order."""
    if path == STDIN:
        return _in_stream(partial(os.read, 0), STDIN, "", max_size)
    mode = mode_of(path)
    if stat.S_ISDIR(mode):
        refuse_dbox(path)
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
    return cur or (new and (tmp or os.path.basename(path).startswith(".")))


def is_mbox(path: str) -> bool:
    """Thunderbird leaves an empty file for an empty folder. One that cannot be read is named when it is listed."""
    head = _head(path)
    try:
        if packing.is_compressed(head):
            with open(path, "rb") as file:
                head = _read_fully(packing.decompressing(file.read(_HEAD_SIZE), file.read), _HEAD_SIZE)
    except InputError:
        return True
    return not head or mbox.opening(head) is not None


def refuse_dbox(path: str) -> None:
    """One error for a whole store or one of its folders, in place of one for each file."""
    for place in (f"{path}/..", path, f"{path}/storage", f"{path}/mailboxes/INBOX", f"{path}/INBOX"):
        if any(os.path.lexists(f"{place}/{name}") for name in _DBOX_FILES):
            raise InputError(f"{path} is {DBOX}")


def listing(path: str) -> list[os.DirEntry[str]]:
    """A folder's entries by name, without the files that mail programs keep beside messages."""
    with os.scandir(path) as entries:
        return sorted((entry for entry in entries if not _NOT_MAIL.match(entry.name)), key=lambda entry: entry.name)


def in_maildir(path: str, max_size: int) -> Iterator[Item]:
    recall_letter = _recall_letter(path)
    for folder, unread in ((os.path.join(path, "cur"), Flag.NONE), (os.path.join(path, "new"), Flag.UNREAD)):
        try:
            names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
        except OSError as error:
            yield Item(folder, max_size, fault=unreadable(error))
            continue
        for name in names:
            if not name.startswith("."):
                file, named = f"{folder}/{name}", flags.from_maildir_name(name, recall_letter)
                if named is None and name.endswith(".eml"):  # Thunderbird's Maildir has the flags in the header
                    named = flags.from_header(_head(file))[0]
                yield Item(file, max_size, file, flags=unread if named is None else named)


def _recall_letter(maildir: str) -> str:
    return flags.recall_letter(_head(f"{maildir}/dovecot-keywords").decode(errors="replace"))


def _head(path: str) -> bytes:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(_HEAD_SIZE) or b""
    except OSError:
        return b""


def _in_folder(path: str, max_size: int, parents: frozenset[str]) -> Iterator[Item]:
    if is_maildir(path):
        yield from in_maildir(path, max_size)
        return
    if (real_path := os.path.realpath(path)) in parents:  # a link that leads back up
        return
    try:
        entries = {entry.path: entry.is_file() for entry in listing(path)}
    except OSError as error:
        yield Item(path, max_size, fault=unreadable(error))
        return
    if f"{path}/Messages" in entries:  # Apple Mail keeps the attachments of its messages beside them
        entries.pop(f"{path}/Attachments", None)
    for place, is_file in entries.items():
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
        yield from _in_stream(partial(os.read, file), path, "" if is_pipe else path, max_size)
    finally:
        os.close(file)


def _in_stream(read: Read, source: str, path: str, max_size: int) -> Iterator[Item]:
    """Without a path the stream cannot be read again, so its items carry their bytes."""
    try:
        head = read(_HEAD_SIZE) if path else _read_fully(read, _HEAD_SIZE)
        if packing.is_compressed(head):
            read, path = packing.decompressing(head, read), ""
            head = _read_fully(read, _HEAD_SIZE)
        if (start := mbox.opening(head)) is not None:
            yield from _in_mbox(read, head, start, source, path, max_size)
            return
        is_emlx = packing.is_emlx(head)
        if is_emlx or not path:
            head += _read_fully(read, max_size + 1 - len(head))
        found = flags.from_apple_plist(packing.split_emlx(head)[1]) if is_emlx else flags.from_maildir_name(source)
        yield Item(source, max_size, path, data=b"" if path else head, flags=found or Flag.NONE)
    except OSError as error:
        yield Item(source, max_size, fault=unreadable(error))
    except InputError as error:
        yield Item(source, max_size, fault=str(error))


def _in_mbox(read: Read, head: bytes, start: int, source: str, path: str, max_size: int) -> Iterator[Item]:
    """Messages are named SOURCE:NUMBER, unless there is only one."""
    entries = mbox.split(head[start:], read, max_size)
    entry, number = next(entries, None), 1
    while entry:
        offset, length, data = entry
        entry = next(entries, None)
        name = f"{source}:{number}" if entry or number > 1 else source
        found, labels = flags.from_header(data)
        if length > max_size:
            yield Item(name, max_size, fault=too_large(max_size))
        elif path:
            yield Item(name, max_size, path, (start + offset, length), flags=found, labels=labels)
        else:
            yield Item(name, max_size, data=mbox.unpack(data), flags=found, labels=labels)
        number += 1


def _read_fully(read: Read, size: int) -> bytes:
    chunks = []
    while size > 0 and (chunk := read(min(size, _HEAD_SIZE))):
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)


def unreadable(error: OSError) -> str:
    return f"cannot read it: {error.strerror}"
