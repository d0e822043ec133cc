"""The bytes of a whole message, in memory or in a file."""

import io
import mmap
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, overload

from bayesd.errors import TemporaryError

MOST_IN_MEMORY = 8 * 1024 * 1024
BLOCK = 256 * 1024
"""How much of a message is worked on at a time, where all of it has to be gone through."""


class MessageFile(mmap.mmap):
    """A message in a file, which can be read as `bytes` can, without coming into memory as a whole.

    It has `len`, indexes, slices, `in`, `find`, `startswith` and `endswith`. A regular expression works on it too,
    but brings in all that it passes over, until the next `find` or `release_pages`: give it an end position.
    """

    _file: IO[bytes]

    @classmethod
    def of(cls, file: IO[bytes]) -> "MessageFile":
        """The file must not be empty, nor be written again. It is closed when nothing refers to the message."""
        message = cls(file.fileno(), 0, access=mmap.ACCESS_READ)
        message._file = file
        return message

    def __del__(self) -> None:
        self._file.close()

    @overload  # type: ignore[override]
    def __getitem__(self, place: int) -> int: ...
    @overload
    def __getitem__(self, place: slice) -> bytes: ...
    def __getitem__(self, place: int | slice) -> int | bytes:
        if isinstance(place, int):
            return super().__getitem__(place)
        start, end, _ = place.indices(len(self))
        return os.pread(self._file.fileno(), max(end - start, 0), start)

    def __contains__(self, needle: bytes) -> bool:  # type: ignore[override]
        return self.find(needle) >= 0

    def find(self, needle: bytes, start: int = 0, end: int | None = None) -> int:  # type: ignore[override]
        end = len(self) if end is None else min(end, len(self))
        for place in range(start, end, 4 * BLOCK):
            found = super().find(needle, place, min(place + 4 * BLOCK + len(needle), end))
            self.release_pages()
            if found >= 0:
                return found
        return -1

    def startswith(self, prefix: bytes | tuple[bytes, ...], start: int = 0, end: int | None = None) -> bool:
        longest = max(map(len, prefix)) if isinstance(prefix, tuple) else len(prefix)
        return self[start : start + longest if end is None else min(start + longest, end)].startswith(prefix)

    def endswith(self, suffix: bytes, start: int = 0, end: int | None = None) -> bool:
        end = len(self) if end is None else min(end, len(self))
        return self[max(start, end - len(suffix)) : end] == suffix

    def isspace(self) -> bool:
        return all(block.isspace() for block in blocks(self))

    def release_pages(self) -> None:
        self.madvise(mmap.MADV_DONTNEED)


Raw = bytes | MessageFile


def blocks(message: Raw, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    end = len(message) if end is None else end
    for place in range(start, end, BLOCK):
        yield message[place : min(place + BLOCK, end)]


def joined(pieces: Iterable[bytes], most_in_memory: int = MOST_IN_MEMORY) -> Raw:
    """As `b"".join`, but a large message goes to a temporary file that has no name. Raises TemporaryError."""
    rest, kept = iter(pieces), io.BytesIO()
    while kept.tell() <= most_in_memory:
        if (piece := next(rest, None)) is None:
            return kept.getvalue()
        kept.write(piece)
    import tempfile

    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - the message closes it
        file.writelines(chain([kept.getvalue()], rest))
        file.flush()
    except OSError as error:
        raise TemporaryError(f"a large message cannot be written to disk: {error.strerror}") from None
    return MessageFile.of(file)


def read_all(source: IO[bytes], start: bytes = b"", most_in_memory: int = MOST_IN_MEMORY) -> Raw:
    """The rest of a stream, after what was already read of it."""
    return joined(chain([start], iter(lambda: source.read(BLOCK), b"")), most_in_memory)
