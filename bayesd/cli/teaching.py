"""What `learn` and `forget` share: from many sources to lessons in the ledger."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from bayesd.chunks import chunked
from bayesd.cli.output import counted, progress
from bayesd.cli.reading import Readings
from bayesd.config import Config
from bayesd.mail.extract import extracts_from
from bayesd.mail.identity import identity_of
from bayesd.mail.mailboxes import Item
from bayesd.mail.other_filters import read_as_sent
from bayesd.mail.our_headers import find_id
from bayesd.store.presence import yield_to_mail
from bayesd.store.records import Sample, pack_extract
from bayesd.verdict import Label

if TYPE_CHECKING:
    from bayesd.engine.engine import Engine

T = TypeVar("T")
L = TypeVar("L", bound=Label | None)

_A_COMMIT = 500

Reading = tuple[bytes, bytes, str | None]
"""A message's identity, its packed extract, and the id in our header."""


class Word(NamedTuple):
    """What to teach of a message."""

    label: Label | None
    owner: str = ""
    """Whose mailbox it comes from, if that is known: an address, a login or a path."""


def teach(
    config: Config, words: Iterable[tuple[Item, Word]], address: str | None, *, create: bool, by_folder: bool = False
) -> int:
    """Teach, print what came of it, and give the exit code. `by_folder` says that folders gave the labels."""
    words = iter(words)
    first = list(islice(words, 2))
    batch = time.time_ns() if by_folder or len(first) > 1 else 0
    if batch:
        yield_to_mail(config.data_dir)
    readings = read_lessons(config, chain(first, words))

    from bayesd.cli.store import after_teaching

    engine = open_for_teaching(config, create=create)
    user, tally, spam = engine.users.name(address), Counter[str](), set[bytes]()
    with engine.rewriting() if batch else nullcontext():
        for owner, of_owner in groupby(progress(readings, None, "reading"), key=lambda each: each[1].owner):
            owners = [engine.users.recipient(owner)] if owner else []
            for part in chunked(of_owner, _A_COMMIT):
                lessons = to_lessons(engine, user, [(reading, word.label) for reading, word in part], spam)
                if by_folder:
                    lessons = without_reported(engine, lessons, tally)
                tally.update(engine.learn(lessons, user, "cli", batch, owners))
    if not batch:
        after_teaching(engine)
    print_outcomes(engine, tally, readings.skipped)
    return readings.exit_code


def read_lessons(config: Config, tagged: Iterable[tuple[Item, T]]) -> Readings[Reading, T]:
    def read(messages: list[bytes]) -> Iterable[Reading]:
        parts = list(map(read_as_sent, messages))
        packed = list(map(pack_extract, extracts_from(parts, config.senders.authserv_ids)))
        return zip(map(identity_of, parts), packed, map(find_id, messages), strict=True)

    return Readings(read, tagged)


def open_for_teaching(config: Config, *, create: bool) -> "Engine":
    """The engine is imported only now, so that other cores read mail meanwhile."""
    from bayesd.cli.store import open_engine

    engine = open_engine(config, create=create)
    if engine.is_new:
        print(f"Created a store in {config.data_dir}.")
    return engine


def to_lessons(
    engine: "Engine", user: str, labelled: Sequence[tuple[Reading, L]], spam: set[bytes]
) -> list[tuple[Sample, L | Label]]:
    """A message that lies in Junk and in another folder too is spam, or its label would change twice in every run.

    `spam` holds the identities of the spam that came before, and gains these.
    """
    from bayesd.engine.samples import sample_for

    lessons = [
        (engine.as_scanned(user, receipt_id, sample_for(identity, packed)), label)
        for (identity, packed, receipt_id), label in labelled
    ]
    spam.update(sample.identity for sample, label in lessons if label == "spam")
    return [(sample, "spam" if sample.identity in spam else label) for sample, label in lessons]


def without_reported(engine: "Engine", lessons: list[tuple[Sample, L]], tally: Counter[str]) -> list[tuple[Sample, L]]:
    """Some ways to report spam leave the message where it lies, and its folder must not then make it ham."""

    def is_reported(sample: Sample) -> bool:
        return any(
            each.label == "spam" and each.route in ("mail", "dashboard", "spamd", "cli") and not each.batch
            for each in engine.labels(sample.identity)
        )

    kept = [(sample, label) for sample, label in lessons if label != "ham" or not is_reported(sample)]
    tally["kept as reported spam"] += len(lessons) - len(kept)
    return kept


def print_outcomes(engine: "Engine", tally: Counter[str], skipped: int) -> None:
    tally = tally + Counter(skipped=skipped)
    (spam, ham), outcomes = engine.counts(), ", ".join(f"{count:,} {outcome}" for outcome, count in tally.most_common())
    print(f"{counted(tally.total(), 'message')}{': ' if outcomes else ''}{outcomes}.")
    print(f"The store in {engine.config.data_dir} has {spam:,} spam and {ham:,} ham.")
