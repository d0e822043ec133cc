"""The history of lessons, a tally of who gave them, and undoing them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import msgspec
from aiohttp import web

from bayesd.engine.history import Selection
from bayesd.errors import InputError, TemporaryError
from bayesd.health.facts import FactFinder
from bayesd.service.service import Service
from bayesd.store.records import Lesson, Route, stamp_ns
from bayesd.store.search import SECONDS_A_CALL
from bayesd.verdict import OPERATOR
from bayesd.web.parameters import PAGE_SIZE, Parameters, from_query, from_request
from bayesd.web.questions import Stamp, Text
from bayesd.web.reader import Reader
from bayesd.web.replies import Refusal, reply

_REPLAY_SECONDS = 900


class Choice(Parameters, kw_only=True):
    """Lessons that meet every condition given."""

    user: Text | None = None
    operator: bool = False
    route: Route | None = None
    since: Annotated[int, msgspec.Meta(ge=0, le=2**33)] | None = None


class Filter(Choice, kw_only=True):
    search: Text | None = None

    def superset(self) -> Selection:
        """All of the filter's own lessons, or all of the others."""
        return Selection(route="auto" if self.route == "auto" else None)


class Paging(Filter, kw_only=True):
    after: Stamp | None = None


class Undoing(Choice, kw_only=True):
    """Either `lessons`, or a choice. That goes `through` the last lesson of its preview, so that no later one goes."""

    lessons: Annotated[list[Stamp], msgspec.Meta(min_length=1, max_length=10_000)] | None = None
    through: Stamp | None = None

    def __post_init__(self) -> None:
        is_choice = self.user or self.operator or self.route
        if not (self.lessons or (is_choice and self.through)):
            raise ValueError("give `lessons`, or else `user` or `route` with the `through` of /api/accounts")
        if self.lessons and (is_choice or self.through or self.since is not None):
            raise ValueError("`lessons` goes with no other parameter")


class Tally(msgspec.Struct):
    """One user's lessons or, with no user, those that came by one route in the operator's name."""

    user: str | None = None
    route: Route | None = None
    lessons: int = 0
    spam: int = 0
    """Like `ham`, it counts only lessons in force."""
    ham: int = 0
    mistakes: int = 0
    """Reports that contradicted a verdict."""
    first: float | None = None
    last: float | None = None

    def add(self, lesson: Lesson, is_in_force: bool, is_mistake: bool) -> None:
        """Lessons come newest first."""
        self.lessons += 1
        self.spam += is_in_force and lesson.label == "spam"
        self.ham += is_in_force and lesson.label == "ham"
        self.mistakes += is_mistake
        self.first, self.last = lesson.time, self.last or lesson.time


class LessonHistory:
    def __init__(self, service: Service, reader: Reader, finder: FactFinder) -> None:
        self._service, self._engine = service, service.engine
        self._reader, self._finder = reader, finder
        self._whole_ledger = Reader()  # that can take seconds, for which health must not wait

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/lessons", self.lessons),
            web.get("/api/lessons/{stamp}", self.lesson),
            web.get("/api/accounts", self.accounts),
            web.post("/api/undo", self.undo),
        ]

    async def lessons(self, request: web.Request) -> web.Response:
        return reply(await self._reader(self._page, from_query(request, Paging)))

    async def lesson(self, request: web.Request) -> web.Response:
        with suppress(msgspec.ValidationError):
            stamp = bytes.fromhex(msgspec.convert(request.match_info["stamp"], Stamp))
            for lesson in self._engine.history(Selection(stamps=frozenset({stamp}))):
                return reply(describe_lesson(lesson) | self._heading(lesson))
        raise Refusal(404, "no such lesson is kept; it may have been undone, erased or expired")

    async def accounts(self, request: web.Request) -> web.Response:
        wanted = from_query(request, Filter)
        reports = await self._reader(self._finder.judged_reports, wanted.since or 0)
        mistakes = {report.stamp for report, mistake in reports if mistake}
        return reply(await self._whole_ledger(self._tallies, wanted, mistakes))

    async def undo(self, request: web.Request) -> web.Response:
        undoing = await from_request(request, Undoing, self._service)
        stamps = await self._whole_ledger(self._stamps, undoing)
        undone = await self._service.write(lambda: self._engine.undo(stamps))
        await self._await_replay()
        return reply({"undone": undone})

    async def _await_replay(self) -> None:
        """The keeper does it. Until it has, the undone lessons still count."""
        position, deadline = self._engine.last_rewrite(), time.monotonic() + _REPLAY_SECONDS
        while not self._engine.has_replayed(position):
            if time.monotonic() > deadline:
                raise TemporaryError("the lessons are gone from the ledger, but still count: the replay has not ended")
            await asyncio.sleep(0.05)

    def _stamps(self, undoing: Undoing) -> list[bytes]:
        if undoing.lessons:
            return [*map(bytes.fromhex, undoing.lessons)]
        through = bytes.fromhex(undoing.through or "")
        return [lesson.stamp for lesson in self._engine.history(self._selection(undoing)) if lesson.stamp <= through]

    def _page(self, wanted: Paging) -> dict[str, object]:
        matches, before = self._matcher(wanted), bytes.fromhex(wanted.after) if wanted.after else None
        deadline = time.monotonic() + SECONDS_A_CALL
        items = []
        for lesson in self._engine.history(wanted.superset(), before=before):
            if matches(lesson):
                items.append(describe_lesson(lesson) | self._heading(lesson))
            if len(items) == PAGE_SIZE or time.monotonic() > deadline:
                return {"items": items, "next": lesson.stamp.hex()}
        return {"items": items, "next": None}

    def _tallies(self, wanted: Filter, mistakes: set[bytes]) -> dict[str, object]:
        matches, total, through = self._matcher(wanted), Tally(), b""
        tallies: dict[tuple[str | None, Route | None], Tally] = {}
        seen: set[int] = set()  # hashes, which take a third of the memory
        for lesson in self._engine.history(wanted.superset()):
            if stamp_ns(lesson.stamp) < (wanted.since or 0) * 10**9:  # a stamp is never before its lesson's time
                break
            is_in_force = (word := hash((lesson.identity, lesson.user))) not in seen
            seen.add(word)
            if matches(lesson):
                who = (self._engine.users.recipient(lesson.user), None) if lesson.user else (None, lesson.route)
                for tally in (total, tallies.get(who) or tallies.setdefault(who, Tally(*who))):
                    tally.add(lesson, is_in_force, lesson.stamp in mistakes)
                through = through or lesson.stamp
        ranked = sorted(tallies.values(), key=lambda tally: (tally.mistakes, tally.lessons), reverse=True)
        return {"items": ranked[:PAGE_SIZE], "count": len(ranked), "total": total, "through": through.hex() or None}

    def _selection(self, choice: Choice) -> Selection:
        if choice.user and choice.operator:
            raise InputError("give `user` or `operator`, not both")
        user = OPERATOR if choice.operator else choice.user and self._engine.users.name(choice.user)
        return Selection(user=user, route=choice.route, since=choice.since)

    def _matcher(self, wanted: Filter) -> Callable[[Lesson], bool]:
        """`search` is part of a user's name, or any address of theirs."""
        selection, users = self._selection(wanted), self._engine.users
        text = (wanted.search or "").strip().lower()
        part = name = text.rpartition("<")[2].removesuffix(">")
        with suppress(InputError):
            name = users.name(part)
        return lambda lesson: (part in lesson.user or name == lesson.user) and selection.matches(lesson, users)

    def _heading(self, lesson: Lesson) -> dict[str, object]:
        extract = self._engine.extract_of(lesson.stamp)
        texts = {name: getattr(extract, name, b"").decode(errors="replace") for name in ("sender", "subject")}
        return {**texts, "has_message": bool(extract)}


def describe_lesson(lesson: Lesson) -> dict[str, object]:
    return {
        "stamp": lesson.stamp.hex(),
        "time": lesson.time,
        "user": lesson.user or None,
        "route": lesson.route,
        "label": lesson.label,
    }
