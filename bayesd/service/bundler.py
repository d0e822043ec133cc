"""Scores the messages that arrive at about the same time as one bundle, so that they share numpy's calls.

A message waits for others only for a few turns of the event loop, never for the clock.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from bayesd.chunks import BUNDLE_SIZE
from bayesd.engine.engine import Engine
from bayesd.mail.extract import Extract
from bayesd.service.capacity import Capacity
from bayesd.verdict import Score

_MOST_TURNS = 6


class _Waiting(NamedTuple):
    extract: Extract
    users: Sequence[str]
    scores: asyncio.Future[list[Score]]


class Bundler:
    def __init__(self, engine: Engine, capacity: Capacity) -> None:
        self._engine, self._capacity = engine, capacity
        self._waiting: list[_Waiting] = []

    async def scores(self, extract: Extract, users: Sequence[str]) -> list[Score]:
        """A score for each user. A fault in scoring one message is raised for that message alone."""
        if self._capacity.connections <= 1:
            return self._engine.score_all([extract], [users])[0]
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, loop, _MOST_TURNS)
        self._waiting.append(_Waiting(extract, users, loop.create_future()))
        return await self._waiting[-1].scores

    def _gather(self, loop: asyncio.AbstractEventLoop, turns_left: int) -> None:
        if turns_left and len(self._waiting) < min(BUNDLE_SIZE, self._capacity.connections):
            loop.call_soon(self._gather, loop, turns_left - 1)
            return
        while self._waiting:
            bundle = [each for each in self._waiting[:BUNDLE_SIZE] if not each.scores.cancelled()]
            del self._waiting[:BUNDLE_SIZE]
            if bundle:
                self._score(bundle)

    def _score(self, bundle: list[_Waiting]) -> None:
        try:
            results = self._engine.score_all([each.extract for each in bundle], [each.users for each in bundle])
        except Exception as error:
            if len(bundle) == 1:
                bundle.pop().scores.set_exception(error)  # taken out, or the traceback would make a cycle
            while bundle:
                self._score([bundle.pop(0)])
        else:
            for each, scores in zip(bundle, results, strict=True):
                each.scores.set_result(scores)
