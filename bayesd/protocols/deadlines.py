"""Time limits without a timer for each connection.

A connection keeps a deadline, which costs one addition to move, and a sweep looks for those that have passed.
"""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Protocol, TypeVar

_SWEEP_SECONDS = 0.1


class Expiring(Protocol):
    deadline: float

    def expire(self) -> None: ...


T = TypeVar("T", bound=Expiring)


class Watched(set[T]):
    """Its members are expired when their time is up. While it is empty, it never wakes the process."""

    def __init__(self, after_sweep: Callable[[], None] = lambda: None) -> None:
        self._after_sweep = after_sweep
        self._is_due = False

    def add(self, member: T) -> None:
        super().add(member)
        if not self._is_due:
            self._sweep_later()

    def _sweep_later(self) -> None:
        self._is_due = True
        asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        self._is_due, now = False, monotonic()
        if self:
            self._sweep_later()
            for member in [each for each in self if each.deadline < now]:
                member.expire()
            self._after_sweep()
