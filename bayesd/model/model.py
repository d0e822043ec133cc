"""The site's model: two verbs, score and learn, over a fixed set of arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.config import Scoring
from bayesd.model import features as tokenizer
from bayesd.model import linear
from bayesd.model.boilerplate import Boilerplate
from bayesd.model.calibration import Calibration
from bayesd.model.classic import Classic
from bayesd.model.corrections import Corrections
from bayesd.model.cutoffs import HIGHEST_SPAM
from bayesd.model.doubt import Doubt
from bayesd.model.features import Bundle, Features
from bayesd.model.guesses import Guesses
from bayesd.model.probation import Probation
from bayesd.model.rarity import Rarity
from bayesd.model.sketch import NO_SKETCH
from bayesd.model.sources import Sources
from bayesd.model.table import Floats, Table
from bayesd.model.trust import Trust
from bayesd.verdict import OPERATOR, STAMP_SIZE, Label, Score, by_lesson

_SIGNS = {"spam": 1, "ham": -1}
_COUNTED_TRUST = 0.5
"""Whole messages are counted or not, so that the classic scorers' counts stay exact."""
_BOUNCE_SHARE, _BOUNCE_MARGIN = 0.06, 0.05
"""Backscatter gets short steps, and only up to this margin: longer ones junk the real bounces that share its notice."""
_GUESS_MARGIN = 0.4
"""How clear the model must be of an unreported message to count it under its label. Spam must also pass the cutoff."""
_GUESS_MARGIN_A_SIGN = 0.3
"""By how much it must pass the cutoff, for each of its good signs."""
_SHARED_SOURCE_STEP = 0.25
"""The share of a step that one account's complaint gets, if others receive the source's mail without complaint."""
_SENT_MARGIN, _SENT_STEP, _SENT_HAMS = -0.3, 0.5, 30
"""Outgoing mail is learned only under this margin, and with this share of a step, once so many hams are known."""
_HAM_TRAFFIC_MARGIN, _LOW_TRAFFIC_MARGIN = -0.2, 0.6
"""An unreported message looks like ham under the first margin, or under the second if it is among the lowest."""
_DELIVERED_MARGIN = 0.3
_WANTED_MARGIN = 0.0
"""A source may be wanted if the first message that is complained of had a margin under this."""
_FIRM_MARGIN, _FIRM_STEP = 0.95, 0.25
"""The operator's ham on such firm spam gets a short step: it holds for near-copies, but must free no imitation."""
_NEAR_COPY = -1.0
"""A near-copy of the operator's ham is brought down to these log-odds and no further: the label may be wrong."""
_SPARED = 0.01
"""How far under the cutoff, in log-odds, a spared message is put."""
_BY_PROBATION, _BY_DISPUTE = "only the latest reports speak against it", "only one account has junked this source"


class Model:
    def __init__(self, settings: Scoring) -> None:
        self.settings = settings
        self.table = Table(settings.table_bits)
        self.classic = Classic(settings, self.table)
        self.trust = Trust()
        self.boilerplate = Boilerplate()
        self._rarity = Rarity(settings.table_bits)
        self._linear = linear.Linear(settings.table_bits, self._rarity)
        self._calibration = Calibration(settings)
        self._corrections = Corrections(self.boilerplate)
        self._sources = Sources(self.boilerplate)
        self._guesses = Guesses(self.boilerplate)
        self._probation = Probation(settings.table_bits)
        self._doubt = Doubt()
        self.arrays: dict[str, NDArray[Any]] = {
            "counts": self.table.tallies,
            "totals": self.table.totals,
            "trust": self.trust.records,
            **self.boilerplate.arrays,
            **self._rarity.arrays,
            **self._linear.arrays,
            **self._calibration.arrays,
            **self._corrections.arrays,
            **self._sources.arrays,
            **self._guesses.arrays,
            **self._probation.arrays,
            **self._doubt.arrays,
            **self.classic.arrays,
        }
        """The whole state. Load a checkpoint by copying into these in place."""
        self.signature = f"features {tokenizer.VERSION}, learner {linear.VERSION}, {settings.table_bits} bits"

    def score(self, features: Features) -> Score:
        return self.score_all(features.alone())[0]

    def score_all(self, bundle: Bundle) -> list[Score]:
        if self.settings.scorer != "linear":
            return [self.classic.score(features, is_ready=not self.missing()) for features in bundle]
        return [
            self._calibration.judge(self._doubted(features, margin), self._corrections.label(features.fingerprint))
            for features, margin in zip(bundle, self._linear.final_margins(bundle), strict=True)
        ]

    def is_unproven(self, features: Features, sketch: bytes) -> bool:
        """Whether a message looks like spam only by features that are on probation."""
        if self.settings.scorer != "linear" or self._corrections.label(features.fingerprint):
            return False
        return self._probation.is_running() and bool(self._read_own(features, self._linear.read(features), sketch))

    def review(self, score: Score, sketch: bytes, user: str, *, is_unproven: bool) -> Score:
        """A score that is not ham, once the message's source and the operator's near-copies are considered."""
        if not self.missing() and (stamp := self._corrections.ham_lesson(sketch)):
            log_odds = min(score.log_odds, min(score.cutoff, 0) + _NEAR_COPY)
            return Score("ham", log_odds, score.cutoff, by_lesson(stamp))
        if score.verdict == "spam" and (is_unproven or self._sources.is_spared(sketch, user)):
            return Score("unsure", score.cutoff - _SPARED, score.cutoff, _BY_PROBATION if is_unproven else _BY_DISPUTE)
        return score

    def weigh(self, features: Features) -> Floats:
        """Each key's part of the linear score's log-odds. They add up to it, but for good signs and corrections."""
        return self._calibration.slope * linear.weigh(self._linear.read(features))

    def counts(self, features: Features) -> Floats:
        """For each key, the spams and hams that held it. Words are counted in full, the rest as they were news."""
        counts = linear.counts(self._linear.read(features))
        counts[features.keys.searchsorted(features.words)] = np.transpose(self.table.counts(features.words))
        return counts

    def learn(
        self, features: Features, label: Label, user: str, sketch: bytes = NO_SKETCH, stamp: bytes = bytes(STAMP_SIZE)
    ) -> None:
        """A person's word. It first takes back what the model has guessed of the message."""
        self._note(sketch, user)
        if guessed := self._guesses.replace(features.fingerprint, 0):
            self._linear.count(self._linear.read(features), 1 if guessed > 0 else -1, -abs(guessed))
        reading, sign = self._linear.read(features), _SIGNS[label]
        if label == "spam":  # with the features on probation, a missed spam would be no news
            reading = self._read_own(features, reading, sketch) or reading
        margin = self._doubted(features, reading.final_margin)
        centred = self._calibration.centred(margin)
        if user == OPERATOR:
            is_needed = sign * margin < 1 and self._calibration.judge(margin).verdict != label
            self._corrections.add(features.fingerprint, sketch, label, stamp, is_needed=is_needed)
        elif not self._sources.is_only_user(user):
            vote = self.table.vote(features.words)
            self.trust.observe(user, label, -sign * centred, -sign * vote, sum(self._calibration.lessons))
        trust = self.trust.of(user, label)
        share = 1.0
        if label == "spam" and trust:
            is_shared = self._sources.is_shared(sketch, user)
            self._sources.note_complaint(sketch, user, may_be_wanted=is_shared or centred < _WANTED_MARGIN)
            if features.is_bounce:
                share = _BOUNCE_SHARE if centred < _BOUNCE_MARGIN else 0.0
            elif is_shared:
                share = _SHARED_SOURCE_STEP
        elif user == OPERATOR and centred > _FIRM_MARGIN:
            share = _FIRM_STEP
        news = self._step(reading, label, share * trust)
        if news and label == "spam" and not self._sources.is_only_user(user):
            self._probation.begin(features, sketch)
        if trust >= _COUNTED_TRUST:
            self._rarity.count(features.keys)
            self._doubt.note(features, label, centred)
            is_test = user != OPERATOR or centred < HIGHEST_SPAM  # an import has wrong labels, and no trust to lose
            self._calibration.observe(label, margin, news, self._linear.totals.item(1), is_test=is_test)
            self._count(features, label, user, 1)

    def learn_sent(self, features: Features, user: str) -> None:
        """Mail that a login sent. The account may be stolen, so this can confirm ham but cannot turn spam into ham."""
        reading = self._linear.read(features)
        need = max(1 - self._calibration.lessons[1] / _SENT_HAMS, 0)  # at first the site has no other ham
        margin = (1 - need) * self._calibration.centred(reading.final_margin) - need
        trust = self.trust.observe_sent(user, margin)
        if margin < _SENT_MARGIN and trust >= _COUNTED_TRUST:
            self._rarity.count(features.keys)
            self._step(reading, "ham", trust * max(_SENT_STEP, need))
            self._calibration.observe("ham", reading.final_margin, 0, self._linear.totals.item(1), is_test=False)
            self._count(features, "ham", user, 1)

    def learn_unreported(self, features: Features, label: Label, users: Sequence[str], sketch: bytes) -> None:
        """A message from the traffic. `label` is what it looked like on arrival, and is believed only if it still does.

        The model's own guesses move no weight and no cutoff for spam. They only tell it which further features go with
        the mail that it already knows.
        """
        if not self._guesses.admit(sketch):
            return
        reading, sign = self._linear.read(features), _SIGNS[label]
        margin = self._calibration.centred(self._doubted(features, reading.final_margin))
        # A banner that was taught as spam lifts every margin, so the lowest count as ham too.
        is_low = self._calibration.cutoffs.is_low(margin) and margin < _LOW_TRAFFIC_MARGIN
        self._rarity.count_traffic(features.keys, is_ham=is_low or margin < _HAM_TRAFFIC_MARGIN)
        self._note(sketch, *users)
        self._probation.note_traffic()
        self._calibration.cutoffs.note_traffic(margin)
        if margin < _DELIVERED_MARGIN:
            self._sources.note_delivery(sketch, users)
        is_clear = margin < -_GUESS_MARGIN if label == "ham" else self._is_clear_spam(features, sketch, margin)
        if is_clear and self._guesses.is_new(features.fingerprint):
            self._guesses.replace(features.fingerprint, sign * self._linear.guess(reading, sign))

    def withdraw(self, features: Features, label: Label, user: str, sketch: bytes = NO_SKETCH) -> None:
        """Take a lesson back as far as that can be done without the ledger. Suspicion stays until a replay."""
        if user == OPERATOR:
            self._corrections.remove(features.fingerprint, sketch)
        if self.trust.of(user, label) >= _COUNTED_TRUST:
            self._linear.forget(self._linear.read(features), _SIGNS[label])
            self._count(features, label, user, -1)

    def missing(self) -> str | None:
        """The classes of which too few lessons have come for verdicts."""
        return self._calibration.missing()

    def _doubted(self, features: Features, margin: float) -> float:
        return margin - self._doubt.benefit(features, self._calibration.centred(margin))

    def _is_clear_spam(self, features: Features, sketch: bytes, margin: float) -> bool:
        """Whether an unreported message may be counted as spam. A wrong guess would junk its sender's next mail too."""
        needed = self._calibration.spam_margin() + _GUESS_MARGIN_A_SIGN * self._doubt.signs(features)
        is_disputed = self._sources.is_disputed(sketch) or self._corrections.ham_lesson(sketch)
        return margin > max(needed, _GUESS_MARGIN) and not (is_disputed or features.is_bounce)

    def _read_own(self, features: Features, whole: linear.Reading, sketch: bytes) -> linear.Reading | None:
        """The message without the features that are on probation, if only they make it look like spam."""
        centred = self._calibration.centred
        if centred(whole.final_margin) > 0 and (rest := self._probation.rest(features, whole.votes, sketch)):
            reading = self._linear.read(rest)
            if centred(reading.final_margin) < 0:
                return reading
        return None

    def _note(self, sketch: bytes, *users: str) -> None:
        if any(sketch):
            self.boilerplate.count(sketch)
        self._sources.note_accounts(users)

    def _step(self, reading: linear.Reading, label: Label, share: float) -> float:
        return self._linear.learn(reading, _SIGNS[label], share, self._calibration.one_sidedness)

    def _count(self, features: Features, label: Label, user: str, amount: int) -> None:
        self._calibration.count(label, amount)
        self.trust.count(user, amount)
        self.table.add(features.words, label, amount)
        self.classic.add(features, label, amount)
