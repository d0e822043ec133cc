"""What a replay's results add up to. Every rate is a percentage."""

import math
from collections.abc import Iterable
from decimal import ROUND_FLOOR, Context
from itertools import pairwise
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from bayesd.evaluation.replay import Result
from bayesd.verdict import log_odds_of

Doubles = NDArray[np.float64]

_BAND_EDGES = (0, 0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999, 1)
_HIGHEST_CUTOFF = 30  # in log-odds; nearer to 1, a probability has too few digits to tell scores apart


class Band(msgspec.Struct):
    """The messages whose probability lay in one range."""

    low: float
    high: float
    messages: int
    predicted: float
    observed: float


class Cutoff(msgspec.Struct):
    """A value for `scoring.spam_cutoff`, and the mistakes that the replay's scores make at it."""

    probability: float
    ham_junked: int
    spam_missed: int


class Results(NamedTuple):
    """One element a message, in replay order."""

    is_spam: NDArray[np.bool_]
    verdicts: NDArray[np.str_]
    log_odds: Doubles

    @classmethod
    def of(cls, results: Iterable[Result]) -> Self:
        labels, verdicts, log_odds = zip(*results, strict=True)
        return cls(np.array(labels) == "spam", np.array(verdicts), np.array(log_odds, np.float64))

    def part(self, start: int, stop: int | None = None) -> "Results":
        return Results(self.is_spam[start:stop], self.verdicts[start:stop], self.log_odds[start:stop])

    @property
    def ham(self) -> Doubles:
        """The hams' scores, lowest first."""
        return np.sort(self.log_odds[~self.is_spam])

    @property
    def spam(self) -> Doubles:
        return np.sort(self.log_odds[self.is_spam])

    @property
    def probabilities(self) -> Doubles:
        return 0.5 + 0.5 * np.tanh(self.log_odds / 2)

    def confusion(self) -> dict[str, dict[str, int]]:
        """How many messages of each label got each verdict."""
        return {
            label: {verdict: int((self.verdicts[rows] == verdict).sum()) for verdict in ("ham", "unsure", "spam")}
            for label, rows in (("ham", ~self.is_spam), ("spam", self.is_spam))
        }

    def roc_error(self) -> float:
        """1-ROCA%: the share of (ham, spam) pairs that are ranked the wrong way round. A tie counts half."""
        ham, spam = self.ham, self.spam
        in_order = (ham.searchsorted(spam, "left") + ham.searchsorted(spam, "right")).sum() / 2
        return 100 * float(1 - in_order / (len(ham) * len(spam)))

    def missed_at(self, budget: float) -> float:
        """The share of spam missed at the lowest cutoff that junks at most `budget` percent of ham."""
        return 100 * float((self.spam <= self._highest_spared(budget)).mean())

    def cutoff_for(self, budget: float) -> Cutoff | None:
        """The lowest round cutoff, from 0.5 up, that keeps to the budget, if a probability can express it."""
        spared = max(self._highest_spared(budget) + 1e-6, 0)
        if spared > _HIGHEST_CUTOFF:
            return None
        doubt = Context(prec=2, rounding=ROUND_FLOOR).create_decimal(1 / (1 + math.exp(spared)))
        probability = float(1 - doubt)
        cutoff = log_odds_of(probability)
        return Cutoff(probability, int((self.ham >= cutoff).sum()), int((self.spam < cutoff).sum()))

    def _highest_spared(self, budget: float) -> float:
        ham = self.ham
        allowed = math.floor(len(ham) * budget / 100 + 1e-9)
        return float(ham[max(len(ham) - 1 - allowed, 0)])

    def brier_score(self) -> float:
        return float(((self.probabilities - self.is_spam) ** 2).mean())

    def calibration(self) -> list[Band]:
        """For each range of probability that has messages, how much spam was predicted in it and how much there was."""
        probabilities = self.probabilities
        bands = np.digitize(probabilities, _BAND_EDGES[1:-1])
        return [
            Band(
                low,
                high,
                int(rows.sum()),
                100 * float(probabilities[rows].mean()),
                100 * float(self.is_spam[rows].mean()),
            )
            for index, (low, high) in enumerate(pairwise(_BAND_EDGES))
            if (rows := bands == index).any()
        ]

    def roc_curve(self, points: int = 300) -> list[tuple[float, float]]:
        """(ham junked, spam missed) as the cutoff falls, most closely spaced where little ham is junked."""
        ham, spam = self.ham, self.spam
        cutoffs = ham[len(ham) - np.unique(np.geomspace(1, len(ham), points).round().astype(int))]
        junked, missed = len(ham) - ham.searchsorted(cutoffs), spam.searchsorted(cutoffs)
        return list(zip((100 * junked / len(ham)).tolist(), (100 * missed / len(spam)).tolist(), strict=True))

    def beginnings(self, points: int = 60) -> list["Results"]:
        """Ever longer starts of the replay, each with both classes, for learning curves."""
        total = len(self.is_spam)
        parts = (
            self.part(0, stop) for stop in np.unique(np.geomspace(min(20, total), total, points).round().astype(int))
        )
        return [part for part in parts if part.is_spam.any() and not part.is_spam.all()]
