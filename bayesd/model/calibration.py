"""From a margin to log-odds and a verdict, as boldly as the lessons so far allow.

The curve is not fitted to the lessons: users report mostly mistakes, and a curve fitted to those would take the model
for far worse than it is.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.config import Scoring
from bayesd.model.cutoffs import Cutoffs
from bayesd.verdict import Label, Score, Verdict, log_odds_of

MIN_LESSONS = 5
"""Of each class, before any verdict but unsure."""
SLOPE, HALF_SLOPE_LESSONS = 7.5, 4.0
"""Log-odds for each unit of margin, and the size of the smaller class at which the slope is half that."""
TESTED_LESSONS = 20
"""Of each class, before a ham's margin says anything of the site's ham."""
UNCHECKED_MARGIN = 0.3
"""All margins creep up while only spam is taught, so up to this much is taken off them."""
UNCHECKED_GRACE, UNCHECKED_SHARE = 5.0, 0.25
"""That starts after so much news of spam, and is complete after as much again as this share of all news of ham."""
MAX_SPAM_MARGIN = 1.0
"""Both cautions together must leave the cutoff within reach of the spam that has been taught."""
OVERRULE = 1.0
"""How far beyond its cutoff, in log-odds, a message is put whose label is known."""

_Curve = tuple[float, float, float, bool]
"""The slope, the cutoffs for spam and for ham in log-odds, and whether verdicts are given."""


class Calibration:
    _last_state: object = None
    _last_curve: _Curve

    def __init__(self, settings: Scoring) -> None:
        self._spam_cutoff = _log_odds(settings.spam_cutoff)
        self._ham_cutoff = _log_odds(settings.ham_cutoff)
        self._lessons = np.zeros(2)
        self._unchecked = np.zeros(2)  # the news of spam since ham was last confirmed, and its effect from 0 to 1
        self.cutoffs = Cutoffs()
        self.arrays: dict[str, NDArray[Any]] = {
            "lessons": self._lessons,
            "unchecked": self._unchecked,
            **self.cutoffs.arrays,
        }

    @property
    def lessons(self) -> list[float]:
        """How many spams and hams have been learned."""
        counts: list[float] = self._lessons.tolist()
        return counts

    @property
    def slope(self) -> float:
        lessons = min(self.lessons) + 0.25  # not quite 0, so that a first lesson shows in the score
        return SLOPE * lessons / (lessons + HALF_SLOPE_LESSONS)

    @property
    def one_sidedness(self) -> float:
        """From 0 to 1: how far spam reports have run ahead of any check on ham."""
        return self._unchecked.item(1)

    def missing(self) -> str | None:
        spams, hams = self.lessons
        if spams < MIN_LESSONS:
            return "spam and ham" if hams < MIN_LESSONS else "spam"
        return "ham" if hams < MIN_LESSONS else None

    def judge(self, margin: float, known: Label | None = None) -> Score:
        slope, spam_cutoff, ham_cutoff, is_ready = self._curve()
        log_odds = slope * self.centred(margin)
        if known == "spam":
            log_odds = max(log_odds, spam_cutoff + OVERRULE)
        elif known == "ham":
            log_odds = min(log_odds, min(ham_cutoff, spam_cutoff) - OVERRULE)
        verdict: Verdict = "spam" if log_odds >= spam_cutoff else "ham" if log_odds <= ham_cutoff else "unsure"
        return Score(verdict if is_ready else "unsure", log_odds, spam_cutoff)

    def count(self, label: Label, amount: int) -> None:
        row = int(label == "ham")
        self._lessons[row] = max(self._lessons[row] + amount, 0)

    def observe(self, label: Label, margin: float, news: float, ham_news: float, *, is_test: bool) -> None:
        """Note a lesson. Ham that was junked confirms nothing: users who do the least report just that.

        A ham `is_test` if its margin says something of the wanted mail that comes in.
        """
        unchecked = self._unchecked.item(0)
        if label == "spam":
            unchecked += news
        else:
            if self.centred(margin) < self.spam_margin():
                unchecked /= 2
            if is_test and min(self.lessons) >= TESTED_LESSONS:
                self.cutoffs.note_ham(self.centred(margin))
        self._unchecked[:] = unchecked, min(max(unchecked - UNCHECKED_GRACE, 0) / (UNCHECKED_SHARE * ham_news + 1), 1)

    def _curve(self) -> _Curve:
        """Worked out again only when the arrays have changed, by a lesson or by a checkpoint."""
        if (state := (self.lessons, self.one_sidedness, self.cutoffs.evidence)) != self._last_state:
            slope, spam_margin = self.slope, self.spam_margin()
            spam_cutoff = slope * spam_margin if self._spam_cutoff is None else self._spam_cutoff
            ham_cutoff = slope * self.cutoffs.ham(spam_margin) if self._ham_cutoff is None else self._ham_cutoff
            self._last_state, self._last_curve = state, (slope, spam_cutoff, ham_cutoff, not self.missing())
        return self._last_curve

    def spam_margin(self) -> float:
        return min(self.cutoffs.spam(self._lessons.item(1)), self.centred(MAX_SPAM_MARGIN))

    def centred(self, margin: float) -> float:
        return margin - UNCHECKED_MARGIN * self.one_sidedness


def _log_odds(probability: float | None) -> float | None:
    return None if probability is None else log_odds_of(probability)
