"""The history of lessons, and undoing them."""

import asyncio
import time
from typing import Annotated

import msgspec
from aiohttp import web

from bayesd.engine.history import Selection
from bayesd.errors import TemporaryError
from bayesd.mail.extract import Extract
from bayesd.service.service import Service
from bayesd.store.records import Lesson, Route
from bayesd.store.search import SECONDS_A_CALL
from bayesd.web.parameters import PAGE_SIZE, Parameters, from_query, from_request
from bayesd.web.questions import Stamp, Text
from bayesd.web.reader import Reader
from bayesd.web.replies import reply

_REPLAY_SECONDS = 900


class Filter(Parameters, kw_only=True):
    user: Text | None = None
    route: Route | None = None
    after: Stamp | None = None


class Undoing(Parameters, kw_only=True):
    lessons: Annotated[list[Stamp], msgspec.Meta(min_length=1, max_length=10_000)]


class LessonHistory:
    def __init__(self, service: Service, reader: Reader) -> None:
        self._service = service
        self._engine = service.engine
        self._reader = reader

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/lessons", self.lessons), web.post("/api/undo", self.undo)]

    async def lessons(self, request: web.Request) -> web.Response:
        return reply(await self._reader(self._page, from_query(request, Filter)))

    async def undo(self, request: web.Request) -> web.Response:
        undoing = await from_request(request, Undoing, self._service)
        undone = await self._service.write(lambda: self._engine.undo(map(bytes.fromhex, undoing.lessons)))
        await self._await_replay()
        return reply({"undone": undone})

    async def _await_replay(self) -> None:
        """The keeper does it. Until it has, the undone lessons still count."""
        position, deadline = self._engine.last_rewrite(), time.monotonic() + _REPLAY_SECONDS
        while not self._engine.has_replayed(position):
            if time.monotonic() > deadline:
                raise TemporaryError("the lessons are gone from the ledger, but still count: the replay has not ended")
            await asyncio.sleep(0.05)

    def _page(self, wanted: Filter) -> dict[str, object]:
        selection = Selection(user=wanted.user and self._engine.users.name(wanted.user), route=wanted.route)
        before = bytes.fromhex(wanted.after) if wanted.after else None
        deadline = time.monotonic() + SECONDS_A_CALL
        items = []
        for lesson in self._engine.history(Selection(), before=before):
            if selection.matches(lesson, self._engine.users):
                items.append(describe_lesson(lesson) | self._heading(lesson))
            if len(items) == PAGE_SIZE or time.monotonic() > deadline:
                return {"items": items, "next": lesson.stamp.hex()}
        return {"items": items, "next": None}

    def _heading(self, lesson: Lesson) -> dict[str, str]:
        extract = self._engine.extract_of(lesson.stamp) or Extract()
        return {"sender": extract.sender.decode(errors="replace"), "subject": extract.subject.decode(errors="replace")}


def describe_lesson(lesson: Lesson) -> dict[str, object]:
    return {
        "stamp": lesson.stamp.hex(),
        "time": lesson.time,
        "user": lesson.user or None,
        "route": lesson.route,
        "label": lesson.label,
    }
