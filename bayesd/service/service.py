"""Scanning and teaching for the daemon's protocols. The model is only ever touched from the event loop."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import msgspec

from bayesd import metrics
from bayesd.engine.engine import Engine
from bayesd.engine.samples import impersonal_sample, read_sample, scanned_sample
from bayesd.errors import InputError, TemporaryError
from bayesd.mail.our_headers import find_id
from bayesd.mail.raw import Raw
from bayesd.service.capacity import Capacity
from bayesd.service.journal import FLUSH_SECONDS, Journal
from bayesd.service.reader import InputReader
from bayesd.service.scanner import Scanner
from bayesd.store.outcomes import REPORT_ROUTES, Mistake, quoted
from bayesd.store.receipts import Receipt, may_be_unwritten, parse_id
from bayesd.store.records import Outcome, Route, Sample, unpack_extract
from bayesd.verdict import UNSCORED, Label, Score

log = logging.getLogger(__name__)
T = TypeVar("T")

_UNASKED = ("milter", "implied")
"""The routes on which users teach without meaning to."""

FetchReceipt = Callable[[str], Awaitable[tuple[Receipt, Sample] | None]]


class Taught(msgspec.Struct):
    outcome: Outcome
    before: Score
    after: Score
    stamp: bytes | None
    """The lesson's, if it set a label. To undo it takes back this lesson and no other."""


class Service:
    def __init__(self, engine: Engine, fetch_receipt: FetchReceipt | None = None) -> None:
        """`fetch_receipt` asks another node of the cluster for a receipt that it made."""
        self.engine = engine
        self.config = engine.config
        self.capacity = Capacity(engine.config)
        self._fetch_receipt = fetch_receipt
        self.journal = Journal(engine.receipts)
        self.reader = InputReader()
        self.scanner = Scanner(engine, self.capacity, self.reader, self.journal)
        self._writer = ThreadPoolExecutor(1, "ledger")

    def acted_on(self, score: Score) -> Score:
        """What mail may be filed or rejected by. In shadow mode, a score is only for our own header."""
        return UNSCORED if self.config.headers.shadow else score

    def rejects(self, score: Score) -> bool:
        threshold = self.config.actions.reject_above
        return threshold is not None and self.acted_on(score).verdict == "spam" and score.probability > threshold

    async def write(self, change: Callable[[], T]) -> T:
        """Make a change to the store, without holding up mail while the disk syncs."""
        try:
            with metrics.writing("ledger"):
                return await asyncio.get_running_loop().run_in_executor(self._writer, change)
        except TemporaryError as error:
            log.error("%s", error)
            raise

    async def teach(
        self,
        label: Label | None,
        user: str | None,
        route: Route,
        message: Raw | None,
        receipt_id: str | None = None,
        owners: Sequence[str] = (),
    ) -> Taught:
        """Set a message's label, or withdraw it, and return once that is durable.

        `user` is an address as it was given, or None for the operator. The message is given whole, by our id,
        or both. Raises InputError if there is nothing to learn, and TemporaryError if it is worth another try.
        `owners` are as in `Lesson`.
        """
        outcome, word = "failed", label or "forget"
        is_users_report = user is not None and route in REPORT_ROUTES
        try:
            name = self.engine.users.name(user)
            receipt_id = receipt_id or (find_id(message) if message else None)
            stored = await self.receipt(receipt_id, needed=not message) if receipt_id else None
            sample = scanned_sample(name, stored) or await self._read_sample(message)
            if route in _UNASKED:  # these would push what users reported out of their memories
                sample = impersonal_sample(sample.identity, sample.packed_extract)
            extracted = unpack_extract(sample.packed_extract)
            before = self.engine.score(extracted, name)
            owners = stored[0].users if stored and user is None else owners
            (result,) = await self.write(lambda: self.engine.learn([(sample, label)], name, route, owners=owners))
            outcome = result
            after = self.engine.score(extracted, name)
        except InputError as error:
            outcome = "refused"
            if is_users_report and route != "mail":  # a report by mail may hold many messages
                self.refuse_report(str(error))
            raise
        finally:
            metrics.FEEDBACK.labels(word, route, outcome).inc()
            log.info("feedback=%s route=%s user=%.320r outcome=%s", word, route, user, outcome)
        stamp = self._stamp_of(sample, name, label) if result in ("learned", "moved") else None
        if is_users_report:
            self.journal.succeeded("feedback")
        if stamp and result == "learned" and route in REPORT_ROUTES:  # a change of mind is no complaint
            verdict = stored[0].verdict_for(name) if stored else before.verdict
            if (verdict == "spam") != (label == "spam"):
                self._count_mistake(stamp, "miss" if label == "spam" else "false_positive")
        return Taught(result, before, after, stamp)

    def refuse_report(self, words: str) -> None:
        """Note that a user's report was turned away. Several in a row show in the daemon's health."""
        self.journal.failed("feedback", quoted(words), case=str(time.time_ns()))

    async def receipt(self, receipt_id: str, needed: bool = True) -> tuple[Receipt, Sample] | None:
        """Find a receipt, wherever it was made. If it is not `needed`, a fault counts as not finding it."""
        parsed = parse_id(receipt_id)
        if parsed is None:
            return None
        made, node = parsed
        try:
            if node != self.engine.node and self._fetch_receipt:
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
        await self.journal.drain()

    async def _read_sample(self, message: Raw | None) -> Sample:
        if not message:
            # One text for all three causes, so that a stranger cannot learn which ids exist.
            raise InputError("no message to you is known by that id; it may have expired, so send the whole message")
        return await self.reader.read(read_sample, message, self.config.senders.authserv_ids)

    def _stamp_of(self, sample: Sample, user: str, label: Label | None) -> bytes | None:
        lessons = self.engine.labels(sample.identity)
        return next((each.stamp for each in lessons if (each.user, each.label) == (user, label)), None)

    def _count_mistake(self, stamp: bytes, mistake: Mistake) -> None:
        metrics.REPORTED_ERRORS.labels(mistake).inc()
        self.journal.add_mistake(stamp, mistake)
