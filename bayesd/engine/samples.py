"""From a message or a receipt to what a lesson keeps."""

from collections.abc import Sequence

from bayesd.errors import InputError
from bayesd.mail.extract import Extract
from bayesd.mail.reading import read_mail
from bayesd.model.personal import sketch
from bayesd.store.receipts import Receipt, join_users
from bayesd.store.records import Sample, pack_extract
from bayesd.verdict import OPERATOR, Score


def make_sample(reading: Extract, digest: bytes) -> Sample:
    return Sample(digest, sketch(reading), pack_extract(reading))


def read_sample(message: bytes) -> Sample:
    if not message or message.isspace():
        raise InputError("the message is empty")
    return make_sample(*read_mail(message))


def make_receipt(
    time_ns: int, receipt_id: str, protocol: str, users: Sequence[str], score: Score, reading: Extract, sample: Sample
) -> Receipt:
    sender, subject = reading.sender.decode(errors="replace"), reading.subject.decode(errors="replace")
    recipients = join_users([*dict.fromkeys(users)])
    return Receipt(
        time_ns,
        receipt_id,
        score.verdict,
        score.probability,
        protocol,
        sender,
        subject,
        recipients,
        sample.identity,
        sample.sketch,
    )


def choose_sample(user: str, stored: tuple[Receipt, Sample] | None, given: Sample | None) -> Sample:
    """Prefer the message as we scanned it to what a client made of it, but only in a recipient's name."""
    if stored:
        receipt, sample = stored
        if user == OPERATOR or user in receipt.users:
            return sample
    if given:
        return given
    # One text for all three causes, so that a stranger cannot learn which ids exist.
    raise InputError("no message to you is known by that id; it may have expired, so send the whole message")
