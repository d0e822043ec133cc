"""Scoring and teaching over HTTP. openapi.json describes every route."""

import asyncio
import time
from typing import TypeVar

import msgspec
from aiohttp import web

from bayesd.engine.explain import Explanation, explain
from bayesd.errors import InputError
from bayesd.mail import mbox
from bayesd.mail.content import MAX_TEXT
from bayesd.mail.extract import MAX_LINE, Extract
from bayesd.mail.fields import MAX_FIELDS
from bayesd.mail.links import MAX_LINKS
from bayesd.service.mailbox_events import Handled, Heard, teach_flag, teach_move
from bayesd.service.service import Service, Taught
from bayesd.verdict import Label
from bayesd.web.access import Access, route_of
from bayesd.web.parameters import from_request
from bayesd.web.questions import About, Question, Text
from bayesd.web.replies import Refusal, reply
from bayesd.web.resent import resent

_REST_AFTER_EXPLAINING = 3  # times as long as it took


class Scoring(Question, kw_only=True):
    resent: bool = False


class Report(About, kw_only=True):
    label: Label


class Move(About, kw_only=True):
    source: str | None = msgspec.field(default=None, name="from")
    target: Text = msgspec.field(name="to")
    seen: bool = False


class Flag(About, kw_only=True):
    folder: Text


A = TypeVar("A", bound=About)


class Api:
    def __init__(self, service: Service, access: Access) -> None:
        self._service, self._access = service, access
        self._engine = service.engine
        self._explaining = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self.status),
            web.post("/api/score", self.score),
            web.post("/api/explain", self.explain),
            web.post("/api/learn", self.learn),
            web.post("/api/forget", self.forget),
            web.post("/api/move", self.move),
            web.post("/api/flag", self.flag),
        ]

    async def status(self, request: web.Request) -> web.Response:
        return reply(self._engine.status())

    async def score(self, request: web.Request) -> web.Response:
        question = await from_request(request, Scoring, self._service)
        user = self._engine.users.name(question.user)
        if question.message and not question.resent:
            return reply((await self._service.scanner.score(question.message, user)).describe())
        extracted = await question.read(self._service)
        return reply(self._engine.score(resent(extracted) if question.resent else extracted, user).describe())

    async def explain(self, request: web.Request) -> web.Response:
        question = await from_request(request, Question, self._service)
        user = self._engine.users.name(question.user)
        extracted = await question.read(self._service)
        explanation = await self._explain_in_turn(extracted, user)
        fields = msgspec.structs.asdict(extracted).items()
        texts = {name: text.decode(errors="replace") for name, text in fields if isinstance(text, bytes)}
        return reply({**explanation.describe(), "extract": texts, "cut": _cut_fields(extracted)})

    async def learn(self, request: web.Request) -> web.Response:
        report = await self._feedback(request, Report)
        taught = await self._service.teach(report.label, report.user, route_of(request), report.message, report.id)
        return self._outcome(request, report.label, taught)

    async def forget(self, request: web.Request) -> web.Response:
        about = await self._feedback(request, About)
        taught = await self._service.teach(None, about.user, route_of(request), about.message, about.id)
        return self._outcome(request, None, taught)

    async def move(self, request: web.Request) -> web.Response:
        move = await self._feedback(request, Move)
        handled = Handled(move.user, move.message, move.id)
        return self._heard(
            request, await teach_move(self._service, handled, move.source or None, move.target, move.seen)
        )

    async def flag(self, request: web.Request) -> web.Response:
        flag = await self._feedback(request, Flag)
        return self._heard(
            request, await teach_flag(self._service, Handled(flag.user, flag.message, flag.id), flag.folder)
        )

    def _heard(self, request: web.Request, heard: Heard) -> web.Response:
        return self._outcome(request, *heard) if heard else reply({"outcome": "ignored", "label": None})

    async def _explain_in_turn(self, extracted: Extract, user: str) -> Explanation:
        """It needs the model, and so the loop, for as long as dozens of scans. A rest leaves mail its turn."""
        await self._explaining.acquire()
        started = time.thread_time()
        try:
            return explain(self._engine, extracted, user)
        finally:
            rest = _REST_AFTER_EXPLAINING * (time.thread_time() - started)
            asyncio.get_running_loop().call_later(rest, self._explaining.release)

    async def _feedback(self, request: web.Request, shape: type[A]) -> A:
        about = await from_request(request, shape, self._service)
        if about.user is None and self._access.may_only_teach(request):
            raise Refusal(403, "this token can only teach in a user's name, so give `user`")
        if await self._service.reader.read(mbox.holds_several, about.message or b""):
            raise InputError(
                "this is an mbox of several messages: send each without its `From ` line, or use `bayesd learn`"
            )
        return about

    def _outcome(self, request: web.Request, label: Label | None, taught: Taught) -> web.Response:
        outcome = {"outcome": taught.outcome, "label": label}
        if self._access.may_only_teach(request):  # a user's scores would show what that user has reported
            return reply(outcome)
        before, after = taught.before.describe(), taught.after.describe()
        stamp = taught.stamp.hex() if taught.stamp else None
        return reply({**outcome, **after, "before": before, "after": after, "stamp": stamp})


def _cut_fields(extracted: Extract) -> list[str]:
    """Those that are as long as an extract allows. A cut falls between characters, so a few bytes short of that."""
    limits = {"subject": MAX_LINE, "sender": MAX_LINE, "text": MAX_TEXT, "links": MAX_LINKS, "headers": MAX_FIELDS}
    return [name for name, limit in limits.items() if len(getattr(extracted, name)) > limit - 8]
