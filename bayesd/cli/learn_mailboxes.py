"""`bayesd learn mailboxes`: every account of a server, each under its own name and with an equal share."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import groupby
from typing import NamedTuple

from bayesd.cli.output import counted, progress, warn
from bayesd.cli.teaching import open_for_teaching, print_outcomes, read_lessons, to_lessons, without_reported
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.engine.users import UserNames
from bayesd.errors import InputError, TemporaryError
from bayesd.mail.accounts import Folder, account_folders
from bayesd.mail.evidence import Sifter
from bayesd.mail.mailboxes import Item
from bayesd.mail.owners import accounts_matching
from bayesd.mail.recent import newest
from bayesd.store.presence import yield_to_mail
from bayesd.store.records import Sample, unpack_extract
from bayesd.verdict import Label

_LABELS: tuple[Label, ...] = ("spam", "ham")
_SITE_SHARE = 100_000
_LEAST_SHARE, _MOST_SHARE = 2, 1000
"""The accounts divide _SITE_SHARE messages of each label among them, within these bounds."""
_HELD_OUT_PART, _MOST_HELD_OUT = 1 / 12, 2000
"""A batch of a tenth or more would have the whole ledger learned a second time: see engine/sync/order.py."""


class _Account(NamedTuple):
    name: str
    open: Callable[[], AbstractContextManager[list[Folder]]]


class _Tag(NamedTuple):
    account: int
    user: str
    label: Label
    rank: int


class _HeldOut:
    """The newest twelfth of each account's mail, on which the model is tried before it learns that too."""

    def __init__(self, accounts: int) -> None:
        self.lessons: list[tuple[str, Sample, Label]] = []
        self._most_of_one = _MOST_HELD_OUT / accounts
        self._due = dict.fromkeys(_LABELS, 0.0)  # fractions carry over, so that many small accounts give some too

    def take_from(self, user: str, oldest_first: list[tuple[Sample, Label]]) -> list[tuple[Sample, Label]]:
        """Gives the rest."""
        held = set()
        for label in _LABELS:
            samples = [sample for sample, its_label in oldest_first if its_label == label]
            count, self._due[label] = divmod(
                self._due[label] + min(_HELD_OUT_PART * len(samples), self._most_of_one), 1
            )
            for sample in samples[len(samples) - int(count) :]:
                held.add(sample.identity)
                self.lessons.append((user, sample, label))
        return [each for each in oldest_first if each[0].identity not in held]

    def verdicts(self, engine: Engine) -> Counter[tuple[Label, str]]:
        """By the site's model. Mail that it knows from another account or an earlier run is left out."""
        unknown = {sample.identity: (sample, label) for _, sample, label in self.lessons}.values()
        return Counter(
            (label, engine.score(unpack_extract(sample.packed_extract)).verdict)
            for sample, label in unknown
            if not engine.labels(sample.identity)
        )


def learn_mailboxes(
    config: Config, patterns: list[str], excepted: Collection[str], share: int | None, sifter: Sifter
) -> int:
    """Teach, print what came of it, and give the exit code."""
    users = UserNames(config.users)
    accounts = _accounts(config, patterns)
    for name in excepted:
        if not (left := [each for each in accounts if users.recipient(each.name) != users.name(name)]):
            raise InputError("every account is excepted")
        if len(left) == len(accounts):
            raise InputError(f"--except: there is no account {name}")
        accounts = left
    share = share or min(max(_SITE_SHARE // len(accounts), _LEAST_SHARE), _MOST_SHARE)
    print(
        f"Learning the newest mail of {counted(len(accounts), 'account')}: up to {share:,} spam and as much ham each."
    )
    yield_to_mail(config.data_dir)
    faults: list[int] = []
    readings = read_lessons(config, _messages(accounts, users, share, sifter, faults))
    engine, held_out, tally = open_for_teaching(config, create=True), _HeldOut(len(accounts)), Counter[str]()
    batch = time.time_ns()
    with engine.rewriting():
        for (_, user), its_readings in groupby(readings, key=lambda each: each[1][:2]):
            # A user's memory keeps their last lessons, so the newest mail is taught last.
            ranked = sorted(its_readings, key=lambda each: -each[1].rank)
            lessons = to_lessons(engine, user, [(reading, tag.label) for reading, tag in ranked], set())
            lessons = without_reported(engine, lessons, tally)
            tally.update(engine.learn(held_out.take_from(user, lessons), user, "cli", batch))
    verdicts = held_out.verdicts(engine)
    with engine.rewriting():
        for user, its_lessons in groupby(held_out.lessons, key=lambda each: each[0]):
            tally.update(engine.learn([each[1:] for each in its_lessons], user, "cli", batch + 1))
    print_outcomes(engine, tally, readings.skipped)
    _print_verdicts(verdicts)
    if faults:
        warn(f"{counted(len(faults), 'account')} could not be read to the end")
    return max(faults, default=readings.exit_code)


def _accounts(config: Config, patterns: list[str]) -> list[_Account]:
    if patterns:
        return [
            _Account(name, partial(_open_path, path, config))
            for pattern in patterns
            for name, path in accounts_matching(pattern)
        ]
    from bayesd.protocols.local_dovecot import dovecot_accounts, dovecot_folders

    if not (names := dovecot_accounts(config)):
        raise InputError("Dovecot lists no accounts; give a pattern such as '/var/vmail/{domain}/{user}/Maildir'")
    return [_Account(name, partial(dovecot_folders, name, config)) for name in names]


def _open_path(path: str, config: Config) -> AbstractContextManager[list[Folder]]:
    return nullcontext(account_folders(path, config.folders, config.limits.message_size))


def _messages(
    accounts: list[_Account], users: UserNames, share: int, sifter: Sifter, faults: list[int]
) -> Iterator[tuple[Item, _Tag]]:
    """An account that cannot be read is named, and its exit code is added to `faults`."""
    for number, account in enumerate(progress(accounts, len(accounts), "reading", "accounts")):
        try:
            user = users.name(account.name)
            with account.open() as folders:
                for label in _LABELS:
                    for item, rank in newest(folders, label, share, sifter):
                        yield item, _Tag(number, user, label, rank)
        except (InputError, TemporaryError) as error:
            warn(f"skipped {account.name}: {error}")
            faults.append(error.exit_code)


def _print_verdicts(verdicts: Counter[tuple[Label, str]]) -> None:
    if not verdicts:
        print("There was too little new mail to test the model on.")
        return
    print("The newest mail was held out to test the model, and then learned too:")
    for label, fate in zip(_LABELS, ("caught", "junked"), strict=True):
        if total := sum(count for (its_label, _), count in verdicts.items() if its_label == label):
            junked, unsure = verdicts[label, "spam"], verdicts[label, "unsure"]
            print(f"  {label}: {junked:,} of {total:,} {fate} ({junked / total:.1%}), {unsure:,} unsure")
