"""Replaying labelled mail through the production engine: each message is scored, and only then may be taught."""

import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.engine.samples import impersonal_sample, make_sample
from bayesd.errors import InputError
from bayesd.evaluation.corpus import Entry
from bayesd.evaluation.feedback import Feedback, Regime, feedback
from bayesd.evaluation.traffic import Traffic
from bayesd.mail.reading import read_mail
from bayesd.store.records import Sample
from bayesd.verdict import OPERATOR, Label, Verdict

_CHUNK = 256


class Result(NamedTuple):
    label: Label
    verdict: Verdict
    log_odds: float


class Plan(NamedTuple):
    feedback: Regime = "full"
    start: int = 0
    """How many hams, and as many spams, the operator teaches first. These are not scored."""
    users: int = 0
    """How many users get the mail in turn and give the feedback. With none, the operator gives it."""
    seed: int = 1
    """It is fixed, so that every filter and every run meets the same delays and wrong labels."""


SITE = Plan("site", start=100, users=20)


def replay(entries: Sequence[Entry], plan: Plan, config: Config) -> Iterator[Result]:
    taught, scored = split_start(entries, plan.start)
    chance, due = random.Random(plan.seed), defaultdict[int, list[tuple[Sample, Feedback, str]]](list)
    with scratch_store(config) as scratch, closing(Engine(scratch, create=True, durable=False)) as engine:
        teach_all(engine, taught)
        traffic = Traffic(engine)
        for number, (label, read) in enumerate(scored):
            for sample, given, teacher in due.pop(number, ()):
                engine.learn([(sample, given.label)], teacher, given.route)
            user = f"user{number % plan.users}@example.com" if plan.users else OPERATOR
            reading, identity = read_mail(read(), config.senders.authserv_ids)
            score = traffic.scan(reading, identity, user)
            yield Result(label, score.verdict, score.log_odds)
            if lesson := feedback(plan.feedback, label, score.verdict, chance):
                sample = make_sample(reading, identity)
                if lesson.route == "implied":
                    sample = impersonal_sample(identity, sample.packed_extract)
                due[number + 1 + lesson.delay].append((sample, lesson, user))


def split_start(entries: Sequence[Entry], start: int) -> tuple[list[Entry], list[Entry]]:
    """The first `start` messages of each class, and the others, which must hold both classes."""
    seen: Counter[str] = Counter()
    taught: list[Entry] = []
    scored: list[Entry] = []
    for entry in entries:
        seen[entry.label] += 1
        (taught if seen[entry.label] <= start else scored).append(entry)
    for label in ("ham", "spam"):
        if not seen[label]:
            raise InputError(f"there is no {label} to replay; measuring accuracy needs both ham and spam")
        if seen[label] <= start:
            raise InputError(f"a start of {start} leaves no {label} to score: there are only {seen[label]}")
    return taught, scored


@contextmanager
def scratch_store(config: Config) -> Iterator[Config]:
    """The same settings with a private, temporary data folder."""
    with tempfile.TemporaryDirectory(prefix="bayesd-evaluate-") as folder:
        yield replace(config, data=folder)


def teach_all(engine: Engine, entries: Sequence[Entry]) -> None:
    """Teach as `bayesd learn` does: in the operator's name, as one batch."""
    for start in range(0, len(entries), _CHUNK):
        labelled = [(_sample(read(), engine.config), label) for label, read in entries[start : start + _CHUNK]]
        engine.learn(labelled, OPERATOR, "cli", batch=1)
    if entries:
        engine.settle()


def _sample(raw: bytes, config: Config) -> Sample:
    return make_sample(*read_mail(raw, config.senders.authserv_ids))
