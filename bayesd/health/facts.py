"""What health is judged by. It is all read from the store, so a command sees what the daemon sees."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import get_args

import msgspec

from bayesd.engine.engine import Engine
from bayesd.engine.status import Status
from bayesd.errors import TemporaryError
from bayesd.health.reports import RecentReports, Report
from bayesd.store.outcomes import Mistake, Outcomes, Streak, Task
from bayesd.store.receipt import MIXED
from bayesd.store.search import Search
from bayesd.verdict import Verdict

DAY = 86400
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
_BAR = 1800
_SENDERS_READ = 300


class Mistakes(msgspec.Struct):
    """A day's reports of one kind of mistake."""

    accounts: Counter[str] = msgspec.field(default_factory=Counter)
    """Who reported them. The operator is among them."""
    senders: Counter[str] = msgspec.field(default_factory=Counter)
    """The From addresses of the latest of them."""

    @property
    def count(self) -> int:
        return self.accounts.total()


class Facts(msgspec.Struct):
    status: Status
    now: float
    day: Counter[str] = msgspec.field(default_factory=Counter)
    """The last 24 hours' messages, by verdict."""
    last_mail: float | None = None
    reports: int = 0
    """By users, in the last 24 hours."""
    last_report: float | None = None
    mistakes: Mapping[Mistake, Mistakes] = {}
    streaks: Mapping[Task, Streak] = {}
    sent_spam: Counter[str] = msgspec.field(default_factory=Counter)
    """How many messages each login has sent in the last 24 hours that were judged spam."""
    is_store_failing: bool = False

    @property
    def scanned(self) -> int:
        return sum(self.day[verdict] for verdict in VERDICTS) - self.day[MIXED]

    def failing(self, task: Task) -> Streak | None:
        streak = self.streaks.get(task)
        return streak if streak and streak.is_failing else None


class FactFinder:
    """Its methods read the disk, and are for one thread."""

    def __init__(self, engine: Engine) -> None:
        self._search, self._outcomes = Search(engine.receipts), Outcomes(engine.receipts)
        self._receipts = engine.receipts
        self._reports = RecentReports(engine)

    def facts(self, status: Status, *, is_store_failing: bool = False) -> Facts:
        now = time.time()
        start = (now // _BAR + 1) * _BAR - DAY  # as the chart of a day begins, so that their totals agree
        reports = sum(bool(report.user) for report in self._reports.since(start))
        facts = Facts(
            status, now, reports=reports, last_report=self._reports.last_by_user(), is_store_failing=is_store_failing
        )
        try:
            sums = self._search.traffic((*VERDICTS, MIXED), int(start // 60), DAY // 60, 1)
            facts.day = Counter({name: total for name, (total,) in sums.items()})
            minute = self._search.last_minute(VERDICTS)
            facts.last_mail = minute and minute * 60 + 59
            facts.streaks = {task: self._outcomes.streak(task) for task in get_args(Task)}
            facts.sent_spam = self._receipts.sent_spam(now - DAY)
            judged = self.judged_reports(start)
            facts.mistakes = {
                kind: self._tally([report for report, mistake in judged if mistake == kind])
                for kind in get_args(Mistake)
            }
        except TemporaryError:  # health is needed most when the store is in trouble
            facts.is_store_failing = True
        return facts

    def judged_reports(self, since: float) -> list[tuple[Report, Mistake | None]]:
        """The reports in force, each with the mistake that it named, if it contradicted a verdict."""
        mistakes = self._outcomes.mistakes(since)
        return [(report, mistakes.get(report.stamp)) for report in self._reports.since(since)]

    def _tally(self, reports: list[Report]) -> Mistakes:
        senders = (self._reports.sender_of(report.stamp) for report in sorted(reports)[-_SENDERS_READ:])
        return Mistakes(Counter(report.user for report in reports), Counter(filter(None, senders)))
