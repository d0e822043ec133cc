"""Finding lessons by who gave them, when and how."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from bayesd.engine.engine import Engine
from bayesd.engine.users import UserNames
from bayesd.store.records import Lesson, Route


class Selection(msgspec.Struct, frozen=True):
    """Lessons that meet every condition given. `since` is inclusive and `until` is not."""

    user: str | None = None
    route: Route | None = None
    since: float | None = None
    until: float | None = None
    stamps: frozenset[bytes] | None = None

    def matches(self, lesson: Lesson, users: UserNames) -> bool:
        return (
            (self.user is None or users.is_of(self.user, lesson.user))
            and self.route in (None, lesson.route)
            and (self.since is None or lesson.time >= self.since)
            and (self.until is None or lesson.time < self.until)
        )


def history(
    engine: Engine, selection: Selection, limit: int | None = None, before: bytes | None = None
) -> Iterator[Lesson]:
    """The selected lessons, newest first, from just before a stamp if one is given."""
    with engine.ledger.read() as snapshot:
        if selection.stamps is None:
            lessons = snapshot.latest_lessons(before)
        else:
            stamps = (
                stamp for stamp in sorted(selection.stamps, reverse=True) if stamp and (not before or stamp < before)
            )
            lessons = filter(None, map(snapshot.lesson, stamps))
        yield from islice((lesson for lesson in lessons if selection.matches(lesson, engine.users)), limit)
