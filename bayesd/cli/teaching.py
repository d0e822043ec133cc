"""What `learn` and `forget` share: from many sources to lessons in the ledger."""

import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from itertools import chain, islice

from bayesd.cli.bulk import chunked, in_parallel
from bayesd.cli.output import counted, progress, warn
from bayesd.cli.store import finish_teaching, yield_to_mail
from bayesd.engine.engine import Engine
from bayesd.engine.samples import choose_sample, read_sample
from bayesd.errors import InputError, TemporaryError
from bayesd.mail.mailboxes import Item
from bayesd.mail.stamp import find_id
from bayesd.store.records import Sample
from bayesd.verdict import Label

_A_COMMIT = 500

_Reading = tuple[Sample, str | None, Label | None]
"""A message's sample, our id if it bears one, and its label."""


def teach(engine: Engine, labelled: Iterable[tuple[Item, Label | None]], address: str | None) -> int:
    """Teach, print what came of it, and give the exit code."""
    user, tally = engine.users.name(address), Counter[str]()
    labelled = iter(labelled)
    first = list(islice(labelled, 2))
    batch = time.time_ns() if len(first) > 1 else 0
    if batch:
        yield_to_mail(engine.config)
    chunks = chunked(chain(first, labelled), weigh=lambda pair: len(pair[0].data or b""))
    with engine.replayer.exclusive() if batch else nullcontext():  # or the keeper would replay each part
        for results in chunked(progress(in_parallel(_read, chunks), None, "reading"), _A_COMMIT):
            lessons = []
            for result in results:
                if isinstance(result, str):
                    warn(f"skipped {result}")
                    tally["skipped"] += 1
                else:
                    sample, receipt_id, label = result
                    lessons.append((_as_scanned(engine, user, sample, receipt_id), label))
            tally.update(engine.learn(lessons, user, "cli", batch))
        finish_teaching(engine, bulk=bool(batch))
    head = engine.ledger.head()
    outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in tally.most_common())
    print(f"{counted(tally.total(), 'message')}{': ' if outcomes else ''}{outcomes}.")
    print(f"The store in {engine.ledger.folder} has {head.spam:,} spam and {head.ham:,} ham.")
    return os.EX_DATAERR if tally["skipped"] else os.EX_OK


def _read(chunk: list[tuple[Item, Label | None]]) -> list[_Reading | str]:
    """A reading of each message, or why there is none."""
    results: list[_Reading | str] = []
    for item, label in chunk:
        try:
            message = item.read()
            results.append((read_sample(message), find_id(message), label))
        except InputError as error:
            results.append(f"{item.source}: {error}")
    return results


def _as_scanned(engine: Engine, user: str, sample: Sample, receipt_id: str | None) -> Sample:
    if receipt_id:
        with suppress(TemporaryError):
            return choose_sample(user, engine.receipts.get(receipt_id), sample)
    return sample
