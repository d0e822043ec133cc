"""Finding a user's mail among the operator's lessons that do not say whose mail they hold.

A lesson's `owners` say so where the command could tell. For the rest, and for all lessons of store format 1, only the
extracts can: one import's lessons were that user's mailbox if most of its personal mail is addressed to them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from bayesd.engine.users import UserNames
from bayesd.mail.addresses import addresses_in
from bayesd.mail.extract import Extract
from bayesd.store.records import Lesson

_PARTIES = re.compile(rb"(?m)^(?:from|to|cc):(.*)")
_RECIPIENTS = re.compile(rb"(?m)^to:(.*)")
_ANOTHER_ACCOUNT = 0.2
"""Somebody else who gets this share of an import's personal mail had their mailbox in it too."""


class _Import(msgspec.Struct):
    stamps: list[bytes] = []
    personal: int = 0
    """How many name the user, or name another recipient and did not come through a mailing list."""
    naming_user: int = 0
    to_others: Counter[str] = msgspec.field(default_factory=Counter)
    since_users: list[bytes] | None = None
    """Those after the last that named the user, while none has been addressed to somebody else."""


def lacks_owner(lesson: Lesson) -> bool:
    """A login or a path does not show the address that a user may be erased by."""
    return not any("@" in owner and "/" not in owner for owner in lesson.owners)


def holding_mail_of(user: str, users: UserNames, lessons: Iterable[tuple[Lesson, Extract]]) -> set[bytes]:
    """The stamps of those lessons that hold the user's mail."""
    imports = defaultdict[object, _Import](_Import)
    found = set()
    for lesson, extract in lessons:
        group = imports[lesson.batch or lesson.stamp, lesson.owners]
        group.stamps.append(lesson.stamp)
        if any(users.is_of(user, address) for address in _addresses(_PARTIES, extract)):
            group.personal += 1
            group.naming_user += 1
            if not lesson.time_ns:  # in format 1 a batch may hold many accounts, one after the other
                found.update([lesson.stamp, *(group.since_users or ())])
                group.since_users = []
        elif b"list-id:" not in extract.headers and (recipients := _addresses(_RECIPIENTS, extract)):
            group.personal += 1
            group.to_others.update(recipients)
            group.since_users = None
        elif group.since_users is not None:
            group.since_users.append(lesson.stamp)
    for group in imports.values():
        has_another_account = max(group.to_others.values(), default=0) > max(_ANOTHER_ACCOUNT * group.personal, 1)
        if 2 * group.naming_user > group.personal and not has_another_account:
            found.update(group.stamps)
    return found


def sent_by(user: str, users: UserNames, lessons: Iterable[tuple[Lesson, Extract]]) -> set[bytes]:
    """The stamps of those lessons whose envelope sender is the user."""
    return {lesson.stamp for lesson, extract in lessons if users.is_of(user, extract.envelope_sender.decode())}


def _addresses(fields: re.Pattern[bytes], extract: Extract) -> set[str]:
    return {each.decode(errors="replace") for value in fields.findall(extract.headers) for each in addresses_in(value)}
