"""What `learn` and `forget` share: from many sources to lessons in the ledger."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice

from bayesd.chunks import chunked
from bayesd.cli.output import counted, progress
from bayesd.cli.reading import Readings
from bayesd.config import Config
from bayesd.mail.mailboxes import Folder, Item
from bayesd.mail.reading import read_mail
from bayesd.mail.stamp import find_id
from bayesd.store.presence import yield_to_mail
from bayesd.store.records import Sample, pack_extract
from bayesd.verdict import Label

_A_COMMIT = 500


def teach(config: Config, labelled: Iterable[tuple[Item, Label | None]], address: str | None, *, create: bool) -> int:
    """Teach, print what came of it, and give the exit code."""
    labelled = iter(labelled)
    first = list(islice(labelled, 2))
    batch = time.time_ns() if len(first) > 1 else 0
    if batch:
        yield_to_mail(config.data_dir)
    readings = Readings(lambda message: _read(message, config), chain(first, labelled))

    from bayesd.cli.store import open_engine, stand_in_for_keeper
    from bayesd.engine.samples import sample_for

    engine = open_engine(config, create=create)
    if engine.is_new:
        print(f"Created a store in {config.data_dir}.")
    user, tally = engine.users.name(address), Counter[str]()
    lessons = (
        (engine.as_scanned(user, receipt_id, sample_for(user, identity, packed)), label)
        for (identity, packed, receipt_id), label in progress(readings, None, "reading")
    )
    with engine.rewriting() if batch else nullcontext():
        for part in chunked(_spam_stays(lessons), _A_COMMIT):
            tally.update(engine.learn(part, user, "cli", batch))
    if not batch:
        stand_in_for_keeper(engine)
    tally += Counter(skipped=readings.skipped)
    (spam, ham), outcomes = engine.counts(), ", ".join(f"{count:,} {outcome}" for outcome, count in tally.most_common())
    print(f"{counted(tally.total(), 'message')}{': ' if outcomes else ''}{outcomes}.")
    print(f"The store in {config.data_dir} has {spam:,} spam and {ham:,} ham.")
    return readings.exit_code


def spam_first(folders: Iterable[Folder]) -> Iterator[tuple[Item, Label]]:
    """The messages in the order that `_spam_stays` needs, whichever accounts the folders belong to."""
    return ((item, label) for label, items in sorted(folders, key=lambda each: each[0] != "spam") for item in items)


def _spam_stays(lessons: Iterable[tuple[Sample, Label | None]]) -> Iterator[tuple[Sample, Label | None]]:
    """A message that lies in Junk and in another folder too must not change its label twice in every run."""
    spam = set()
    for sample, label in lessons:
        if label == "spam":
            spam.add(sample.identity)
        yield sample, "spam" if sample.identity in spam else label


def _read(message: bytes, config: Config) -> tuple[bytes, bytes, str | None]:
    reading, identity = read_mail(message, config.senders.authserv_ids)
    return identity, pack_extract(reading), find_id(message)
