"""Scanning and teaching for the daemon's protocols. The model is only ever touched from the event loop."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import TypeVar

import msgspec

from bayesd import metrics
from bayesd.engine.engine import Engine
from bayesd.engine.samples import Scanned, choose_sample, read_sample
from bayesd.errors import InputError, TemporaryError
from bayesd.log import log_line
from bayesd.mail.extract import Extract, extract
from bayesd.mail.reading import read_mail
from bayesd.mail.stamp import find_id
from bayesd.service.capacity import Capacity
from bayesd.service.journal import FLUSH_SECONDS, Journal
from bayesd.service.runs import Runs
from bayesd.store.receipts import Receipt, may_be_unwritten, new_id, parse_id
from bayesd.store.records import Outcome, Route, Sample, unpack_extract
from bayesd.verdict import OPERATOR, UNSCORED, Label, Score

log = logging.getLogger(__name__)
T = TypeVar("T")

_LARGE = 256 * 1024  # a larger message is read in a thread, so that small ones keep flowing
_messages = cache(metrics.MESSAGES.labels)

FetchReceipt = Callable[[str], Awaitable[tuple[Receipt, Sample] | None]]


class Scan(msgspec.Struct):
    id: str
    protocol: str
    size: int
    recipients: Sequence[str]
    scores: list[Score]
    """One for each recipient, or the site's alone if there are none."""
    score: Score
    """For a single copy that all recipients share: the mildest of theirs, so that nobody's wanted mail is junked."""


class Taught(msgspec.Struct):
    outcome: Outcome
    before: Score
    after: Score


class Service:
    def __init__(self, engine: Engine, fetch_receipt: FetchReceipt | None = None) -> None:
        """`fetch_receipt` asks another node of the cluster for a receipt that it made."""
        self.engine = engine
        self.config = engine.config
        self.capacity = Capacity(engine.config)
        self._fetch_receipt = fetch_receipt
        self._journal = Journal(engine.receipts)
        self._runs = Runs(self.capacity)
        self._reader = ThreadPoolExecutor(1, "reader")
        self._writer = ThreadPoolExecutor(1, "ledger")

    async def scan(self, message: bytes, recipients: Sequence[str], protocol: str) -> Scan:
        """Score mail on its way, and leave a receipt.

        A fault gives the verdict `unscored`, or TemporaryError if the operator chose to defer.
        """
        started, read = time.perf_counter(), await self._reading(read_mail, message)
        return await self._runs.call(partial(self._scan, read, len(message), recipients, protocol, started))

    async def score(self, message: bytes, user: str) -> Score:
        """Leaves no trace. `user` is a name as the engine gives it."""
        read = await self._reading(extract, message)
        return await self._runs.call(lambda: self.engine.score(read(), user))

    def rejects(self, score: Score) -> bool:
        threshold = self.config.actions.reject_above
        if threshold is None or self.config.headers.shadow:
            return False
        return score.verdict == "spam" and score.probability > threshold

    def log_scan(self, scan: Scan, sender: str, result: str) -> None:
        """A message's one line in the log, once its fate is known."""
        log_line(
            f"id={scan.id} protocol={scan.protocol} verdict={scan.score.verdict} "
            f"probability={scan.score.probability:.4f} size={scan.size} "
            f"from={sender!r:.320} to={','.join(scan.recipients)!r:.500} result={result!r:.300}"
        )

    async def read(self, reader: Callable[[bytes], T], message: bytes) -> T:
        """Apply a function that reads a message, without holding up other mail."""
        return await self._runs.call(await self._reading(reader, message))

    async def write(self, change: Callable[[], T]) -> T:
        """Make a change to the store, without holding up mail while the disk syncs."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._writer, change)
        except TemporaryError as error:
            metrics.STORE_FAULTS.inc()
            log.error("%s", error)
            raise

    async def teach(
        self, label: Label | None, user: str | None, route: Route, message: bytes | None, receipt_id: str | None = None
    ) -> Taught:
        """Set a message's label, or withdraw it, and return once that is durable.

        `user` is an address as it was given, or None for the operator. The message is given whole, by our id,
        or both. Raises InputError if there is nothing to learn, and TemporaryError if it is worth another try.
        """
        outcome, word = "failed", label or "forget"
        try:
            name = self.engine.users.name(user)
            receipt_id = receipt_id or (find_id(message) if message else None)
            stored = await self.receipt(receipt_id, needed=not message) if receipt_id else None
            sample = choose_sample(name, stored, await self.read(read_sample, message) if message else None)
            reading = unpack_extract(sample.packed_extract)
            before = self.engine.score(reading, name)
            (result,) = await self.write(lambda: self.engine.learn([(sample, label)], name, route))
            outcome = result
            after = self.engine.score(reading, name)
        except InputError:
            outcome = "refused"
            raise
        finally:
            metrics.FEEDBACK.labels(word, route, outcome).inc()
            log_line(f"feedback={word} route={route} user={user!r:.320} outcome={outcome}")
        if label and result != "unchanged":
            self._count_lesson(label, called_spam=(stored[0] if stored else before).verdict == "spam", route=route)
        return Taught(result, before, after)

    async def receipt(self, receipt_id: str, needed: bool = True) -> tuple[Receipt, Sample] | None:
        """Find a receipt, wherever it was made. If it is not `needed`, a fault counts as not finding it."""
        parsed = parse_id(receipt_id)
        if parsed is None:
            return None
        made, node = parsed
        try:
            if node != self.engine.ledger.node and self._fetch_receipt:
                return await self._fetch_receipt(receipt_id)
            while not (found := self.engine.receipts.get(receipt_id)):
                if not (self.engine.receipts.enabled and may_be_unwritten(made)):
                    break
                await asyncio.sleep(FLUSH_SECONDS / 4)
        except TemporaryError:
            if needed:
                raise
            return None
        return found

    async def close(self) -> None:
        await self._journal.drain()

    async def _reading(self, reader: Callable[[bytes], T], message: bytes) -> Callable[[], T]:
        """A function that gives what the reader makes of the message, or raises its error, and does not take long."""
        if len(message) < _LARGE:
            return partial(reader, message)
        reading = asyncio.get_running_loop().run_in_executor(self._reader, reader, message)
        await asyncio.wait([reading])
        return reading.result

    def _scan(
        self,
        read: Callable[[], tuple[Extract, bytes]],
        size: int,
        recipients: Sequence[str],
        protocol: str,
        started: float,
    ) -> Scan:
        now = time.time_ns()
        receipt_id = new_id(now, self.engine.ledger.node)
        try:
            users = list(map(self.engine.users.recipient, recipients))
            reading, digest = read()
            scores = self.engine.scores(reading, users or [OPERATOR])
            score = scores[0] if len(scores) == 1 else min(scores, key=lambda each: each.log_odds)
            self._journal.add(Scanned(now, receipt_id, protocol, users, score, reading, digest))
            metrics.PROBABILITY.observe(score.probability)
        except Exception:
            log.exception("id=%s could not be scored", receipt_id)
            score, scores = UNSCORED, [UNSCORED] * (len(recipients) or 1)
            self._journal.count("unscored")
        _messages(score.verdict, protocol).inc()
        metrics.SCAN_SECONDS.observe(time.perf_counter() - started)
        if score is UNSCORED and self.config.actions.on_fault == "defer":
            raise TemporaryError("the message could not be scored")
        return Scan(receipt_id, protocol, size, recipients, scores, score)

    def _count_lesson(self, label: Label, called_spam: bool, route: Route) -> None:
        self._journal.count(f"lesson:{label}")
        if called_spam != (label == "spam") and route != "milter":  # outgoing mail is nobody's complaint
            kind = "false_positive" if called_spam else "miss"
            metrics.REPORTED_ERRORS.labels(kind).inc()
            self._journal.count(kind)
