"""From a message or a receipt to what a lesson keeps."""

from collections.abc import Collection, Sequence

import msgspec

from bayesd.engine.derived import sketch_of
from bayesd.errors import InputError
from bayesd.mail.extract import Extract
from bayesd.mail.raw import Raw
from bayesd.mail.reading import read_mail
from bayesd.model.sketch import NO_SKETCH
from bayesd.store.receipt import (
    MINUTE_NS,
    SENT_SPAM,
    Judgement,
    Receipt,
    has_own_copies,
    join_users,
    pack_judgements,
    series_of,
)
from bayesd.store.records import Sample, pack_extract, unpack_extract
from bayesd.verdict import OPERATOR, Score


def make_sample(reading: Extract, digest: bytes) -> Sample:
    return Sample(digest, sketch_of(reading), pack_extract(reading))


def sample_for(digest: bytes, packed: bytes) -> Sample:
    return Sample(digest, sketch_of(unpack_extract(packed)), packed)


def impersonal_sample(digest: bytes, packed: bytes) -> Sample:
    """For the site's model alone: see `Lesson.is_personal`."""
    return Sample(digest, NO_SKETCH, packed)


def read_sample(message: Raw, authserv_ids: Collection[str] = ()) -> Sample:
    if not message or message.isspace():
        raise InputError("the message is empty")
    return make_sample(*read_mail(message, authserv_ids, unwrap=True))


class Scanned(msgspec.Struct):
    """A message that was scored on its way."""

    time_ns: int
    id: str
    protocol: str
    users: Sequence[str]
    score: Score
    """The mildest of `scores`."""
    extract: Extract
    identity: bytes
    scores: Sequence[Score] = ()
    """One for each user, or the site's alone if there are none."""
    login: str = ""
    """The user whose login sent it, if any."""

    @property
    def series(self) -> list[tuple[int, str]]:
        """What it counts for in the dashboard's charts."""
        copies = self.scores if has_own_copies(self.protocol) else ()
        found = series_of(
            self.time_ns, {self.score.verdict, *(each.verdict for each in copies)}, self.score.probability
        )
        if self.login and self.score.verdict == "spam":
            found.append((self.time_ns // MINUTE_NS, SENT_SPAM + self.login))
        return found


def make_receipt(scanned: Scanned) -> tuple[Receipt, bytes]:
    """The receipt, and the packed extract."""
    reading, score = scanned.extract, scanned.score
    usual = Judgement(score.verdict, score.probability)
    judgements = zip(scanned.users or [OPERATOR], map(_judgement, scanned.scores or [score]), strict=False)
    receipt = Receipt(
        scanned.time_ns,
        scanned.id,
        usual.verdict,
        usual.probability,
        scanned.protocol,
        reading.sender.decode(errors="replace"),
        reading.subject.decode(errors="replace"),
        join_users([*dict.fromkeys(scanned.users)]),
        scanned.identity,
        b"" if score.verdict == "spam" else sketch_of(reading),
        reading.envelope_sender.decode(errors="replace"),
        pack_judgements({user: each for user, each in judgements if each != usual}),
        scanned.login,
    )
    return receipt, pack_extract(reading)


def _judgement(score: Score) -> Judgement:
    return Judgement(score.verdict, score.probability, score.by)


def scanned_sample(user: str, stored: tuple[Receipt, Sample] | None) -> Sample | None:
    """The message as we scanned it is better than what a client made of it, but is only for a recipient to teach."""
    if not stored or (user != OPERATOR and user not in stored[0].users):
        return None
    return sample_for(stored[1].identity, stored[1].packed_extract)  # an earlier release may have made the sketch
