"""The default learner: a passive-aggressive linear model on features that Naive Bayes has weighted.

Its output is a margin, near +1 for clear spam and -1 for clear ham. Sums are numpy's own and never BLAS's, whose order
varies with threads, so the same lessons in the same order give the same bits.
"""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from bayesd.model.coverage import Coverage
from bayesd.model.features import SIGNALS, TEXT_WORDS, VIEWS, Bundle, Features
from bayesd.model.rarity import Rarity
from bayesd.model.table import Floats, slots_of
from bayesd.verdict import sigmoid

VERSION = 15

BASE_VALUE = 0.1
"""A feature's value is this plus the size of its log-odds, times its rarity. Then its view is scaled to one length."""
LENGTH_FLOOR = 30.0
"""Added to a view's squared length, so that a view with little to say stays short."""
SMOOTHING = 0.035
VOTE_WEIGHT, VOTE_FLOOR = 1.4, 3.0
"""The margin includes the features' vote: the sum of their log-odds over the sum of their sizes."""
MOST_HAM_VOTE = 0.8
"""The vote for ham stops here. One wrong label makes it unanimous for that message's copies."""
LEARNING_VOTE_WEIGHT = 0.2
"""The vote counts for less while learning, or it would reach the aim alone and the weights would learn nothing."""
SUSPECT_OPENING, LONG_TEXT = 0.4, 60
"""From this margin of the other views on, a text of so many words cannot lower it: spam appends innocent text."""
OPENING_WEIGHT, OPENING_VOTE_WEIGHT = 1.3, 0.45
"""Their margin is multiplied by the first. Their vote counts for less, since a short opening takes in appended text."""
GAIN_FLOOR = 0.1
"""The other views are then scaled up to the length of all; this is added to both squared lengths."""

RATE, STIFFNESS = 1.15, 0.4
"""A step is this many times the way to a margin of 1. STIFFNESS shortens that of a message with few features."""
SOLO_SHARE, SOLO_AIM = 0.5, 0.7
"""Part of each step goes to making every view right alone, so that one view that settles most mail starves no other."""
KNOWN_MARGIN, NEWS_SLOPE, MIN_NEWS = 0.5, 6.0, 0.02
"""A lesson is counted by how much news it is, so that easy mail neither drowns the hard nor fills the table."""
DOUBT_MARGIN, DOUBT_SLOPE, MIN_BELIEF = 0.45, 7.0, 0.04
"""A label that contradicts a margin of this size may be a slip of the hand, and counts half. Repeated, it wins."""
GUESS_MARGIN, GUESS_NEWS = 0.8, 0.3
"""As KNOWN_MARGIN, for unreported mail; and the most that it counts."""
GUESS_SENDER = -0.1
"""Ham is guessed only if the sender's views alone have a margin under this, so harmless text buys no good name."""
FADE, FADE_LOAD = 0.5, 12.0
"""Every slot is multiplied by FADE, in turn, in the time that FADE_LOAD counts a slot are written."""
KEYS_PER_LESSON = 1100
"""About; it gives the count that a slot holds by chance."""
ONE_SIDED_AIM, ONE_SIDED_ALLOWANCE = 0.6, 0.4
"""While only spam is reported, nothing holds ham in place: steps to spam get shorter, and junked ham is believed."""

_Views = list[tuple[int, int, float, float, float]]
_WEIGHT, _ODDS, _SPAM, _HAM = range(4)
_VIEW_SHARES = tuple(view.weight**2 / sum(each.weight**2 for each in VIEWS) for view in VIEWS)
_BASE_VALUE = np.array(BASE_VALUE, np.float32)


class Reading(msgspec.Struct):
    """What the learner makes of one message."""

    slots: NDArray[np.intp]
    rows: Floats
    values: Floats
    votes: Floats
    """Each key's log-odds, times its rarity."""
    views: _Views
    """For each view that has features: its index, their number, its scale, its margin and its squared length."""
    margin: float
    """The one that learning goes by."""
    vote_scale: float
    final_margin: float
    """The one that a verdict goes by. It may leave out the views of the whole text."""
    opening_gain: float
    """What the other views were then multiplied by; otherwise 0. `vote_scale` is of the views that were used."""


class Linear:
    def __init__(self, bits: int, rarity: Rarity) -> None:
        self._rarity = rarity
        # All that scoring needs of a feature lies in one cache line. The log-odds are those of its last lesson.
        self._rows = np.zeros((1 << bits, 4), np.float32)
        self._whole_rows = self._rows.view(np.complex128)[:, 0]  # numpy scatters 16-byte items faster than rows
        self.totals = np.zeros(2)
        """How much news of spam, and of ham, the rows hold."""
        self._faded = np.zeros(1)
        self._coverage = Coverage()
        self.arrays: dict[str, NDArray[Any]] = {"rows": self._rows, "row_totals": self.totals, "faded": self._faded}
        self.arrays["coverage"] = self._coverage.counts

    def read(self, features: Features) -> Reading:
        slots, rows, terms, sums = self._sum_views(features)
        return Reading(slots, rows, terms[0], terms[3], *_combine(sums, features.bounds))

    def final_margins(self, bundle: Bundle) -> list[float]:
        sums, bounds, views = self._sum_views(bundle)[-1], bundle.bounds, len(VIEWS)
        return [
            _combine(sums[first : first + views], bounds[first : first + views + 1])[3]
            for first in range(0, len(bounds) - 1, views)
        ]

    def odds(self, slots: NDArray[np.intp]) -> Floats:
        odds: Floats = self._rows[slots, _ODDS]
        return odds

    def learn(self, reading: Reading, sign: int, trust: float, one_sidedness: float) -> float:
        """Take a step towards spam (+1) or ham (-1), and say how much news that was."""
        agreement = sign * reading.margin
        news = trust * sigmoid(NEWS_SLOPE * (KNOWN_MARGIN - agreement))
        if news < MIN_NEWS:
            return 0.0
        signals = sum([size for index, size, _, _, _ in reading.views[:1] if index == SIGNALS])
        if not self._coverage.admits(is_spam=sign > 0, has_signals=signals > 0) and signals:
            reading = _without_first_view(reading, signals)
        if sign > 0:
            aim, allowance = 1 - ONE_SIDED_AIM * one_sidedness, DOUBT_MARGIN
        else:
            aim, allowance = 1, DOUBT_MARGIN + ONE_SIDED_ALLOWANCE * one_sidedness
        belief = max(sigmoid(DOUBT_SLOPE * (agreement + allowance)), MIN_BELIEF)
        steps = _steps(reading, sign, aim - agreement, RATE * trust * belief)
        news *= belief
        rows = reading.rows
        self._clear_noise(rows, news)
        rows[:, _WEIGHT] += reading.values * _for_each_key(steps, reading)
        self.count(reading, sign, news)
        return news

    def guess(self, reading: Reading, sign: int) -> float:
        """Count an unreported message, and say by how much. No weight moves, so this can be taken back."""
        news = sigmoid(NEWS_SLOPE * (GUESS_MARGIN - sign * reading.final_margin))
        sender = sum([margin for index, _, _, margin, _ in reading.views if VIEWS[index].is_of_sender])
        if news < MIN_NEWS or (sign < 0 and sender > GUESS_SENDER):
            return 0.0
        self.count(reading, sign, GUESS_NEWS * news)
        return GUESS_NEWS * news

    def count(self, reading: Reading, sign: int, news: float) -> None:
        """Add to one class's counts of a message's features, or take from them."""
        rows, side = reading.rows, int(sign < 0)
        counts = rows[:, _SPAM + side]
        np.maximum(counts + news, 0, out=counts)
        self.totals[side] = max(self.totals[side] + news, 0)
        self._store(reading.slots, rows)
        self._fade(max(news, 0) * len(rows) / FADE_LOAD)

    def forget(self, reading: Reading, sign: int) -> None:
        """Clear the features that one lesson alone may have taught. Shared ones keep its trace until a replay."""
        rows = reading.rows
        own, other = (_SPAM, _HAM) if sign > 0 else (_HAM, _SPAM)
        self._rows[reading.slots[(rows[:, own] <= 1) & (rows[:, other] == 0)]] = 0

    def _sum_views(self, features: Features | Bundle) -> tuple[NDArray[np.intp], Floats, Floats, list[list[float]]]:
        """Each key's slot, row and terms (value, times weight, squared; vote, its size), and each view's sums."""
        slots, bounds = slots_of(features.keys, len(self._rows)), features.bounds
        rows = self._rows.take(slots, axis=0)
        terms = np.empty((5, len(slots)), np.float32)
        values, votes, rarity = terms[0], terms[3], self._rarity.weights(slots)
        np.multiply(rows[:, _ODDS], rarity, votes)
        np.add(np.abs(votes, terms[4]), rarity * _BASE_VALUE, values)
        np.multiply(values, rows[:, _WEIGHT], terms[1])
        np.square(values, terms[2])
        # reduceat cannot sum nothing: empty views at the end are left out, and the others are skipped later.
        sums = np.add.reduceat(terms, bounds[: bounds.index(len(slots))], axis=1).T.tolist() if len(slots) else []
        return slots, rows, terms, sums

    def _clear_noise(self, rows: Floats, news: float) -> None:
        """Counts no larger than a slot gets by chance are likely other features', and would dull a new word."""
        noise = KEYS_PER_LESSON * (self.totals.item(0) + self.totals.item(1)) / len(self._rows)
        spam, ham = rows[:, _SPAM], rows[:, _HAM]
        cleared = np.float32(news * (2 - news))  # nearer 1 than the news is: even a tenth of the noise would tell
        kept = 1 - cleared * (spam + ham < noise)
        spam *= kept
        ham *= kept

    def _store(self, slots: NDArray[np.intp], rows: Floats) -> None:
        spams, hams = self.totals.tolist()
        balance = math.sqrt((spams + 1) / (hams + 1))
        rows[:, _ODDS] = np.log((rows[:, _SPAM] / balance + SMOOTHING) / (rows[:, _HAM] * balance + SMOOTHING))
        self._whole_rows[slots] = rows.view(np.complex128)[:, 0]

    def _fade(self, distance: float) -> None:
        """Move the fading edge on. It keeps the table's load, and so its noise, from growing without end."""
        size = len(self._rows)
        start = float(self._faded[0])
        end = min(start + distance, size)
        self._rows[int(start) : int(end)] *= FADE
        self.totals *= FADE ** ((end - start) / size)
        self._faded[0] = end % size


def weigh(reading: Reading) -> Floats:
    """Each key's part of the final margin."""
    rows, gain = reading.rows, reading.opening_gain
    scales = [scale for _, _, scale, _, _ in reading.views]
    if gain:
        scales = [0 if VIEWS[index].is_whole_text else gain * scale for index, _, scale, _, _ in reading.views]
    return _for_each_key(scales, reading) * (reading.values * rows[:, _WEIGHT] + reading.vote_scale * reading.votes)


def counts(reading: Reading) -> Floats:
    """For each key, how much news of spam and of ham held it."""
    return reading.rows[:, [_SPAM, _HAM]]


def _combine(sums: list[list[float]], bounds: list[int]) -> tuple[_Views, float, float, float, float]:
    """From each view's sums to the last five fields of a reading."""
    views = []
    linear = vote = votes = length = 0.0
    opening_linear = opening_vote = opening_votes = opening_length = 0.0
    for index, (_, products, squares, odds, sizes) in enumerate(sums):
        if size := bounds[index + 1] - bounds[index]:
            _, weight, is_whole_text, _ = VIEWS[index]
            scale = weight / math.sqrt(squares + LENGTH_FLOOR)
            views.append((index, size, scale, scale * products, scale * scale * squares))
            linear += scale * products
            vote += scale * odds
            votes += scale * sizes
            length += scale * scale * squares
            if not is_whole_text:  # these come first
                opening_linear, opening_vote, opening_votes, opening_length = linear, vote, votes, length
    vote_scale, opening_scale = VOTE_WEIGHT / (votes + VOTE_FLOOR), OPENING_VOTE_WEIGHT / (opening_votes + VOTE_FLOOR)
    if vote_scale * vote < -MOST_HAM_VOTE:
        vote_scale = MOST_HAM_VOTE / -vote
    margin = linear + vote_scale * vote
    learning_margin = linear + LEARNING_VOTE_WEIGHT * vote / (votes + VOTE_FLOOR)
    gain = math.sqrt((length + GAIN_FLOOR) / (opening_length + GAIN_FLOOR))
    gain *= OPENING_WEIGHT
    opening_margin = gain * (opening_linear + opening_scale * opening_vote)
    if opening_margin > max(margin, SUSPECT_OPENING) and bounds[TEXT_WORDS + 1] - bounds[TEXT_WORDS] >= LONG_TEXT:
        return views, learning_margin, opening_scale, opening_margin, gain
    return views, learning_margin, vote_scale, margin, 0.0


def _without_first_view(reading: Reading, size: int) -> Reading:
    kept = {name: getattr(reading, name)[size:] for name in ("slots", "rows", "values", "votes")}
    return msgspec.structs.replace(reading, views=reading.views[1:], **kept)


def _steps(reading: Reading, sign: int, loss: float, rate: float) -> list[float]:
    """For each view, what its weights gain for each unit of value."""
    joint = (1 - SOLO_SHARE) * max(loss, 0.0) / (sum([view[-1] for view in reading.views]) + STIFFNESS)
    steps = []
    for index, _, scale, margin, length in reading.views:
        share = _VIEW_SHARES[index]
        solo_loss = max(SOLO_AIM * share - sign * margin, 0.0)
        steps.append(sign * rate * scale * (joint + SOLO_SHARE * solo_loss / (length + STIFFNESS * share)))
    return steps


def _for_each_key(by_view: list[float], reading: Reading) -> Floats:
    return np.array(by_view, np.float32).repeat([size for _, size, _, _, _ in reading.views])
