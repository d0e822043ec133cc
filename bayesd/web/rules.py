"""Listing, setting and removing rules."""

from typing import Annotated

import msgspec
from aiohttp import web

from bayesd.service.service import Service
from bayesd.store.records import Action
from bayesd.web.access import route_of
from bayesd.web.parameters import PAGE_SIZE, Parameters, from_query, from_request
from bayesd.web.questions import Text
from bayesd.web.reader import Reader
from bayesd.web.replies import reply


class Filter(Parameters, kw_only=True):
    search: Text | None = None
    after: Annotated[int, msgspec.Meta(ge=0)] = 0


class Subject(Parameters, kw_only=True):
    """Without a sender, it is a level."""

    sender: Text | None = None
    user: Text | None = None
    domain: Text | None = None


class Setting(Subject, kw_only=True):
    action: Action
    unverified: bool = False


class RuleRoutes:
    def __init__(self, service: Service, reader: Reader) -> None:
        self._service, self._rules, self._reader = service, service.engine.rules, reader

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/rules", self.list_rules),
            web.post("/api/rules", self.set_rule),
            web.post("/api/rules/remove", self.remove_rule),
        ]

    async def list_rules(self, request: web.Request) -> web.Response:
        return reply(await self._reader(self._page, from_query(request, Filter)))

    async def set_rule(self, request: web.Request) -> web.Response:
        setting = await from_request(request, Setting, self._service)
        return await self._set(request, setting.action, setting, setting.unverified)

    async def remove_rule(self, request: web.Request) -> web.Response:
        return await self._set(request, None, await from_request(request, Subject, self._service))

    async def _set(
        self, request: web.Request, action: Action | None, subject: Subject, unverified: bool = False
    ) -> web.Response:
        draft = self._rules.draft(action, subject.sender, subject.user, subject.domain, unverified)
        changed = await self._service.write(lambda: self._rules.set([draft], route_of(request)))
        return reply({"stamp": changed[0].hex() if changed else None})

    def _page(self, wanted: Filter) -> dict[str, object]:
        text, end = (wanted.search or "").strip().lower(), wanted.after + PAGE_SIZE
        found = [rule for rule in self._rules.in_force() if text in rule.sender or text in rule.scope]
        items = [rule.describe() for rule in found[wanted.after : end]]
        authenticates = bool(self._service.config.senders.authserv_ids)
        following = str(end) if end < len(found) else None
        return {"items": items, "next": following, "total": len(found), "authenticates": authenticates}
