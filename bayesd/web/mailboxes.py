"""Moving delivered mail through Dovecot: recalling a phish, putting it back, and rescuing wanted mail from Junk."""

import asyncio
from typing import Annotated

import msgspec
from aiohttp import web

from bayesd.config import Dovecot
from bayesd.protocols.recall import Copy, Findings, Moves, Recall
from bayesd.service.service import Service
from bayesd.verdict import Label
from bayesd.web.access import route_of
from bayesd.web.parameters import Parameters, from_request
from bayesd.web.questions import Text
from bayesd.web.replies import Refusal, reply


class Preview(Parameters, kw_only=True):
    id: Text


class Recalling(Preview, kw_only=True):
    messages: Annotated[list[Text], msgspec.Meta(min_length=1)]
    """The ids that were chosen from the preview. A near-copy that has come since is left alone."""


class Rescuing(Preview, kw_only=True):
    user: Text


class Mailboxes:
    def __init__(self, service: Service) -> None:
        self._service, self._recall = service, Recall(service.engine)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/recall/preview", self.preview),
            web.post("/api/recall", self.recall),
            web.post("/api/recall/undo", self.put_back),
            web.post("/api/rescue", self.rescue),
        ]

    async def preview(self, request: web.Request) -> web.Response:
        findings = await self._find((await from_request(request, Preview, self._service)).id)
        messages = [{"id": each.id, "sender": each.sender, "subject": each.subject} for each in findings.messages]
        copies = [*map(_describe, findings.copies)]
        return reply(
            {"messages": messages, "copies": copies, "not_found": findings.not_found, "faults": findings.faults}
        )

    async def recall(self, request: web.Request) -> web.Response:
        return await self._move(request, "spam")

    async def put_back(self, request: web.Request) -> web.Response:
        return await self._move(request, None)

    async def rescue(self, request: web.Request) -> web.Response:
        wanted = await from_request(request, Rescuing, self._service)
        self._check_is_set_up()
        user = self._service.engine.users.name(wanted.user)
        return _answer(await asyncio.to_thread(self._recall.rescue, wanted.id, user))

    async def _move(self, request: web.Request, label: Label | None) -> web.Response:
        wanted = await from_request(request, Recalling, self._service)
        findings, chosen = await self._find(wanted.id), set(wanted.messages)
        findings.copies = [copy for copy in findings.copies if copy.id in chosen]
        moves = await asyncio.to_thread(self._recall.move_to_junk if label else self._recall.put_back, findings)
        await self._service.write(lambda: self._recall.teach(moves, label, route_of(request)))
        return _answer(Moves(moves.moved, findings.faults + moves.faults))

    async def _find(self, receipt_id: str) -> Findings:
        self._check_is_set_up()
        return await asyncio.to_thread(self._recall.find, receipt_id, self._service.engine.current_model().boilerplate)

    def _check_is_set_up(self) -> None:
        if not can_move_mail(self._service.config.dovecot):
            raise Refusal(409, "the daemon cannot move mail until dovecot.api_url is set")


def can_move_mail(settings: Dovecot) -> bool:
    """Plain `doveadm` needs root, which the daemon should not have."""
    return settings != Dovecot()


def _answer(moves: Moves) -> web.Response:
    return reply({"moved": [*map(_describe, moves.moved)], "faults": moves.faults})


def _describe(copy: Copy) -> dict[str, object]:
    names = ("id", "account", "folder", "is_read", "is_answered", "can_recall", "is_recalled")
    return {name: getattr(copy, name) for name in names}
