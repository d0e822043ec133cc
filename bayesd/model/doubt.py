"""The benefit of the doubt for mail that has good signs, until somebody reports its sender's domain.

A model that was taught conversation and spam takes any newsletter for spam, because it has seen nothing else of the
kind. So a share is taken off the margin of such mail. It is never made ham by that, only `unsure`. The share shrinks
as the site teaches wanted mail of the kind, and it goes where spam often has the signs too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.model.features import Features
from bayesd.model.good_signs import MOST_SIGNS
from bayesd.verdict import Label

SLOTS = 1 << 15
"""A newer domain takes the slot of an older one."""
FIRST_SHARES, LAST_SHARES = (0.5, 0.8, 0.85, 0.85), (0.1, 0.3, 0.5, 0.6)
"""For one sign and more: the shares while no such ham is known, and once much is."""
OPEN_SIGNS = 2
"""One sign may be chance. Mail with this many is taken to be sent openly."""
KNOWN_DOMAINS = 12
"""The share is halfway when such mail of so many domains has been taught as ham."""
MOST_TAKEN = 1.0
"""A copy of known spam has a margin well over this, and is junked whatever its signs."""
SPAM_MEMORY = 0.985
ABUSED_FROM, ABUSED_AT = 0.4, 0.8
"""The shares of the latest spam domains with as many signs, between which the benefit falls to nothing."""


class Doubt:
    def __init__(self) -> None:
        self._domains = np.zeros(SLOTS, np.int32)
        """A digest: positive if the domain's last lesson was spam, and negative if ham."""
        self._evidence = np.zeros(1 + MOST_SIGNS)
        """The domains taught as ham; then, for one sign and more, the share of the latest spam that had so many."""
        self.arrays: dict[str, NDArray[Any]] = {"taught_domains": self._domains, "sign_evidence": self._evidence}

    def benefit(self, features: Features, margin: float) -> float:
        """What is taken off this margin."""
        signs = features.good_signs
        if margin <= 0 or not signs or self._last_word(features) == features.domain:
            return 0.0
        first, last = FIRST_SHARES[signs - 1], LAST_SHARES[signs - 1]
        share = last + (first - last) / (1 + (self._evidence.item(0) / KNOWN_DOMAINS) ** 2)
        worth = (ABUSED_AT - self._evidence.item(signs)) / (ABUSED_AT - ABUSED_FROM)
        return min(share * margin, MOST_TAKEN) * min(max(worth, 0), 1)

    def protects(self, features: Features) -> bool:
        """Whether only a person may teach this message as spam."""
        return features.good_signs >= OPEN_SIGNS and self._last_word(features) != features.domain

    def note(self, features: Features, label: Label) -> None:
        """A person's lesson. Each domain is evidence once, however much it sends."""
        signs = features.good_signs
        if not signs or abs(self._last_word(features)) != features.domain:
            if label == "ham":
                self._evidence[0] += signs >= OPEN_SIGNS
            else:
                self._evidence[1:] *= SPAM_MEMORY
                self._evidence[1 : 1 + signs] += 1 - SPAM_MEMORY
        if signs:
            self._domains[features.domain % SLOTS] = features.domain if label == "spam" else -features.domain

    def _last_word(self, features: Features) -> int:
        return int(self._domains.item(features.domain % SLOTS))
