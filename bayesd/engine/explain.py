"""Why a message got its score: parts that a person can read, and that add up to it."""

from collections import defaultdict

import msgspec

from bayesd.engine.derived import features_of
from bayesd.engine.engine import Engine
from bayesd.mail.extract import Extract
from bayesd.model.explain import Evidence, gather
from bayesd.verdict import OPERATOR, Score

__all__ = ["Evidence", "Explanation", "explain"]

MAX_EVIDENCE = 40
PERSONAL = "personal"
"""The part by which the user's own lesson on a like message moved the site's score."""

_NEGLIGIBLE = 1e-7


class Explanation(msgspec.Struct):
    """The weights of the evidence and of the rest add up to `score.log_odds`."""

    score: Score
    evidence: list[Evidence]
    """Strongest first."""
    rest: list[tuple[str, float]]

    def describe(self) -> dict[str, object]:
        """As the command and the API give it in JSON."""
        rest = [{"name": name, "weight": weight} for name, weight in self.rest]
        return {**self.score.describe(), "evidence": self.evidence, "rest": rest}


def explain(engine: Engine, extract: Extract, user: str = OPERATOR) -> Explanation:
    site, score = engine.current_model().score(features_of(extract)), engine.score(extract, user)
    evidence, named = gather(engine.current_model(), extract, features_of(extract))
    rest: dict[str, float] = defaultdict(float)
    for each in evidence[MAX_EVIDENCE:]:
        rest[f"weak evidence in the {each.field}"] += each.weight
    rest.update(named)
    evidence = evidence[:MAX_EVIDENCE]
    rest["prior"] += site.log_odds - sum(each.weight for each in evidence) - sum(rest.values())
    parts = [(name, float(part)) for name, part in rest.items() if abs(part) > _NEGLIGIBLE]
    if score.by or score.log_odds != site.log_odds:
        parts.append(
            (PERSONAL if score.by.startswith("lesson") or not score.by else score.by, score.log_odds - site.log_odds)
        )
    return Explanation(score, evidence, parts)
