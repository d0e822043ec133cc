"""The site's model: two verbs, score and learn, over a fixed set of arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.config import Scoring
from bayesd.model import features as tokenizer
from bayesd.model.classic import Classic
from bayesd.model.features import Features
from bayesd.model.table import Floats, Table
from bayesd.verdict import Label, Score, Verdict

VERSION = 1
MIN_LESSONS = 5


class Model:
    def __init__(self, settings: Scoring) -> None:
        self.settings = settings
        self.table = Table(settings.table_bits)
        self._weights = np.zeros(self.table.size, np.float32)
        self._variances = np.ones(self.table.size, np.float32)
        self.classic = Classic(settings, self.table)
        self.arrays: dict[str, NDArray[Any]] = {
            "counts": self.table.tallies,
            "totals": self.table.totals,
            "weights": self._weights,
            "variances": self._variances,
            **self.classic.arrays,
        }
        """The whole state. Load a checkpoint by copying into these in place."""
        self.signature = f"features {tokenizer.VERSION}, learner {VERSION}, {settings.table_bits} bits"

    def score(self, features: Features) -> Score:
        if self.settings.scorer != "linear":
            return self.classic.score(features, is_ready=not self.missing())
        log_odds = 6 * self._margin(features)[0]
        spam_cutoff = _log_odds(self.settings.spam_cutoff or 0.95)
        verdict: Verdict = "unsure"
        if not self.missing():
            if log_odds >= spam_cutoff:
                verdict = "spam"
            elif log_odds <= _log_odds(self.settings.ham_cutoff or 0.3):
                verdict = "ham"
        return Score(verdict, log_odds, spam_cutoff)

    def weigh(self, features: Features) -> Floats:
        """Each key's part of the linear score's log-odds. `explain` shows what they leave over as the prior."""
        return 6 * self._margin(features)[2]

    def learn(self, features: Features, label: Label, user: str) -> None:
        sign, slots = (1 if label == "spam" else -1), self.table.slots(features.keys)
        margin, values, _ = self._margin(features)
        if sign * margin < 1:
            step = self._variances[slots] * values
            rate = (0.5 + 0.5 * math.tanh(2.5 * (sign * margin + 0.7))) / (float((step * values).sum()) + 0.3)
            self._weights[slots] += step * (rate * (sign - margin))
            self._variances[slots] -= rate * step * step
        self.table.add(features.keys, label, 1)
        self.classic.add(features, label, 1)

    def withdraw(self, features: Features, label: Label, user: str) -> None:
        self.table.add(features.keys, label, -1)
        self.classic.add(features, label, -1)

    def missing(self) -> str | None:
        """The classes of which too few lessons have come for verdicts."""
        thin = [label for label, total in zip(("spam", "ham"), self.table.totals, strict=True) if total < MIN_LESSONS]
        return " and ".join(thin) or None

    def _margin(self, features: Features) -> tuple[float, Floats, Floats]:
        spam, ham = self.table.counts(features.keys)
        spams, hams = (max(total, 1) for total in self.table.totals.tolist())
        seen = spam + ham
        share = spam / spams / (spam / spams + ham / hams + 1e-12)
        belief = (0.5 + seen * share) / (1 + seen)
        odds = np.log(belief / (1 - belief + 1e-7))
        sizes = np.diff(features.bounds)
        scale = np.repeat((sizes + 10) ** -0.5, sizes).astype(np.float32)
        values = scale * (0.3 + abs(odds))
        bayes = scale * odds / ((scale * abs(odds)).sum() + 1e-3)
        parts = values * self._weights[self.table.slots(features.keys)] + 0.3 * bayes
        return float(parts.sum()), values, parts


def _log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))
