"""The site's model: two verbs, score and learn, over a fixed set of arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.config import Scoring
from bayesd.model import features as tokenizer
from bayesd.model import linear
from bayesd.model.calibration import Calibration
from bayesd.model.classic import Classic
from bayesd.model.corrections import Corrections
from bayesd.model.features import Bundle, Features
from bayesd.model.table import Floats, Table
from bayesd.model.trust import Trust
from bayesd.verdict import OPERATOR, Label, Score

_SIGNS = {"spam": 1, "ham": -1}
_COUNTED_TRUST = 0.5
"""Whole messages are counted or not, so that the classic scorers' counts stay exact."""
_BOUNCE_SHARE, _BOUNCE_MARGIN = 0.1, 0.15
"""Backscatter gets short steps, and only up to this margin: longer ones junk the real bounces that share its notice."""


def _signature(table_bits: int, learner: int) -> str:
    return f"features {tokenizer.VERSION}, learner {learner}, {table_bits} bits"


def table_bits_of(signature: str) -> int | None:
    """None if a model with this signature cannot be adopted."""
    return {_signature(bits, learner): bits for bits in range(32) for learner in linear.ADOPTABLE}.get(signature)


class Model:
    def __init__(self, settings: Scoring) -> None:
        self.settings = settings
        self.table = Table(settings.table_bits)
        self.classic = Classic(settings, self.table)
        self.trust = Trust()
        self._linear = linear.Linear(settings.table_bits)
        self._calibration = Calibration(settings)
        self._corrections = Corrections()
        self.arrays: dict[str, NDArray[Any]] = {
            "counts": self.table.tallies,
            "totals": self.table.totals,
            "trust": self.trust.records,
            "corrections": self._corrections.entries,
            **self._linear.arrays,
            **self._calibration.arrays,
            **self.classic.arrays,
        }
        """The whole state. Load a checkpoint by copying into these in place."""
        self.signature = _signature(settings.table_bits, linear.VERSION)

    def adopt(self, other: "Model") -> None:
        """Take over another's state, whatever its table's size.

        A slot is the low bits of a key, so a larger table repeats a smaller one, and scores alike.
        """
        for name, array in self.arrays.items():
            if array.shape == other.arrays[name].shape:
                array[...] = other.arrays[name]
        self.table.adopt(other.table)
        self._linear.adopt(other._linear)

    def score(self, features: Features) -> Score:
        return self.score_all(features.alone())[0]

    def score_all(self, bundle: Bundle) -> list[Score]:
        if self.settings.scorer != "linear":
            return [self.classic.score(features, is_ready=not self.missing()) for features in bundle]
        known = map(self._corrections.label, bundle.fingerprints)
        return list(map(self._calibration.judge, self._linear.final_margins(bundle), known))

    def weigh(self, features: Features) -> Floats:
        """Each key's part of the linear score's log-odds. They add up to it unless a correction overrules them."""
        return self._calibration.slope * linear.weigh(self._linear.read(features))

    def counts(self, features: Features) -> Floats:
        """For each key, the spams and hams that held it. Words are counted in full, the rest as they were news."""
        counts = linear.counts(self._linear.read(features))
        counts[features.keys.searchsorted(features.words)] = np.transpose(self.table.counts(features.words))
        return counts

    def learn(self, features: Features, label: Label, user: str) -> None:
        reading, sign, lessons = self._linear.read(features), _SIGNS[label], self._calibration.lessons
        margin = reading.final_margin
        if user == OPERATOR:
            self._corrections.remove(features.fingerprint)
            if sign * margin < 1 and self._calibration.judge(margin).verdict != label:
                self._corrections.add(features.fingerprint, label)
        else:
            centred, vote = self._calibration.centred(margin), self.table.vote(features.words)
            self.trust.observe(user, label, -sign * centred, -sign * vote, sum(lessons))
        trust = self.trust.of(user, label)
        share = 1.0
        if features.is_bounce and label == "spam":
            share = _BOUNCE_SHARE if self._calibration.centred(margin) < _BOUNCE_MARGIN else 0.0
        news = self._linear.learn(reading, sign, share * trust, min(lessons), self._calibration.one_sidedness)
        if trust >= _COUNTED_TRUST:
            self._calibration.observe(label, margin, news, self._linear.totals.item(1))
            self._count(features, label, user, 1)

    def withdraw(self, features: Features, label: Label, user: str) -> None:
        """Take a lesson back as far as that can be done without the ledger. Suspicion stays until a replay."""
        if user == OPERATOR:
            self._corrections.remove(features.fingerprint)
        if self.trust.of(user, label) >= _COUNTED_TRUST:
            self._linear.forget(self._linear.read(features), _SIGNS[label])
            self._count(features, label, user, -1)

    def missing(self) -> str | None:
        """The classes of which too few lessons have come for verdicts."""
        return self._calibration.missing()

    def _count(self, features: Features, label: Label, user: str, amount: int) -> None:
        self._calibration.count(label, amount)
        self.trust.count(user, amount)
        self.table.add(features.words, label, amount)
        self.classic.add(features, label, amount)
