"""What is kept of one scanned message, beside its extract."""

from collections.abc import Mapping, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

import msgspec

from bayesd.verdict import Verdict

MINUTE_NS = 60 * 10**9
MIXED = "mixed"
"""The series that makes up for messages counted under several verdicts: subtract it from their sum."""
SENT_SPAM = "sent_spam:"
"""With a user's name after it, the series of the spam that their login sent."""


class Judgement(NamedTuple):
    """One recipient's own score."""

    verdict: Verdict
    probability: float
    by: str = ""
    """The rule, correspondent or personal lesson that decided. Empty if the site's model did."""


class Receipt(NamedTuple):
    """A row of the receipts table."""

    time_ns: int
    id: str
    verdict: Verdict
    """The mildest of the recipients' verdicts."""
    probability: float
    protocol: str
    sender: str
    subject: str
    recipients: str
    """User names, each between two line ends, so that one can be matched whole."""
    identity: bytes
    sketch: bytes
    """Empty if it was spam for everybody: only delivered mail is searched for copies."""
    envelope_sender: str = ""
    judgements: str = ""
    """JSON, by user name. It leaves out those for whom the model gave `verdict` and `probability`."""
    login: str = ""
    """The user whose login sent it, if any."""

    @property
    def users(self) -> list[str]:
        return [user for user in self.recipients.split("\n") if user]

    def judgement(self, user: str) -> Judgement:
        """For mail that came with no recipient, ask for the operator's."""
        return self.unusual_judgements().get(user) or Judgement(self.verdict, self.probability)

    def unusual_judgements(self) -> Mapping[str, Judgement]:
        return _decode_judgements(self.judgements) if self.judgements else {}

    def verdict_for(self, user: str) -> Verdict:
        """What the header of this user's copy said."""
        return self.judgement(user).verdict if has_own_copies(self.protocol) else self.verdict

    def junked_for(self) -> list[str]:
        """The users whose copies said spam."""
        return [user for user in self.users if self.verdict_for(user) == "spam"]

    def without(self, users: Set[str]) -> "Receipt":
        judgements = {user: each for user, each in self.unusual_judgements().items() if user not in users}
        return self._replace(
            recipients=join_users([user for user in self.users if user not in users]),
            judgements=pack_judgements(judgements),
        )


# The cache spares a message to many recipients from being decoded for each of them.
_decode_judgements = lru_cache(4)(msgspec.json.Decoder(dict[str, Judgement]).decode)


def pack_judgements(judgements: Mapping[str, Judgement]) -> str:
    return msgspec.json.encode(judgements).decode() if judgements else ""


def join_users(users: Sequence[str]) -> str:
    return "\n" + "\n".join(users) + "\n"


def has_own_copies(protocol: str) -> bool:
    """By any protocol but LMTP, all recipients share one copy, which has the mildest of their verdicts."""
    return protocol == "lmtp"


def series_of(time_ns: int, verdicts: Set[Verdict], probability: float) -> list[tuple[int, str]]:
    """The minute and the series of each count to which a message adds one. `verdicts` are those of its copies."""
    minute = time_ns // MINUTE_NS
    names = (*verdicts, *[MIXED] * (len(verdicts) - 1), f"score:{min(int(probability * 10), 9)}")
    return [(minute, name) for name in names]
