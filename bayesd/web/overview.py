"""The dashboard's first page: health, what a new daemon needs, and traffic over an hour, a day or a month."""

import time
from typing import Annotated, Literal, get_args

import msgspec
from aiohttp import web

from bayesd.health.facts import VERDICTS, FactFinder
from bayesd.service.service import Service
from bayesd.store.outcomes import Mistake
from bayesd.store.presence import running
from bayesd.store.receipt import MIXED
from bayesd.store.search import Search
from bayesd.web.commands import account, command, for_this_daemon
from bayesd.web.health import Health
from bayesd.web.mailboxes import can_move_mail
from bayesd.web.parameters import Parameters, from_query
from bayesd.web.reader import Reader
from bayesd.web.replies import reply

_SERIES = (*VERDICTS, MIXED, *get_args(Mistake))  # the first release counted mistakes here, for as long as charts go
_SCORES = tuple(f"score:{decile}" for decile in range(10))
_PERIODS = {"hour": (1, 60), "day": (30, 48), "month": (1440, 30)}  # minutes a step, and steps
_COMMANDS = {"learn": "learn mailbox PATH", "setup": "setup", "doctor": "doctor", "recall": "recall ID"}


class Period(Parameters, kw_only=True):
    period: Literal["hour", "day", "month"] = "day"
    utc_offset: Annotated[int, msgspec.Meta(ge=-1440, le=1440)] = 0

    def steps(self) -> tuple[int, int, int]:
        """The first minute, the minutes in a step, and how many steps reach to now."""
        minutes, steps = _PERIODS[self.period]
        now = int(time.time() // 60)
        return now - (now + self.utc_offset) % minutes - (steps - 1) * minutes, minutes, steps


class Overview:
    def __init__(self, service: Service, reader: Reader, finder: FactFinder, health: Health) -> None:
        self._config, self._search = service.config, Search(service.engine.receipts)
        self._reader, self._finder, self._health = reader, finder, health

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/health", self.health),
            web.get("/api/setup", self.setup),
            web.get("/api/traffic", self.traffic),
        ]

    async def health(self, request: web.Request) -> web.Response:
        status, checks = await self._health.judge()
        for check in checks:
            if check.problem == "feedback_quiet":  # the others may quote words that are not ours
                check.detail = for_this_daemon(check.detail, self._config)
        advice = status.advice and for_this_daemon(status.advice, self._config)
        return reply({"checks": checks, "status": msgspec.structs.replace(status, advice=advice)})

    async def setup(self, request: web.Request) -> web.Response:
        config, presence = self._config, running(self._config.data_dir)
        return reply(
            {
                "listeners": presence.listeners if presence else {},
                "protocol": config.proxy.protocol,
                "relay": config.proxy.relay or f"maildir:{config.next_hop}",
                "authenticates": bool(config.senders.authserv_ids),
                "can_move_mail": can_move_mail(config.dovecot),
                "account": account(),
                "commands": {name: command(words, config) for name, words in _COMMANDS.items()},
            }
        )

    async def traffic(self, request: web.Request) -> web.Response:
        return reply(await self._reader(self._chart, from_query(request, Period)))

    def _chart(self, wanted: Period) -> dict[str, object]:
        first, minutes, steps = wanted.steps()
        series = self._search.traffic(_SERIES, first, minutes, steps)
        series |= {"lesson:spam": [0] * steps, "lesson:ham": [0] * steps}
        for report, mistake in self._finder.judged_reports(first * 60):
            step = min(int(report.time // 60 - first) // minutes, steps - 1)
            for name in filter(None, (f"lesson:{report.label}", mistake)):
                series[name][step] += 1
        scores = self._search.traffic(_SCORES, first, minutes * steps, 1)
        return {
            "start": first * 60,
            "step": minutes * 60,
            "series": series,
            "scores": [total for (total,) in scores.values()],
        }
