"""Finding lessons by who gave them, when and how."""

import heapq
import time
from collections.abc import Iterable, Iterator
from operator import attrgetter

import msgspec

from bayesd.engine.users import UserNames
from bayesd.store.ledger import Ledger
from bayesd.store.records import Lesson, Route, Rule

_CLOCK_SKEW_SECONDS = 600


class Selection(msgspec.Struct, frozen=True):
    """Lessons, or rules, that meet every condition given. `since` is inclusive and `until` is not."""

    user: str | None = None
    route: Route | None = None
    since: float | None = None
    """A lesson that is dated in the future was given under a wrong clock. It matches only with an `until`."""
    until: float | None = None
    stamps: frozenset[bytes] | None = None
    person: str | None = None
    """Who gave the lesson, or whose mail it holds."""
    with_automatic: bool = False
    """Automatic lessons far outnumber people's, so they are left out unless this, `route` or `person` asks for them."""

    def matches(self, lesson: Lesson | Rule, users: UserNames) -> bool:
        until = self.until
        if until is None and self.since is not None:
            until = time.time() + _CLOCK_SKEW_SECONDS
        return (
            (self.user is None or (users.is_of(self.user, lesson.user) and lesson.route != "auto"))
            and (self.stamps is None or lesson.stamp in self.stamps)
            and self.route in (None, lesson.route)
            and (self.since is None or lesson.time >= self.since)
            and (until is None or lesson.time < until)
            and (self.person is None or any(users.is_of(self.person, name) for name in lesson.people))
        )


def select(ledger: Ledger, users: UserNames, selection: Selection, before: bytes | None) -> Iterator[Lesson]:
    if selection.stamps is None:
        given = ledger.latest_lessons(before) if selection.route != "auto" else ()
        wants_automatic = selection.with_automatic or selection.route == "auto" or selection.person is not None
        automatic = ledger.latest_lessons(before, automatic=True) if wants_automatic else ()
        lessons: Iterable[Lesson] = heapq.merge(given, automatic, key=attrgetter("stamp"), reverse=True)
    else:
        stamps = (stamp for stamp in sorted(selection.stamps, reverse=True) if stamp and (not before or stamp < before))
        lessons = (teaching.lesson for teaching in ledger.teachings(stamps))
    return (lesson for lesson in lessons if selection.matches(lesson, users))
