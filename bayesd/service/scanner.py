"""Scoring messages as they arrive, with a receipt, metrics and a line in the log for each."""

import logging
import time
from collections.abc import Mapping, Sequence
from functools import cache

import msgspec

from bayesd import metrics
from bayesd.engine.engine import Engine
from bayesd.engine.samples import Scanned
from bayesd.errors import TemporaryError
from bayesd.mail.extract import extract
from bayesd.mail.origin import NO_ENVELOPE, Envelope
from bayesd.mail.raw import Raw
from bayesd.mail.reading import read_mail
from bayesd.service.bundler import Bundler
from bayesd.service.capacity import Capacity
from bayesd.service.journal import Journal
from bayesd.service.reader import InputReader
from bayesd.store.outcomes import quoted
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
    scanned: Scanned | None = None
    """None if it could not be scored."""

    def log(self, sender: str, result: str, login: str = "") -> None:
        """A message's one line in the log, once its fate is known."""
        log.log(
            logging.WARNING if result.startswith(("4", "5")) else logging.INFO,
            f"id={self.id} protocol={self.protocol} verdict={self.score.verdict} "
            f"probability={self.score.probability:.4f} size={self.size} "
            f"from={sender!r:.320} to={','.join(self.recipients)!r:.500} result={result!r:.300}"
            f"{f' login={login!r:.320}' if login else ''}{self._dissent()}{self._reasons()}",
        )

    def _reasons(self) -> str:
        reasons = dict.fromkeys(score.by for score in self.scores if score.by)
        return f" by={'; '.join(reasons)!r:.500}" if reasons else ""

    def _dissent(self) -> str:
        """Those whose own verdict is spam when the line's is not. By LMTP, their copies say so."""
        if len(self.scores) == 1 or self.score.verdict == "spam":
            return ""
        names = [name for name, score in zip(self.recipients, self.scores, strict=True) if score.verdict == "spam"]
        return f" spam_for={','.join(names)!r:.500}" if names else ""


class Scanner:
    def __init__(self, engine: Engine, capacity: Capacity, reader: InputReader, journal: Journal) -> None:
        self._engine, self._reader, self._journal = engine, reader, journal
        self._authserv_ids = engine.config.senders.authserv_ids
        self._is_shadow = engine.config.headers.shadow
        self._bundler = Bundler(engine, capacity)

    async def scan(
        self, message: Raw, recipients: Sequence[str], protocol: str, envelope: Envelope = NO_ENVELOPE, login: str = ""
    ) -> Scan:
        """Score mail on its way, and leave a receipt. `login` is that of the user who sends it, if one does.

        A fault gives the verdict `unscored`, or TemporaryError if the operator chose to defer.
        """
        engine, started = self._engine, time.perf_counter()
        try:
            extracted, identity = await self._reader.read(
                read_mail, message, self._authserv_ids, envelope, unwrap=self._is_shadow
            )
            users = list(map(engine.users.recipient, recipients))
            scores = await self._bundler.scores(extracted, users or [OPERATOR])
        except Exception as error:
            scan = self._record(time.time_ns(), started, message, recipients, protocol, [UNSCORED])
            log.exception("id=%s could not be scored", scan.id)
            is_deferred = engine.config.actions.on_fault == "defer"
            self._journal.add_unscored(f"Scoring failed with {quoted(type(error).__name__)}", is_deferred=is_deferred)
            if is_deferred:
                raise TemporaryError("the message could not be scored") from None
            scan.scores *= len(recipients) or 1
            return scan
        scan = self._record(now := time.time_ns(), started, message, recipients, protocol, scores)
        sent_by = login and engine.users.recipient(login)
        scan.scanned = Scanned(now, scan.id, protocol, users, scan.score, extracted, identity, scores, sent_by)
        self._journal.add(scan.scanned)
        metrics.PROBABILITY.observe(scan.score.probability)
        return scan

    def note_undelivered(self, scan: Scan, replies: Mapping[int, str]) -> None:
        """`replies` are the deferrals and refusals, by the recipient's place."""
        if scanned := scan.scanned:
            self._journal.add_undelivered(scanned, {scanned.users[place]: text for place, text in replies.items()})

    async def score(self, message: Raw, user: str) -> Score:
        """Leaves no trace. `user` is a name as the engine gives it."""
        extracted = await self._reader.read(extract, message, self._authserv_ids)
        return (await self._bundler.scores(extracted, [user]))[0]

    def _record(
        self, now: int, started: float, message: Raw, recipients: Sequence[str], protocol: str, scores: list[Score]
    ) -> Scan:
        score = scores[0] if len(scores) == 1 else min(scores, key=lambda each: (each.verdict == "spam", each.log_odds))
        _messages(score.verdict, protocol).inc()
        metrics.SCAN_SECONDS.observe(time.perf_counter() - started)
        return Scan(new_id(now, self._engine.node), protocol, len(message), recipients, scores, score)
