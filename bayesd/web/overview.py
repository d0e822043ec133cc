"""The dashboard's first page: health, and traffic over an hour, a day or a month."""

import time
from typing import Annotated, Literal, get_args

import msgspec
from aiohttp import web

from bayesd.engine.status import Status
from bayesd.errors import TemporaryError
from bayesd.service.service import Service
from bayesd.store.search import Search
from bayesd.verdict import Verdict
from bayesd.web.health import Facts, check_health
from bayesd.web.monitoring import last_faults
from bayesd.web.parameters import Parameters, from_query
from bayesd.web.reader import Reader
from bayesd.web.replies import reply

_VERDICTS = get_args(Verdict)
_SERIES = (*_VERDICTS, "lesson:spam", "lesson:ham", "false_positive", "miss")
_SCORES = tuple(f"score:{decile}" for decile in range(10))
_PERIODS = {"hour": (1, 60), "day": (30, 48), "month": (1440, 30)}  # minutes a step, and steps


class Period(Parameters, kw_only=True):
    period: Literal["hour", "day", "month"] = "day"
    utc_offset: Annotated[int, msgspec.Meta(ge=-1440, le=1440)] = 0

    def steps(self) -> tuple[int, int, int]:
        """The first minute, the minutes in a step, and how many steps reach to now."""
        minutes, steps = _PERIODS[self.period]
        now = int(time.time() // 60)
        return now - (now + self.utc_offset) % minutes - (steps - 1) * minutes, minutes, steps


class Overview:
    def __init__(self, service: Service, reader: Reader) -> None:
        self._engine = service.engine
        self._search = Search(service.engine.receipts)
        self._reader = reader

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/health", self.health), web.get("/api/traffic", self.traffic)]

    async def health(self, request: web.Request) -> web.Response:
        facts = await self._reader(self._gather, self._engine.status())
        return reply({"checks": check_health(facts), "status": facts.status})

    async def traffic(self, request: web.Request) -> web.Response:
        return reply(await self._reader(self._chart, from_query(request, Period)))

    def _gather(self, state: Status) -> Facts:
        now = time.time()
        times = {**last_faults(), "lesson": state.last_lesson, "mail": None, "unscored": None}
        day = dict.fromkeys(_SERIES, 0)
        try:
            day = self._sums(_SERIES, Period())
            for event, series in (("mail", _VERDICTS), ("unscored", ["unscored"])):
                minute = self._search.last_minute(series)
                times[event] = minute and minute * 60 + 59
        except TemporaryError:  # this page is needed most when the store is in trouble
            times["store"] = now
        return Facts(state, day, {event: max(0, now - then) if then else None for event, then in times.items()})

    def _chart(self, wanted: Period) -> dict[str, object]:
        first, minutes, steps = wanted.steps()
        return {
            "start": first * 60,
            "step": minutes * 60,
            "series": self._search.traffic(_SERIES, first, minutes, steps),
            "scores": [*self._sums(_SCORES, wanted).values()],
        }

    def _sums(self, series: tuple[str, ...], period: Period) -> dict[str, int]:
        first, minutes, steps = period.steps()
        return {name: total for name, (total,) in self._search.traffic(series, first, minutes * steps, 1).items()}
