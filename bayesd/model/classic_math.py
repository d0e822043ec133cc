"""The formulas of the textbook scorers. In every array of counts or totals, row 0 is spam and row 1 is ham."""

import math

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

# SpamBayes' settings
STRENGTH = 0.45
UNKNOWN_BELIEF = 0.5
LEAST_DEVIATION = 0.1
MAX_CLUES = 150

_ALMOST_NEVER = 1e-30  # stands for a count of zero without smoothing, so that scores stay finite


def word_log_ratios(counts: Doubles, class_words: Doubles, vocabulary: float, alpha: float) -> Doubles:
    """ln P(word | spam) / P(word | ham), multinomial with Laplace smoothing; 0 for a word never learned."""
    sizes = np.maximum(class_words + alpha * vocabulary, _ALMOST_NEVER)
    spam, ham = np.log(np.maximum(counts + alpha, _ALMOST_NEVER) / sizes[:, None])
    return np.where(counts.any(axis=0), spam - ham, 0.0)


def normal_log_density(values: Doubles, means: Doubles, variances: Doubles) -> Doubles:
    return -0.5 * (np.log(2 * math.pi * variances) + (values - means) ** 2 / variances)


def fisher(counts: Doubles, totals: Doubles) -> Doubles:
    """The log-odds of Robinson and Fisher's score, shared among the clues in proportion to their own log-odds.

    The method is not a sum, but its log-odds always have the sign of the clues' sum, so no clue changes sides.
    """
    spam, ham = counts / totals[:, None]
    seen = counts.sum(axis=0)
    beliefs = (STRENGTH * UNKNOWN_BELIEF + seen * spam / np.maximum(spam + ham, _ALMOST_NEVER)) / (STRENGTH + seen)
    deviations = abs(beliefs - 0.5)
    clues = np.argsort(-deviations, kind="stable")[:MAX_CLUES]
    clues = clues[deviations[clues] >= LEAST_DEVIATION]
    for_spam, for_ham = -np.log1p(-beliefs[clues]), -np.log(beliefs[clues])
    weights = np.zeros(len(beliefs))
    balance = float((for_spam - for_ham).sum())
    if abs(balance) > 1e-9:
        spamminess, not_spamminess = chi_square_log_tails(2 * for_spam.sum(), 2 * len(clues))
        hamminess, not_hamminess = chi_square_log_tails(2 * for_ham.sum(), 2 * len(clues))
        # The score is (1 + S - H) / 2, so its odds are (S + (1 - H)) / (H + (1 - S)).
        log_odds = np.logaddexp(spamminess, not_hamminess) - np.logaddexp(hamminess, not_spamminess)
        weights[clues] = (for_spam - for_ham) * (log_odds / balance)
    return weights


def chi_square_log_tails(statistic: float, degrees: int) -> tuple[float, float]:
    """ln P(X < statistic) and ln P(X > statistic), for an even number of degrees of freedom.

    The tails are the two parts of a Poisson series. The smaller is summed in logs, since its terms underflow.
    """
    mean, split = statistic / 2, degrees // 2
    steps = np.arange(1, split + 10 * math.isqrt(split) + 40)
    terms = np.concatenate([[0.0], np.cumsum(np.log(mean / steps))]) - mean
    if mean < split:
        lower = float(np.logaddexp.reduce(terms[split:]))
        return lower, math.log1p(-math.exp(lower))
    upper = float(np.logaddexp.reduce(terms[:split]))
    return math.log1p(-math.exp(upper)), upper
