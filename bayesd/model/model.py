"""The site's model: two verbs, score and learn, over a fixed set of arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.config import Scoring
from bayesd.model import calibration, linear
from bayesd.model import features as tokenizer
from bayesd.model.classic import Classic
from bayesd.model.features import Features
from bayesd.model.table import Floats, Table
from bayesd.verdict import Label, Score

MIN_LESSONS = 5
"""Of each class, before any verdict but unsure."""


class Model:
    def __init__(self, settings: Scoring) -> None:
        self.settings = settings
        self.table = Table(settings.table_bits)
        self.classic = Classic(settings, self.table)
        self._linear = linear.Linear(settings.table_bits)
        self._lessons = np.zeros(2)
        self.arrays: dict[str, NDArray[Any]] = {
            "lessons": self._lessons,
            "counts": self.table.tallies,
            "totals": self.table.totals,
            **self._linear.arrays,
            **self.classic.arrays,
        }
        """The whole state. Load a checkpoint by copying into these in place."""
        self.signature = f"features {tokenizer.VERSION}, learner {linear.VERSION}, {settings.table_bits} bits"

    def score(self, features: Features) -> Score:
        spams, hams = self._lessons.tolist()
        is_ready = min(spams, hams) >= MIN_LESSONS
        if self.settings.scorer != "linear":
            return self.classic.score(features, is_ready)
        return calibration.judge(self._linear.read(features).margin, spams, hams, self.settings, is_ready)

    def weigh(self, features: Features) -> Floats:
        """Each key's part of the linear score's log-odds."""
        return calibration.slope(*self._lessons.tolist()) * self._linear.weigh(self._linear.read(features))

    def learn(self, features: Features, label: Label, user: str) -> None:
        self._linear.learn(self._linear.read(features), _sign(label), 1.0, min(self._lessons.tolist()))
        self._count(features, label, 1)

    def withdraw(self, features: Features, label: Label, user: str) -> None:
        """Take a lesson back as far as that can be done without the ledger."""
        self._linear.forget(self._linear.read(features), _sign(label))
        self._count(features, label, -1)

    def missing(self) -> str | None:
        """The classes of which too few lessons have come for verdicts."""
        thin = [label for label, count in zip(("spam", "ham"), self._lessons, strict=True) if count < MIN_LESSONS]
        return " and ".join(thin) or None

    def _count(self, features: Features, label: Label, amount: int) -> None:
        row = int(label == "ham")
        self._lessons[row] = max(self._lessons[row] + amount, 0)
        self.table.add(features.words, label, amount)
        self.classic.add(features, label, amount)


def _sign(label: Label) -> int:
    return 1 if label == "spam" else -1
