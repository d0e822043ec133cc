"""Scoring in a command's own processes, for `score` and `filter`."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import cache, partial

from bayesd.cli.bulk import chunked, in_parallel
from bayesd.cli.store import open_for_scoring
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.engine.samples import make_receipt, make_sample
from bayesd.errors import InputError, TemporaryError
from bayesd.mail.extract import extract
from bayesd.mail.identity import identity
from bayesd.mail.mailboxes import Item
from bayesd.protocols.control_codec import Answer
from bayesd.store.receipts import new_id
from bayesd.verdict import Score

_own_engine = cache(Engine)  # each process opens its own: LMDB must not be carried across a fork


def score_items(items: Iterable[Item], config: Config, address: str | None) -> Iterator[tuple[str, Score] | str]:
    """Each message's source and score, or why it could not be read."""
    with closing(open_for_scoring(config)) as engine:
        user = engine.users.name(address)
    return in_parallel(partial(_score, config, user), chunked(items, weigh=lambda item: len(item.data or b"")))


def _score(config: Config, user: str, chunk: list[Item]) -> list[tuple[str, Score] | str]:
    faults, extracts = {}, []
    for index, item in enumerate(chunk):
        try:
            extracts.append(extract(item.read()))
        except InputError as error:
            faults[index] = f"{item.source}: {error}"
    scores = iter(_own_engine(config).score(extracts, [user]))
    return [faults.get(index) or (item.source, next(scores)[0]) for index, item in enumerate(chunk)]


def scan(message: bytes, config: Config, address: str | None) -> Answer:
    """Score mail on its way and leave its receipt, with no daemon."""
    engine, now, reading = open_for_scoring(config), time.time_ns(), extract(message)
    users = [] if address is None else [engine.users.recipient(address)]
    (score,) = engine.score([reading], users or [engine.users.name(None)])[0]
    receipt_id = new_id(now, engine.ledger.node)
    if engine.receipts.enabled:
        sample = make_sample(reading, identity(message))
        receipt = make_receipt(now, receipt_id, "filter", users, score, reading, sample)
        with suppress(TemporaryError):
            engine.receipts.add([(receipt, sample.packed_extract)], {score.verdict: 1})
            engine.receipts.expire()
    return Answer(score, receipt_id)
