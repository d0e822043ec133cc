"""What `filter` does when no daemon answers."""

import time
from contextlib import suppress

from bayesd.cli.store import open_for_scoring
from bayesd.config import Config
from bayesd.engine.samples import make_receipt, make_sample
from bayesd.errors import TemporaryError
from bayesd.mail.reading import read_mail
from bayesd.protocols.control_codec import Answer
from bayesd.store.receipts import new_id
from bayesd.verdict import OPERATOR


def scan(message: bytes, config: Config, address: str | None) -> Answer:
    """Score mail on its way, and leave its receipt."""
    engine, now, (reading, identity) = open_for_scoring(config), time.time_ns(), read_mail(message)
    users = [] if address is None else [engine.users.recipient(address)]
    (score,) = engine.score([reading], users or [OPERATOR])[0]
    receipt_id = new_id(now, engine.ledger.node)
    if engine.receipts.enabled:
        sample = make_sample(reading, identity)
        receipt = make_receipt(now, receipt_id, "filter", users, score, reading, sample)
        with suppress(TemporaryError):
            engine.receipts.add([(receipt, sample.packed_extract)], {score.verdict: 1})
            engine.receipts.expire()
    return Answer(score, receipt_id)
