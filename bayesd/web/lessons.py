"""The history of lessons, and undoing them."""

import time
from typing import Annotated

import msgspec
from aiohttp import web

from bayesd.engine.history import Selection, history
from bayesd.mail.extract import Extract
from bayesd.service.service import Service
from bayesd.store.records import Lesson, Route, unpack_extract
from bayesd.store.search import SECONDS_A_CALL
from bayesd.web.parameters import PAGE_SIZE, Parameters, from_query, from_request
from bayesd.web.questions import Stamp, Text
from bayesd.web.reader import Reader
from bayesd.web.replies import reply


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
        stamps = frozenset(map(bytes.fromhex, undoing.lessons))
        return reply({"undone": await self._service.write(lambda: self._undo(stamps))})

    def _undo(self, stamps: frozenset[bytes]) -> int:
        known = [lesson.stamp for lesson in history(self._engine, Selection(stamps=stamps))]
        self._engine.ledger.undo(known)
        return len(known)

    def _page(self, wanted: Filter) -> dict[str, object]:
        selection = Selection(user=wanted.user and self._engine.users.name(wanted.user), route=wanted.route)
        before = bytes.fromhex(wanted.after) if wanted.after else None
        deadline = time.monotonic() + SECONDS_A_CALL
        items = []
        for lesson in history(self._engine, Selection(), before=before):
            if selection.matches(lesson, self._engine.users):
                items.append(describe_lesson(lesson) | self._heading(lesson))
            if len(items) == PAGE_SIZE or time.monotonic() > deadline:
                return {"items": items, "next": lesson.stamp.hex()}
        return {"items": items, "next": None}

    def _heading(self, lesson: Lesson) -> dict[str, str]:
        packed = self._engine.ledger.packed_extract(lesson.stamp)
        reading = unpack_extract(packed) if packed else Extract()
        return {"sender": reading.sender.decode(errors="replace"), "subject": reading.subject.decode(errors="replace")}


def describe_lesson(lesson: Lesson) -> dict[str, object]:
    return {
        "stamp": lesson.stamp.hex(),
        "time": lesson.time,
        "user": lesson.user or None,
        "route": lesson.route,
        "label": lesson.label,
    }
