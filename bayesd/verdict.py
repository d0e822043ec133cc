"""What the filter says of a message, and what people say of it."""

import math
from typing import Literal

import msgspec

Label = Literal["spam", "ham"]
Verdict = Literal["spam", "ham", "unsure", "unscored"]

STAMP_SIZE = 12
"""A stamp is the id of a record in the ledger."""
OPERATOR = ""
"""The user name of lessons that carry the operator's word."""
_CLEAR_MARGIN, _CLEAR_HAM = 2.0, -6.0  # in log-odds


def sigmoid(x: float) -> float:
    """From log-odds to a probability."""
    return 0.5 + 0.5 * math.tanh(x / 2)


def log_odds_of(probability: float) -> float:
    return math.log(probability / (1 - probability))


def by_lesson(stamp: bytes) -> str:
    """How `Score.by` names a lesson."""
    return f"lesson {stamp.hex()}"


class Score(msgspec.Struct, frozen=True):
    """A verdict, the calibrated log-odds of spam, and the log-odds from which the verdict is spam."""

    verdict: Verdict
    log_odds: float
    cutoff: float
    by: str = ""
    """The rule, correspondent or lesson that decided. It is empty if the site's model did."""

    def overruled(self, label: Label, by: str) -> "Score":
        """This score, moved as far as it must be to give that verdict clearly."""
        if label == "spam":
            return Score("spam", max(self.log_odds, self.cutoff + _CLEAR_MARGIN), self.cutoff, by)
        return Score("ham", min(self.log_odds, _CLEAR_HAM, self.cutoff - _CLEAR_MARGIN), self.cutoff, by)

    @property
    def probability(self) -> float:
        return sigmoid(self.log_odds)

    @property
    def points(self) -> float:
        """The score on SpamAssassin's scale, to one decimal: 5.0 or more exactly when the verdict is spam."""
        if self.verdict == "unscored":
            return 0.0
        points = round(max(-99.0, min(99.0, 5.0 + self.log_odds - self.cutoff)), 1)
        return max(points, 5.0) if self.verdict == "spam" else min(points, 4.9)

    def describe(self) -> dict[str, object]:
        """As the commands and the API give it in JSON."""
        return {
            "verdict": self.verdict,
            "probability": self.probability,
            "log_odds": float(self.log_odds),
            "by": self.by or None,
        }


UNSCORED = Score("unscored", 0.0, 0.0)
