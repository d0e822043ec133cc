"""The reports of the last month that are still in force. They are read from the ledger, so an undo takes them away."""

import time
from functools import lru_cache
from typing import NamedTuple

from bayesd.engine.engine import Engine
from bayesd.engine.history import Selection
from bayesd.store.outcomes import REPORT_ROUTES
from bayesd.store.records import Lesson, stamp_ns
from bayesd.verdict import Label

_KEPT_SECONDS = 32 * 86400
_CLOCK_SKEW_SECONDS = 600
_SENDERS_KEPT = 1024
_CHEAP_SECONDS = 0.2
_REST = 20  # times as long as it took


class Report(NamedTuple):
    """A lesson that a user, or the operator, chose to give on one message."""

    stamp: bytes
    time: float
    user: str
    label: Label


class RecentReports:
    """While lessons are only added, it reads only the new ones. For one thread.

    After any other change it reads the month again. If that is costly, as after a huge import, it rests in between.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._epoch: tuple[int, int] | None = None
        self._resting_until = 0.0
        self._newest = b""
        self._reports: dict[tuple[bytes, str], Report] = {}
        self._last_by_user: float | None = None
        self.sender_of = lru_cache(_SENDERS_KEPT)(self._sender_of)

    def since(self, start: float) -> list[Report]:
        self._catch_up()
        end = time.time() + _CLOCK_SKEW_SECONDS
        return [report for report in self._reports.values() if start <= report.time < end]

    def last_by_user(self) -> float | None:
        """When a user last reported, however long ago."""
        self._catch_up()
        return self._last_by_user

    def _catch_up(self) -> None:
        epoch = self._engine.last_correction(), self._engine.last_rewrite()
        if epoch == self._epoch or time.monotonic() < self._resting_until:
            return self._read_new()
        started = time.thread_time()
        self._epoch, self._newest, self._reports, self._last_by_user = epoch, b"", {}, None
        self._read_new()
        if (cost := time.thread_time() - started) > _CHEAP_SECONDS:
            self._resting_until = time.monotonic() + _REST * cost
        return None

    def _read_new(self) -> None:
        now = time.time()
        known, start = self._newest, now - _KEPT_SECONDS
        candidates: list[Lesson] = []
        for lesson in self._engine.history(Selection()):
            is_recent = stamp_ns(lesson.stamp) >= start * 1e9
            if lesson.stamp <= known or (self._last_by_user and not is_recent):
                break
            self._newest = max(self._newest, lesson.stamp)
            is_report = lesson.route in REPORT_ROUTES
            if is_report and lesson.user and lesson.time < now + _CLOCK_SKEW_SECONDS:
                self._last_by_user = max(lesson.time, self._last_by_user or 0)
            if is_recent and is_report and lesson.label:
                candidates.append(lesson)
            elif (key := (lesson.identity, lesson.user)) in self._reports:
                del self._reports[key]
        for lesson in candidates:
            if lesson.label and self._engine.is_in_force(lesson):
                self._reports[lesson.identity, lesson.user] = Report(
                    lesson.stamp, lesson.time, lesson.user, lesson.label
                )
        if candidates:
            self._reports = {key: report for key, report in self._reports.items() if report.time >= start}

    def _sender_of(self, stamp: bytes) -> str:
        extract = self._engine.extract_of(stamp)
        return extract.address if extract else ""
