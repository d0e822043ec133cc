"""From the site's score to each recipient's verdict. The first step that has something to say decides:

1. a rule: allow, block, or the level `off`;
2. a known correspondent;
3. the user's own lesson on a like message;
4. the operator's ham on a near-copy;
5. the site's model, read at the user's level. It junks no source for others on one account's word, and no message
   for features that are on probation.
"""

from collections.abc import Sequence

from bayesd.engine.correspondents import Correspondents
from bayesd.engine.derived import sketch_of
from bayesd.engine.rules import Rules
from bayesd.mail.extract import Extract
from bayesd.model.features import Features
from bayesd.model.model import Model
from bayesd.model.personal import personalise
from bayesd.store.records import Rule
from bayesd.store.snapshot import Snapshot
from bayesd.verdict import Score, Verdict

LEVEL_SHIFTS = {"strict": -2.0, "normal": 0.0, "lenient": 2.0}
"""What each level adds to the spam cutoff, in log-odds."""


def decide(
    snapshot: Snapshot,
    rules: Rules,
    correspondents: Correspondents,
    model: Model,
    site: Score,
    extract: Extract,
    features: Features,
    users: Sequence[str],
) -> list[Score]:
    """A score for each user. Until the model is ready, no level makes it junk anything."""
    its_rules = rules.for_message(snapshot, extract)
    is_unproven = site.log_odds > 0 and model.is_unproven(features, sketch_of(extract))

    def for_user(user: str) -> Score:
        rule, level = its_rules.find(user)
        if rule:
            return site.overruled("spam" if rule.action == "block" else "ham", rule.name)
        if relation := correspondents.relation(snapshot, extract, user):
            return site.overruled("ham", relation)
        score = _at_level(site, level) if level and not model.missing() else site
        if score.verdict != "ham":
            score = model.review(score, sketch_of(extract), user, is_unproven=is_unproven)
        if not user or not (memory := snapshot.memory(user)):
            return score
        return personalise(score, sketch_of(extract), memory, model.boilerplate, is_unproven=is_unproven)

    return [*map(for_user, users)]


def _at_level(site: Score, level: Rule) -> Score:
    """A level only moves mail between `unsure` and `spam`."""
    shifted = site.cutoff + LEVEL_SHIFTS[level.action or "normal"]
    cutoff = max(shifted, min(site.cutoff, site.cutoff / 4))  # mail of which nothing is known must stay under it
    if site.verdict == "ham":
        return site
    verdict: Verdict = "spam" if site.log_odds >= cutoff else "unsure"
    return Score(verdict, site.log_odds, cutoff, site.by if verdict == site.verdict else level.name)
