"""Where a message is kept from its first byte until it has been answered: in memory, or in a private file.

While a worker's clients hold over MOST_IN_MEMORY in all, each message of over one block goes to a file. The file has no
name, so nobody else can open it and a crash leaves nothing behind. The worker chooses the folder.
"""

import logging
import tempfile
from io import BytesIO
from typing import IO, Literal

from bayesd import metrics
from bayesd.config import Config
from bayesd.mail.raw import BLOCK, MOST_IN_MEMORY, MessageFile, Raw
from bayesd.service.capacity import Capacity

log = logging.getLogger(__name__)

Overflow = Literal["size", "buffered", "disk"]


class MessageBuffer:
    """One message at a time. Its bytes count against `limits.buffered_mb` until `clear`, wherever they are."""

    def __init__(self, capacity: Capacity, config: Config) -> None:
        self._capacity, self._most = capacity, config.limits.message_size
        self.size = 0
        """All that was written, whether or not it was kept."""
        self.overflow: Overflow | None = None
        """Why the message is not kept. Only "size" will happen again if it is sent again."""
        self._reserved = 0
        self._memory = BytesIO()  # which gives up its bytes without a copy
        self._file: IO[bytes] | None = None

    def write(self, data: bytes | bytearray) -> None:
        """Never fails, since most protocols must read on to a message's end before they can refuse it."""
        self.size += len(data)
        if self.size > self._most:
            self._give_up("size")
        elif self.overflow:
            pass
        elif not self._capacity.reserve(len(data)):
            self._give_up("buffered")
        else:
            self._reserved += len(data)
            if self._file or (self.size > BLOCK and self._capacity.buffered > MOST_IN_MEMORY):
                self._write_to_file(data)
            else:
                self._memory.write(data)

    def take(self) -> Raw:
        """The whole message, once. It stays readable after `clear`."""
        file, self._file = self._file, None
        return MessageFile.of(file) if file else self._memory.getvalue()

    def clear(self) -> None:
        if self.size:
            self._drop()
            self.size, self.overflow = 0, None

    def _write_to_file(self, data: bytes | bytearray) -> None:
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                _write_all(self._file, self._memory.getbuffer())
                self._memory = BytesIO()
            _write_all(self._file, memoryview(data))
        except OSError as error:
            log.error("a large message is deferred, as it cannot be written to disk: %s", error)
            self._give_up("disk")

    def _give_up(self, overflow: Overflow) -> None:
        if overflow != self.overflow and overflow != "buffered":  # which Capacity counts
            metrics.REFUSALS.labels(overflow).inc()
        self.overflow = overflow
        self._drop()

    def _drop(self) -> None:
        self._capacity.release(self._reserved)
        if self._file:
            self._file.close()
        self._reserved, self._memory, self._file = 0, BytesIO(), None


def _write_all(file: IO[bytes], data: memoryview) -> None:
    while data:
        data = data[file.write(data) :]
