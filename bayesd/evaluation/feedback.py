"""The regimes of feedback: which label follows a verdict, by which route, and how many messages later."""

import random
from typing import Literal, NamedTuple

from bayesd.store.records import Route
from bayesd.verdict import Label, Verdict

Regime = Literal["site", "full", "mistakes", "noisy", "reports", "none"]

REGIMES: dict[Regime, str] = {
    "site": "a few labels come, late, and some are wrong",
    "full": "every message's label follows its score",
    "mistakes": "a label follows only a wrong or unsure verdict",
    "noisy": "every label follows, but 3% are wrong",
    "reports": "a label follows only spam that was not junked and ham that was",
    "none": "no label follows",
}
_NOISE = 0.03
_REPORTED, _RESCUED, _ANSWERED, _SLIPPED = 0.2, 0.3, 0.1, 0.002
"""At a site, the shares of missed spam, of junked ham, and of other ham (twice) that get a label."""
_MEAN_DELAY = 200


class Feedback(NamedTuple):
    label: Label
    route: Route = "cli"
    delay: int = 0
    """How many other messages are scored first."""


def feedback(regime: Regime, label: Label, verdict: Verdict, chance: random.Random) -> Feedback | None:
    """What is taught after this verdict, if anything."""
    if regime == "site":
        return _at_a_site(label, verdict, chance)
    if regime == "noisy" and chance.random() < _NOISE:
        return Feedback("ham" if label == "spam" else "spam")
    if regime == "none" or (regime == "mistakes" and verdict == label):
        return None
    if regime == "reports" and (verdict == "spam") == (label == "spam"):
        return None
    return Feedback(label)


def _at_a_site(label: Label, verdict: Verdict, chance: random.Random) -> Feedback | None:
    """Every message uses two draws, so that filters with different verdicts meet the same users."""
    draw, delay = chance.random(), int(chance.expovariate(1 / _MEAN_DELAY))
    if label == "spam":
        return Feedback("spam", "imap", delay) if verdict != "spam" and draw < _REPORTED else None
    if verdict == "spam":
        return Feedback("ham", "imap", delay) if draw < _RESCUED else None
    if draw < _ANSWERED:
        return Feedback("ham", "implied", delay)
    return Feedback("spam", "imap", delay) if draw > 1 - _SLIPPED else None
