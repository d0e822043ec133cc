"""The model's arrays, as of a position in the ledger, in an LMDB file of their own.

A checkpoint is written once and renamed into place, so writing one never holds up a lesson. LMDB trusts its file,
so a last page follows its own, with our header and a checksum that is verified before LMDB sees anything.
"""

import mmap
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import lmdb
import msgspec
import numpy as np
from numpy.typing import NDArray

from bayesd.errors import TemporaryError
from bayesd.store.files import replacing

Arrays = Mapping[str, NDArray[Any]]

_TRAILER_SIZE = 4096
_CHECKSUM_SIZE = 8


class Header(msgspec.Struct, frozen=True):
    signature: str
    position: int
    lessons: int
    digest: bytes
    """Of the fold in force and those lessons' stamps, in the order in which they were learned."""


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

    def is_intact(self) -> bool:
        try:
            with self.path.open("rb") as file:
                return _is_intact(file)
        except (OSError, ValueError):
            return False

    def is_damaged(self) -> bool:
        """Cheap to ask often: the file is read once after each write. Later decay is found when it is loaded."""
        written_ns = self.written_ns()
        if written_ns and written_ns != self._verified_ns and not self.is_intact():
            return True
        self._verified_ns = written_ns
        return False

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

    def save(self, header: Header, arrays: Arrays, notice_seconds: float = 0) -> None:
        """The finished draft lies there for so long before it takes this checkpoint's place."""
        size = sum(array.nbytes for array in arrays.values())
        try:
            with replacing(self.path) as draft:
                with lmdb.Environment(
                    str(draft), size + (4 << 20), subdir=False, lock=False, sync=False
                ) as environment:
                    for name, array in arrays.items():
                        with environment.begin(write=True) as txn:
                            txn.put(name.encode(), as_bytes(array).data)
                with draft.open("a+b", buffering=0) as file:
                    file.write(msgspec.json.encode(header).ljust(_TRAILER_SIZE - _CHECKSUM_SIZE))
                    file.write(_checksum(file, file.tell()))
                time.sleep(notice_seconds)
        except (OSError, ValueError, lmdb.Error) as error:
            raise TemporaryError(f"cannot write {self.path}: {error}") from error


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A writable view of an array's memory."""
    return array.reshape(-1).view(np.uint8)


def _copy_out(environment: lmdb.Environment, arrays: Arrays) -> bool:
    with environment.begin(buffers=True) as txn:
        stored = {name: txn.get(name.encode()) or b"" for name in arrays}
        if any(len(stored[name]) != array.nbytes for name, array in arrays.items()):
            return False
        for name, array in arrays.items():
            as_bytes(array)[:] = np.frombuffer(stored[name], np.uint8)
    return True


def _read_header(file: BinaryIO) -> Header:
    file.seek(-_TRAILER_SIZE, os.SEEK_END)
    return msgspec.json.decode(file.read(_TRAILER_SIZE - _CHECKSUM_SIZE), type=Header)


def _is_intact(file: BinaryIO) -> bool:
    size = file.seek(-_CHECKSUM_SIZE, os.SEEK_END)
    return file.read() == _checksum(file, size)


def _checksum(file: BinaryIO, size: int) -> bytes:
    """A plain sum of words, which runs at the speed of memory: workers verify a checkpoint while mail waits."""
    with mmap.mmap(file.fileno(), size, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ) as view:
        return int(np.frombuffer(view, np.uint64).sum()).to_bytes(_CHECKSUM_SIZE)
