"""The default learner: a passive-aggressive linear model on features that Naive Bayes has weighted.

Its output is a margin, near +1 for clear spam and -1 for clear ham. Sums are numpy's own and never BLAS's, whose order
varies with threads, so the same lessons in the same order give the same bits.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesd.model.features import VIEWS, Features
from bayesd.model.table import Floats, slots_of

VERSION = 2

BASE_VALUE = 0.1
"""A feature's value is this plus the size of its log-odds, before its view is scaled to a fixed length."""
LENGTH_FLOOR = 18.0
"""Added to a view's squared length, so that a view with little to say stays short."""
SMOOTHING = 0.1
BAYES_WEIGHT = 0.5
"""The weight in the margin of the features' vote: the sum of their log-odds over the sum of their sizes."""
SPAM_AIM, HAM_AIM = 0.94, 1.06
MAX_LOSS = 1.6
RATE, STIFFNESS = 0.85, 0.4
SOLO_SHARE, SOLO_AIM = 0.4, 0.4
"""Part of each step goes to making every view right alone, so that one view that settles most mail starves no other."""
KNOWN_MARGIN, NEWS_SLOPE, MIN_NEWS = 0.72, 5.0, 0.05
"""A lesson is counted by how much news it is, so that easy mail neither drowns the hard nor fills the table."""
DOUBT_MARGIN, DOUBT_SLOPE = 0.56, 5.5
"""A label that contradicts a margin of this size may be a slip of the hand, and gets half a step."""
FADE, FADE_LOAD = 0.5, 4.0
"""Every slot is multiplied by FADE, in turn, in the time that FADE_LOAD counts a slot are written."""

_WEIGHT, _ODDS, _SPAM, _HAM = range(4)
_VIEW_WEIGHTS = tuple(VIEWS.values())
_VIEW_SHARES = tuple(weight**2 / sum(each**2 for each in _VIEW_WEIGHTS) for weight in _VIEW_WEIGHTS)
_BASE_VALUE = np.array(BASE_VALUE, np.float32)


class Reading(NamedTuple):
    """What the learner makes of one message."""

    margin: float
    slots: NDArray[np.intp]
    rows: Floats
    values: Floats
    views: list[tuple[float, int, float, float, float]]
    """For each view that has features: its share, their number, its scale, its margin and its squared length."""
    vote_scale: float


class Linear:
    def __init__(self, bits: int) -> None:
        # All that scoring needs of a feature lies in one cache line. The log-odds are those of its last lesson.
        self._rows = np.zeros((1 << bits, 4), np.float32)
        self._whole_rows = self._rows.view(np.complex128)[:, 0]  # numpy scatters 16-byte items faster than rows
        self._totals = np.zeros(2)
        self._faded = np.zeros(1)
        self.arrays: dict[str, NDArray[Any]] = {"rows": self._rows, "row_totals": self._totals, "faded": self._faded}

    def read(self, features: Features) -> Reading:
        slots = slots_of(features.keys, len(self._rows))
        rows = self._rows.take(slots, axis=0)
        terms = np.empty((4, len(slots)), np.float32)
        values, products, squares, odds = terms
        odds[:] = rows[:, _ODDS]
        np.abs(odds, out=values)
        values += _BASE_VALUE
        np.multiply(values, rows[:, _WEIGHT], out=products)
        np.square(values, out=squares)
        filled = [(view, start, end) for view, (start, end) in enumerate(pairwise(features.bounds)) if start < end]
        sums = np.add.reduceat(terms, [start for _, start, _ in filled], axis=1).T.tolist() if filled else []
        margin, vote, votes, views = 0.0, 0.0, 1e-3, []
        for (view, start, end), (value_sum, product_sum, square_sum, odds_sum) in zip(filled, sums, strict=True):
            scale = _VIEW_WEIGHTS[view] / math.sqrt(square_sum + LENGTH_FLOOR)
            margin += scale * product_sum
            vote += scale * odds_sum
            votes += scale * max(value_sum - BASE_VALUE * (end - start), 0.0)
            views.append((_VIEW_SHARES[view], end - start, scale, scale * product_sum, scale * scale * square_sum))
        vote_scale = BAYES_WEIGHT / votes
        return Reading(margin + vote_scale * vote, slots, rows, values, views, vote_scale)

    def weigh(self, reading: Reading) -> Floats:
        """Each key's part of the margin."""
        scales = _for_each_key([scale for _, _, scale, _, _ in reading.views], reading)
        return scales * (reading.values * reading.rows[:, _WEIGHT] + reading.vote_scale * reading.rows[:, _ODDS])

    def learn(self, reading: Reading, sign: int, trust: float, lessons: float) -> None:
        """Take a step towards spam (+1) or ham (-1). `lessons` is the size of the smaller class."""
        agreement = sign * reading.margin
        news = trust * _sigmoid(NEWS_SLOPE * (KNOWN_MARGIN - agreement))
        if news < MIN_NEWS:
            return
        belief = _sigmoid(DOUBT_SLOPE * (agreement + DOUBT_MARGIN + 5 / (5 + lessons)))  # a novice doubts nobody
        rows = reading.rows
        rows[:, _WEIGHT] += reading.values * _for_each_key(_steps(reading, sign, RATE * trust * belief), reading)
        rows[:, _SPAM if sign > 0 else _HAM] += news
        self._totals[int(sign < 0)] += news
        self._store(reading.slots, rows)
        self._fade(news * len(rows) / FADE_LOAD)

    def forget(self, reading: Reading, sign: int) -> None:
        """Clear the features that one lesson alone may have taught. Shared ones keep its trace until a replay."""
        rows = reading.rows
        own, other = (_SPAM, _HAM) if sign > 0 else (_HAM, _SPAM)
        self._rows[reading.slots[(rows[:, own] <= 1) & (rows[:, other] == 0)]] = 0

    def _store(self, slots: NDArray[np.intp], rows: Floats) -> None:
        spams, hams = self._totals.tolist()
        balance = math.sqrt((spams + 1) / (hams + 1))
        rows[:, _ODDS] = np.log((rows[:, _SPAM] / balance + SMOOTHING) / (rows[:, _HAM] * balance + SMOOTHING))
        self._whole_rows[slots] = rows.view(np.complex128)[:, 0]

    def _fade(self, distance: float) -> None:
        """Move the fading edge on. Without it the slots would fill with old noise, in which new words are lost."""
        size = len(self._rows)
        start = float(self._faded[0])
        end = min(start + distance, size)
        self._rows[int(start) : int(end)] *= FADE
        self._totals *= FADE ** ((end - start) / size)
        self._faded[0] = end % size


def _steps(reading: Reading, sign: int, rate: float) -> list[float]:
    """For each view, what its weights gain for each unit of value."""
    loss = min(max((SPAM_AIM if sign > 0 else HAM_AIM) - sign * reading.margin, 0.0), MAX_LOSS)
    joint = (1 - SOLO_SHARE) * loss / (sum(view[-1] for view in reading.views) + STIFFNESS)
    steps = []
    for share, _, scale, margin, squared_length in reading.views:
        solo_loss = min(max(SOLO_AIM * share - sign * margin, 0.0), MAX_LOSS * share)
        steps.append(sign * rate * scale * (joint + SOLO_SHARE * solo_loss / (squared_length + STIFFNESS * share)))
    return steps


def _for_each_key(by_view: list[float], reading: Reading) -> Floats:
    return np.array(by_view, np.float32).repeat([size for _, size, _, _, _ in reading.views])


def _sigmoid(x: float) -> float:
    return 0.5 + 0.5 * math.tanh(x / 2)
