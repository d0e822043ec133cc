"""From a margin to log-odds and a verdict.

The curve is fixed and depends only on how many lessons have come. It is not fitted to the lessons: users report
mostly mistakes, and a curve fitted to those would take the model for far worse than it is.
"""

import math

from bayesd.config import Scoring
from bayesd.verdict import Score, Verdict

SLOPE = 8.0
HALF_SLOPE_LESSONS = 6.0
SPAM_LOG_ODDS, HAM_LOG_ODDS = 2.5, -2.0


def slope(spams: float, hams: float) -> float:
    """Log-odds for each unit of margin."""
    lessons = 1 + min(spams, hams)
    return SLOPE * lessons / (lessons + HALF_SLOPE_LESSONS)


def judge(margin: float, spams: float, hams: float, settings: Scoring, is_ready: bool) -> Score:
    log_odds = slope(spams, hams) * margin
    spam_cutoff = _log_odds(settings.spam_cutoff) if settings.spam_cutoff else SPAM_LOG_ODDS + 10 / math.sqrt(hams + 1)
    ham_cutoff = _log_odds(settings.ham_cutoff) if settings.ham_cutoff else HAM_LOG_ODDS
    verdict: Verdict = "spam" if log_odds >= spam_cutoff else "ham" if log_odds <= ham_cutoff else "unsure"
    return Score(verdict if is_ready else "unsure", log_odds, spam_cutoff)


def _log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))
