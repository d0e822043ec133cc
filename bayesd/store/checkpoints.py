"""The model's arrays, as of a position in the ledger, in an LMDB file of their own.

A checkpoint is written once and renamed into place, so writing one never holds up a lesson. LMDB trusts its file,
so a last page follows its own, with our header and a checksum that is verified before LMDB sees anything.
"""

import mmap
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import lmdb
import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from bayesd.errors import TemporaryError
from bayesd.store.files import replacing

Arrays = Mapping[str, NDArray[Any]]

_TRAILER_SIZE = 4096
_CHECKSUM_SIZE = 8


class Header(msgspec.Struct):
    """What a model has learned."""

    signature: str
    """Names the tokenizer, the learner and the table's size."""
    position: int = 0
    """The model has followed the ledger up to here."""
    replayed: int = 0
    """The position of the last replay that went into it."""
    lessons: int = 0
    digest: bytes | None = b""
    """Of the lessons' stamps, in the order in which it learned them. None if it has also followed a correction."""
    booked_until: float = 0
    """How far ahead, by the clock, replays for corrections have used up their allowance."""


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._verified_ns = 0

    def written_ns(self) -> int:
        """When the file was written, or 0 if there is none."""
        try:
            return self.path.stat().st_mtime_ns
        except OSError:
            return 0

    def header(self) -> Header | None:
        try:
            with self.path.open("rb") as file:
                return _read_header(file)
        except (OSError, ValueError):
            return None

    def is_damaged(self) -> bool:
        """Cheap to ask often: the file is read once after each write. Later decay is found when it is loaded."""
        if (written_ns := self.written_ns()) not in (0, self._verified_ns):
            with suppress(OSError, ValueError), self.path.open("rb") as file:
                if _is_intact(file):
                    self._verified_ns = written_ns
        return written_ns not in (0, self._verified_ns)

    def load(self, signature: str, arrays: Arrays) -> Header | None:
        """Fill the arrays, or leave them alone if the file is missing, damaged or made for another model."""
        try:
            with self.path.open("rb") as file:
                header = _read_header(file)
                if header.signature != signature or not _is_intact(file):
                    return None
                # By descriptor, because another checkpoint may have taken the name since we verified this one.
                same_file = f"/proc/self/fd/{file.fileno()}"
                with lmdb.Environment(same_file, subdir=False, readonly=True, lock=False) as environment:
                    return header if _copy_out(environment, arrays) else None
        except (OSError, ValueError, lmdb.Error):
            return None

    def save(self, header: Header, arrays: Arrays) -> None:
        size = sum(array.nbytes for array in arrays.values())
        try:
            with replacing(self.path) as draft:
                with lmdb.Environment(
                    str(draft), size + (4 << 20), subdir=False, lock=False, sync=False
                ) as environment:
                    for name, array in arrays.items():
                        with environment.begin(write=True) as txn:
                            txn.put(name.encode(), _as_bytes(array).data)
                with draft.open("a+b", buffering=0) as file:
                    file.write(msgspec.json.encode(header).ljust(_TRAILER_SIZE - _CHECKSUM_SIZE))
                    file.write(_checksum(file, file.tell()))
        except (OSError, ValueError, lmdb.Error) as error:
            raise TemporaryError(f"cannot write {self.path}: {error}") from error


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A writable view of an array's memory."""
    return array.reshape(-1).view(np.uint8)


def _copy_out(environment: lmdb.Environment, arrays: Arrays) -> bool:
    with environment.begin(buffers=True) as txn:
        stored = {name: txn.get(name.encode()) or b"" for name in arrays}
        if any(len(stored[name]) != array.nbytes for name, array in arrays.items()):
            return False
        for name, array in arrays.items():
            _as_bytes(array)[:] = np.frombuffer(stored[name], np.uint8)
    return True


def _read_header(file: BinaryIO) -> Header:
    file.seek(-_TRAILER_SIZE, os.SEEK_END)
    return msgspec.json.decode(file.read(_TRAILER_SIZE - _CHECKSUM_SIZE), type=Header)


def _is_intact(file: BinaryIO) -> bool:
    size = file.seek(-_CHECKSUM_SIZE, os.SEEK_END)
    return file.read() == _checksum(file, size)


def _checksum(file: BinaryIO, size: int) -> bytes:
    with mmap.mmap(file.fileno(), size, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ) as view:
        return xxhash.xxh3_64_digest(view)
