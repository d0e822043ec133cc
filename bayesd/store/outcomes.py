"""Whether delivery, scoring and users' reports worked when they were last tried, and which lessons named a mistake.

They are kept beside the receipts, so they outlive a restart and every process sees them.
"""

import time
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Literal, NamedTuple

import msgspec

from bayesd.store.receipts import Receipts
from bayesd.store.records import Route

Task = Literal["delivery", "scoring", "feedback"]
Mistake = Literal["false_positive", "miss"]

REPORT_ROUTES: frozenset[Route] = frozenset({"mail", "imap", "api", "dashboard", "spamd"})
"""Those on which somebody chooses to report a message. The others import mail, or infer a label."""

_MOST_QUOTED = 300
_STREAK = "SELECT streak FROM streaks WHERE task = ?"
ENOUGH_CASES = 5
"""So many failures in a row are no coincidence, even if each could be the fault of one message or mailbox."""


def quoted(words: str) -> str:
    """Another program's words, as one short line that is safe to print, between backticks."""
    line = " ".join(words.split())[:_MOST_QUOTED].replace("`", "'")
    return f"`{''.join(each if each.isprintable() else '?' for each in line)}`"


class Failure(NamedTuple):
    task: Task
    time_ns: int
    words: str
    case: str | None
    """Set if it may concern one message or mailbox alone. Attempts at the same thing share a value."""


class Streak(msgspec.Struct):
    """The failures since the last success. Workers report these in no particular order."""

    succeeded_ns: int = 0
    began_ns: int = 0
    failed_ns: int = 0
    words: str = ""
    is_general: bool = False
    cases: list[str] = []

    @property
    def is_failing(self) -> bool:
        return self.is_general or len(self.cases) >= ENOUGH_CASES

    def after_success(self, time_ns: int) -> "Streak":
        succeeded = max(time_ns, self.succeeded_ns)
        return Streak(succeeded) if time_ns > self.failed_ns else msgspec.structs.replace(self, succeeded_ns=succeeded)

    def after_failure(self, failure: Failure) -> "Streak":
        if failure.time_ns < self.succeeded_ns:
            return self
        is_general = failure.case is None
        return Streak(
            self.succeeded_ns,
            self.began_ns or failure.time_ns,
            max(failure.time_ns, self.failed_ns),
            failure.words if is_general or not self.is_general else self.words,
            is_general or self.is_general,
            [*dict.fromkeys(filter(None, [*self.cases, failure.case]))][:ENOUGH_CASES],
        )

    def not_after(self, now_ns: int) -> "Streak":
        """Times from a clock that has since been put back would outrank every outcome until it caught up."""
        times = {name: min(getattr(self, name), now_ns) for name in ("succeeded_ns", "began_ns", "failed_ns")}
        return msgspec.structs.replace(self, **times)


class Outcomes:
    def __init__(self, receipts: Receipts) -> None:
        self._receipts = receipts

    def add(
        self, successes: Mapping[Task, int], failures: Sequence[Failure], mistakes: Mapping[bytes, Mistake]
    ) -> None:
        """`successes` has the time of each task's last. `mistakes` are by the stamp of the lesson that named them."""
        if not (successes or failures or mistakes):
            return
        earliest = min([*successes.values(), *(failure.time_ns for failure in failures)], default=0)
        with self._receipts.connection() as db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("INSERT OR REPLACE INTO mistakes VALUES (?, ?)", mistakes.items())
            for task in {*successes, *(failure.task for failure in failures)}:
                streak = _read(db.execute(_STREAK, [task]).fetchone())
                if max(streak.succeeded_ns, streak.failed_ns) > time.time_ns():
                    streak = streak.not_after(earliest - 1)
                streak = streak.after_success(successes.get(task, 0))
                streak = reduce(Streak.after_failure, (each for each in failures if each.task == task), streak)
                db.execute("INSERT OR REPLACE INTO streaks VALUES (?, ?)", (task, msgspec.json.encode(streak).decode()))

    def streak(self, task: Task) -> Streak:
        with self._receipts.connection() as db:
            return _read(db.execute(_STREAK, [task]).fetchone())

    def mistakes(self, since: float) -> dict[bytes, Mistake]:
        with self._receipts.connection() as db:
            query = "SELECT stamp, kind FROM mistakes WHERE stamp >= ?"
            return dict(db.execute(query, [int(since * 1e9).to_bytes(8)]))


def _read(row: tuple[str] | None) -> Streak:
    return msgspec.json.decode(row[0], type=Streak) if row else Streak()
