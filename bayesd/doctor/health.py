"""What has really been happening to mail and reports, as the dashboard and the alerts judge it."""

from collections.abc import Iterator

from bayesd.doctor.findings import Finding, fault, warning
from bayesd.engine.engine import Engine
from bayesd.health.checks import Problem, check_health
from bayesd.health.facts import FactFinder

_BAD_LESSONS = "if those reports are wrong, remove them under Lessons on the dashboard, or with `bayesd undo --user`"
_FIXES: dict[Problem | None, str] = {
    "undelivered": "mend the next hop, or proxy.relay; this clears with the next message that is delivered",
    "unscored": "see the daemon's log; this clears with the next message that is scored",
    "login_sends_spam": "lock the account, and remove what it taught with `bayesd undo --user LOGIN --since 1d`",
    "false_positives": _BAD_LESSONS,
    "misses": _BAD_LESSONS,
    "reports_refused": "see the daemon's log for who sent them, and how",
    "feedback_quiet": "move a message to Junk, and see whether `bayesd history` lists it",
    "store_failing": "check the disk, and the permissions of the data folder",
    "cut_off": "check Redis and cluster.url",
    "behind": "check Redis, and this host's load",
}
"""The doctor's other checks speak of the problems that are not here."""


def check_outcomes(engine: Engine) -> Iterator[Finding]:
    if not engine.receipts.path.exists():  # nothing has happened yet, and to look would make the file
        return
    for check in check_health(FactFinder(engine).facts(engine.status())):
        if fix := _FIXES.get(check.problem):
            report = fault if check.state == "fault" else warning
            yield report(f"{check.headline.lower()}: {check.detail}", fix)
