"""Gathers a worker's receipts, counts and outcomes, and writes them in batches, away from the path of mail."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import msgspec

from bayesd import metrics
from bayesd.engine.samples import Scanned, make_receipt
from bayesd.errors import TemporaryError
from bayesd.store.outcomes import Failure, Mistake, Outcomes, Task
from bayesd.store.receipt import MINUTE_NS
from bayesd.store.receipts import Receipt, Receipts, Undelivered

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.1
_MADE_TOGETHER = 24  # receipts cost half as much when made in a row, and this many hold up mail for only 1 ms
# While the disk stalls, further entries are dropped rather than held in memory.
_MOST_WAITING, _MOST_BYTES_WAITING = 10_000, 32 << 20


class _Batch(msgspec.Struct):
    entries: list[tuple[Receipt, bytes]] = []
    size: int = 0
    """Of the entries, in bytes."""
    traffic: Counter[tuple[int, str]] = msgspec.field(default_factory=Counter)
    undelivered: list[Undelivered] = []
    successes: dict[Task, int] = {}
    failures: list[Failure] = []
    mistakes: dict[bytes, Mistake] = {}


class Journal:
    def __init__(self, receipts: Receipts) -> None:
        self._receipts, self._outcomes = receipts, Outcomes(receipts)
        self._scanned: list[Scanned] = []
        self._batch = _Batch()
        self._thread = ThreadPoolExecutor(1, "receipts")
        self._writing: asyncio.Task[None] | None = None
        self._is_due = self._failing = False

    def add(self, scanned: Scanned) -> None:
        self._scanned.append(scanned)
        self._next_batch().successes["scoring"] = scanned.time_ns
        if len(self._scanned) == _MADE_TOGETHER:
            asyncio.get_running_loop().call_soon(self._make_receipts)

    def add_unscored(self, cause: str, *, is_deferred: bool) -> None:
        """A deferred message is counted when it comes again."""
        self.failed("scoring", cause)
        if not is_deferred:
            self._next_batch().traffic[time.time_ns() // MINUTE_NS, "unscored"] += 1

    def add_undelivered(self, scanned: Scanned, replies: Mapping[str, str]) -> None:
        """Note the reply for each user whose copy was deferred or refused. A retry then replaces this attempt."""
        batch = self._next_batch()
        if not self._receipts.enabled:  # nothing will recognise the retry, so this attempt is not counted
            batch.traffic.subtract(scanned.series if any(reply[0] == "4" for reply in replies.values()) else ())
        elif len(batch.undelivered) < _MOST_WAITING:
            batch.undelivered += [Undelivered(scanned.identity, scanned.time_ns, *each) for each in replies.items()]

    def add_mistake(self, stamp: bytes, mistake: Mistake) -> None:
        self._next_batch().mistakes[stamp] = mistake

    def succeeded(self, task: Task) -> None:
        self._next_batch().successes[task] = time.time_ns()

    def failed(self, task: Task, words: str, case: str | None = None) -> None:
        """See `Failure`."""
        if len(failures := self._next_batch().failures) < _MOST_WAITING:
            failures.append(Failure(task, time.time_ns(), words, case))

    async def drain(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)

    def _next_batch(self) -> _Batch:
        """The batch to add to. It will be written soon."""
        self._is_due = True
        if self._writing is None:
            self._writing = asyncio.create_task(self._write_all())
        return self._batch

    def _make_receipts(self) -> None:
        scans, self._scanned = self._scanned, []
        self._batch.traffic.update([series for scanned in scans for series in scanned.series])
        if self._receipts.enabled and self._batch.size < _MOST_BYTES_WAITING:
            self._batch.entries += (made := [*map(make_receipt, scans)])
            self._batch.size += sum(len(receipt.recipients) + len(packed) for receipt, packed in made)

    async def _write_all(self) -> None:
        try:
            while self._is_due:
                await asyncio.sleep(FLUSH_SECONDS)
                self._make_receipts()
                batch, self._batch, self._is_due = self._batch, _Batch(), False
                await asyncio.get_running_loop().run_in_executor(self._thread, self._write, batch)
        finally:
            self._writing = None

    def _write(self, batch: _Batch) -> None:
        try:
            with metrics.writing("receipts"):
                self._outcomes.add(batch.successes, batch.failures, batch.mistakes)
                self._receipts.add(batch.entries, batch.traffic, batch.undelivered)
            self._failing = False
        except TemporaryError as error:
            if not self._failing:
                log.error("receipts are not being kept: %s", error)
            self._failing = True
