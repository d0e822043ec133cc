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
FIRST_SHARES, LAST_SHARES = (0.5, 0.85, 0.9, 0.9), (0.1, 0.3, 0.5, 0.6)
"""For one sign and more: the shares while no such ham is known, and once much is."""
KNOWN_SIGNS, KNOWN_DOMAINS = 3, 5
"""The share is halfway when so many domains have been taught as ham, each with at least so many signs."""
FAMILIAR_MARGIN = -1.0
"""Ham under this margin is of a kind that is known, such as a colleague's mail with links in its signature."""
SPAM_MEMORY, PRIOR_SPAMS = 0.985, 4
ABUSED_FROM, ABUSED_AT = 0.4, 0.8
"""The shares of the latest spam domains with as many signs, between which the benefit falls to nothing."""


class Doubt:
    def __init__(self) -> None:
        self._domains = np.zeros(SLOTS, np.int32)
        """A digest: positive if any of the domain's mail was taught as spam, and negative if only as ham."""
        self._hams, self._spams = np.zeros(1), np.zeros(1 + MOST_SIGNS)
        """The domains taught as ham; and how many of the latest taught as spam had at least 0, 1, ... signs."""
        self.arrays: dict[str, NDArray[Any]] = {
            "taught_domains": self._domains,
            "hams_with_signs": self._hams,
            "spams_with_signs": self._spams,
        }

    def signs(self, features: Features) -> int:
        """The good signs that still count."""
        return 0 if self._record(features) == features.domain else features.good_signs

    def benefit(self, features: Features, margin: float) -> float:
        """What is taken off this margin."""
        if margin <= 0 or not (signs := self.signs(features)):
            return 0.0
        first, last = FIRST_SHARES[signs - 1], LAST_SHARES[signs - 1]
        share = last + (first - last) / (1 + (self._hams.item() / KNOWN_DOMAINS) ** 2)
        abuse = self._spams.item(signs) / (self._spams.item(0) + PRIOR_SPAMS)
        return margin * share * min(max((ABUSED_AT - abuse) / (ABUSED_AT - ABUSED_FROM), 0), 1)

    def note(self, features: Features, label: Label, margin: float) -> None:
        """A person's lesson, with its margin before it. Each domain is evidence once, however much it sends."""
        signs = features.good_signs
        if not signs or abs(self._record(features)) != features.domain:
            if label == "ham":
                self._hams += signs >= KNOWN_SIGNS and margin > FAMILIAR_MARGIN
            else:
                self._spams *= SPAM_MEMORY
                self._spams[: 1 + signs] += 1
        if self.signs(features):  # ham does not clear a domain, since many senders may share it
            self._domains[features.domain % SLOTS] = features.domain if label == "spam" else -features.domain

    def _record(self, features: Features) -> int:
        return int(self._domains.item(features.domain % SLOTS))
