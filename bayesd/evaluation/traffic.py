"""Mail passing through an engine as it does through the daemon, on a clock that runs a minute a message."""

import time

from bayesd.engine.automatic import SECOND
from bayesd.engine.engine import Engine
from bayesd.engine.samples import Scanned, make_receipt
from bayesd.mail.extract import Extract
from bayesd.store.receipts import new_id
from bayesd.verdict import Score

_STEP = 60 * SECOND
_MESSAGES_A_ROUND = 8


class Traffic:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._now = engine, time.time_ns()
        self._scanned: list[Scanned] = []

    def scan(self, extract: Extract, identity: bytes, user: str) -> Score:
        """Score a message and leave its receipt. Every few messages, the keeper's work comes first."""
        engine = self._engine
        self._now += _STEP
        if len(self._scanned) == _MESSAGES_A_ROUND:
            self._keep()
        score, receipt_id = engine.score(extract, user), new_id(self._now, engine.node)
        self._scanned.append(Scanned(self._now, receipt_id, "lmtp", [user] if user else [], score, extract, identity))
        return score

    def _keep(self) -> None:
        engine, scanned, self._scanned = self._engine, self._scanned, []
        # A message that has a label makes no automatic lesson, so its receipt would only cost time.
        if engine.receipts.enabled and (unlabelled := [each for each in scanned if not engine.labels(each.identity)]):
            engine.receipts.add([*map(make_receipt, unlabelled)], {})
            engine.automatic.take(self._now)
        if engine.automatic.expire(self._now):
            engine.settle()
