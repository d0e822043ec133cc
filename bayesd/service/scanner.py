"""Scoring messages as they arrive, in runs."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import cache, partial

import msgspec

from bayesd import metrics
from bayesd.engine.engine import Engine
from bayesd.engine.samples import Scanned
from bayesd.errors import TemporaryError
from bayesd.log import log_line
from bayesd.mail.extract import Extract, extract
from bayesd.mail.origin import NO_ENVELOPE, Envelope
from bayesd.mail.reading import read_mail
from bayesd.service.capacity import Capacity
from bayesd.service.journal import Journal
from bayesd.service.reader import InputReader
from bayesd.service.runs import Runs
from bayesd.store.receipts import new_id
from bayesd.verdict import OPERATOR, UNSCORED, Score

log = logging.getLogger(__name__)
_messages = cache(metrics.MESSAGES.labels)


class Scan(msgspec.Struct):
    id: str
    protocol: str
    size: int
    recipients: Sequence[str]
    scores: list[Score]
    """One for each recipient, or the site's alone if there are none."""
    score: Score
    """For a single copy that all recipients share: the mildest of theirs, so that nobody's wanted mail is junked."""

    def log(self, sender: str, result: str) -> None:
        """A message's one line in the log, once its fate is known."""
        log_line(
            f"id={self.id} protocol={self.protocol} verdict={self.score.verdict} "
            f"probability={self.score.probability:.4f} size={self.size} "
            f"from={sender!r:.320} to={','.join(self.recipients)!r:.500} result={result!r:.300}{self._dissent()}"
        )

    def _dissent(self) -> str:
        """Those whose own verdict is spam when the line's is not. By LMTP, their copies say so."""
        if len(self.scores) == 1 or self.score.verdict == "spam":
            return ""
        names = [name for name, score in zip(self.recipients, self.scores, strict=True) if score.verdict == "spam"]
        return f" spam_for={','.join(names)!r:.500}" if names else ""


class _Arrival(msgspec.Struct):
    started: float
    size: int
    recipients: Sequence[str]
    protocol: str


class Scanner:
    def __init__(self, engine: Engine, capacity: Capacity, reader: InputReader, journal: Journal) -> None:
        self._engine, self._reader, self._journal = engine, reader, journal
        self._authserv_ids = engine.config.senders.authserv_ids
        self._is_shadow = engine.config.headers.shadow
        self._scans, self._scores = Runs(capacity, self._scan_all), Runs(capacity, self._score_all)

    async def scan(
        self, message: bytes, recipients: Sequence[str], protocol: str, envelope: Envelope = NO_ENVELOPE
    ) -> Scan:
        """Score mail on its way, and leave a receipt.

        A fault gives the verdict `unscored`, or TemporaryError if the operator chose to defer.
        """
        arrival = _Arrival(time.perf_counter(), len(message), recipients, protocol)
        read = partial(read_mail, authserv_ids=self._authserv_ids, envelope=envelope, unwrap=self._is_shadow)
        try:
            return await self._scans.call((await self._reader.prepare(read, message), arrival))
        except Exception:
            receipt_id = new_id(time.time_ns(), self._engine.ledger.node)
            log.exception("id=%s could not be scored", receipt_id)
        self._journal.count("unscored")
        scan = _finish(arrival, receipt_id, [UNSCORED] * (len(recipients) or 1))
        if self._engine.config.actions.on_fault == "defer":
            raise TemporaryError("the message could not be scored")
        return scan

    async def score(self, message: bytes, user: str) -> Score:
        """Leaves no trace. `user` is a name as the engine gives it."""
        read = partial(extract, authserv_ids=self._authserv_ids)
        return await self._scores.call((await self._reader.prepare(read, message), user))

    def _score_all(self, asked: list[tuple[Callable[[], Extract], str]]) -> list[Score]:
        scores = self._engine.score_all([read() for read, _ in asked], [[user] for _, user in asked])
        return [score for (score,) in scores]

    def _scan_all(self, jobs: list[tuple[Callable[[], tuple[Extract, bytes]], _Arrival]]) -> list[Scan]:
        engine, scans = self._engine, []
        readings, arrivals = [read() for read, _ in jobs], [arrival for _, arrival in jobs]
        users = [list(map(engine.users.recipient, arrival.recipients)) for arrival in arrivals]
        scores = engine.score_all([reading for reading, _ in readings], [each or [OPERATOR] for each in users])
        for arrival, (reading, identity), its_users, its_scores in zip(arrivals, readings, users, scores, strict=True):
            now = time.time_ns()
            scans.append(scan := _finish(arrival, new_id(now, engine.ledger.node), its_scores))
            self._journal.add(Scanned(now, scan.id, scan.protocol, its_users, scan.score, reading, identity))
            metrics.PROBABILITY.note(scan.score.probability)
        return scans


def _finish(arrival: _Arrival, receipt_id: str, scores: list[Score]) -> Scan:
    score = scores[0] if len(scores) == 1 else min(scores, key=lambda each: each.log_odds)
    _messages(score.verdict, arrival.protocol).inc()
    metrics.SCAN_SECONDS.note(time.perf_counter() - arrival.started)
    return Scan(receipt_id, arrival.protocol, arrival.size, arrival.recipients, scores, score)
