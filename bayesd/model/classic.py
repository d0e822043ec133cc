"""The textbook scorers, naive Bayes and Fisher's method, on the words of the shared table."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesd.config import Scoring
from bayesd.model.classic_math import Doubles, fisher, normal_log_density, word_log_ratios
from bayesd.model.features import Features
from bayesd.model.table import Table
from bayesd.verdict import Label, Score, Verdict, log_odds_of

TRAITS = ("size", "number of links", "number of recipients")
VARIANCE_FLOOR = 0.1
"""Added to each trait's variance, so that a trait which has never varied cannot outweigh every word."""

# For ham and for spam. Naive Bayes counts related words as independent, so it is certain even of its mistakes.
_CUTOFFS = {"naive-bayes": (0.5, 1 - 1e-15), "fisher": (0.2, 0.9)}
_UNIT = 4096  # traits are summed as whole multiples of 1/4096, so that withdrawing one leaves no rounding behind
_VOCABULARY_SLOTS = 1 << 17


class Weights(NamedTuple):
    """Log-odds that add up to the score: one for each of the message's words, and some that have names."""

    words: Doubles
    named: list[tuple[str, float]]

    @property
    def total(self) -> float:
        return float(self.words.sum()) + sum(weight for _, weight in self.named)


class Classic:
    """Keeps its sums whichever scorer is chosen, so that a change of scorer needs no relearning."""

    def __init__(self, settings: Scoring, table: Table) -> None:
        self._settings = settings
        self._table = table
        # For spam and for ham: messages, words, then the traits, then their squares.
        self._sums = np.zeros((2, 2 + 2 * len(TRAITS)), np.int64)
        self._vocabulary = np.zeros(_VOCABULARY_SLOTS, np.int32)
        self.arrays: dict[str, NDArray[Any]] = {"class_sums": self._sums, "vocabulary": self._vocabulary}

    def add(self, features: Features, label: Label, amount: int) -> None:
        """Count a message with an amount of 1, or withdraw it with -1."""
        words = features.words
        size, links, recipients = (round(math.log1p(trait) * _UNIT) for trait in features.traits)
        row = (1, len(words), size, links, recipients, size * size, links * links, recipients * recipients)
        self._sums[int(label == "ham")] += [amount * value for value in row]
        self._vocabulary[words.astype(np.intp) & _VOCABULARY_SLOTS - 1] += amount

    def score(self, features: Features, is_ready: bool) -> Score:
        """The verdict is unsure until the model is ready."""
        log_odds = self.weigh(features).total
        ham_default, spam_default = _CUTOFFS[self._settings.scorer]
        ham, spam = self._settings.ham_cutoff or ham_default, self._settings.spam_cutoff or spam_default
        ham_cutoff, spam_cutoff = log_odds_of(ham), log_odds_of(spam)
        verdict: Verdict = "spam" if log_odds >= spam_cutoff else "ham" if log_odds <= ham_cutoff else "unsure"
        return Score(verdict if is_ready else "unsure", log_odds, spam_cutoff)

    def weigh(self, features: Features) -> Weights:
        totals = self._table.totals.astype(np.float64)
        if totals.min() <= 0 or self._sums[:, 0].min() <= 0:
            return Weights(np.zeros(len(features.words)), [])
        counts = np.array(self._table.counts(features.words), np.float64)
        if self._settings.scorer == "fisher":
            return Weights(fisher(counts, totals), [])
        return self._naive_bayes(counts, totals, features.traits)

    def _naive_bayes(self, counts: Doubles, totals: Doubles, traits: tuple[int, ...]) -> Weights:
        averages = self._sums[:, 1:] / self._sums[:, :1]
        # From the average, not the sum, so that the number of words fades as the table's counts do.
        words = word_log_ratios(counts, averages[:, 0] * totals, self._vocabulary_size(), self._settings.alpha)
        means, squares = averages[:, 1 : 1 + len(TRAITS)] / _UNIT, averages[:, 1 + len(TRAITS) :] / _UNIT**2
        spam, ham = normal_log_density(np.log1p(traits), means, squares - means**2 + VARIANCE_FLOOR)
        prior = math.log(totals[0] / totals[1])
        return Weights(words, [("prior", prior), *zip(TRAITS, (spam - ham).tolist(), strict=True)])

    def _vocabulary_size(self) -> float:
        """How many distinct words have been learned, estimated from the slots left empty (linear counting)."""
        empty = max(_VOCABULARY_SLOTS - int(np.count_nonzero(self._vocabulary)), 1)
        return math.log(empty / _VOCABULARY_SLOTS) / math.log1p(-1 / _VOCABULARY_SLOTS)
