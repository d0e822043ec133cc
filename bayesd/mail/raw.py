"""The bytes of a whole message, in memory or in a file."""

import mmap
import os
from collections.abc import Iterator
from typing import IO, overload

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


def blocks(message: Raw, start: int = 0) -> Iterator[bytes]:
    for place in range(start, len(message), BLOCK):
        yield message[place : place + BLOCK]


def read_whole(source: IO[bytes], most_in_memory: int) -> Raw:
    """All of a stream. Past the given size it goes to a temporary file that has no name."""
    start = source.read(most_in_memory + 1)
    if len(start) <= most_in_memory:
        return start
    import shutil
    import tempfile

    file = tempfile.TemporaryFile()  # noqa: SIM115 - the message closes it
    file.write(start)
    shutil.copyfileobj(source, file)
    file.flush()
    return MessageFile.of(file)
