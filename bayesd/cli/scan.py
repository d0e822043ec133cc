"""What `filter` does when no daemon answers."""

import time
from collections import Counter
from contextlib import suppress

from bayesd.cli.store import open_for_scoring
from bayesd.config import Config
from bayesd.engine.samples import Scanned, make_receipt
from bayesd.errors import TemporaryError
from bayesd.mail.reading import read_mail
from bayesd.protocols.control_codec import Answer
from bayesd.store.receipts import new_id
from bayesd.verdict import OPERATOR


def scan(message: bytes, config: Config, address: str | None) -> Answer:
    """Score mail on its way, and leave its receipt."""
    engine, now = open_for_scoring(config), time.time_ns()
    reading, identity = read_mail(message, config.senders.authserv_ids, unwrap=config.headers.shadow)
    users = [] if address is None else [engine.users.recipient(address)]
    score, receipt_id = engine.scores(reading, users or [OPERATOR])[0], new_id(now, engine.node)
    scanned = Scanned(now, receipt_id, "filter", users, score, reading, identity)
    with suppress(TemporaryError):
        engine.receipts.add([make_receipt(scanned)] if engine.receipts.enabled else [], Counter(scanned.series))
        engine.receipts.expire()
    return Answer(score, receipt_id)
