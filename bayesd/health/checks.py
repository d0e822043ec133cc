"""The five-second answer: does mail flow, is the filter right, and does feedback arrive?

Each check that finds trouble names a `Problem`. The metrics have a series for each, on which the alerts rest.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

import msgspec

from bayesd.engine.status import Status
from bayesd.health.facts import DAY, Facts, Mistakes
from bayesd.store.outcomes import quoted

Problem = Literal[
    "undelivered",
    "unscored",
    "mail_quiet",
    "login_sends_spam",
    "untrained",
    "false_positives",
    "misses",
    "much_unsure",
    "reports_refused",
    "feedback_quiet",
    "store_failing",
    "disk_full",
    "cut_off",
    "behind",
]

_QUIET_MAIL_SECONDS = 3600
_QUIET_FEEDBACK_SECONDS = 7 * DAY
_FEWEST_SENT_SPAM = 5
_FEWEST_ERRORS = 3
_FALSE_POSITIVE_SHARE = 0.01
_MISS_SHARE = 0.25
_FEWEST_UNSURE = 20
_UNSURE_SHARE = 0.25
_LEAST_FREE_BYTES = 2**30
_MOST_LAG_SECONDS = 60
_MOST_SOURCES = 3
_MOST_LOGINS = 10


class Source(msgspec.Struct):
    """An account or a sender, and how many of the reports behind a warning are theirs."""

    name: str
    count: int


class Check(msgspec.Struct):
    topic: Literal["mail", "filter", "feedback", "store", "cluster"]
    state: Literal["good", "waiting", "warning", "fault"]
    headline: str
    detail: str
    """Commands and other programs' words are between backticks."""
    problem: Problem | None = None
    accounts: list[Source] = []
    senders: list[Source] = []


def check_health(facts: Facts) -> list[Check]:
    """The three questions, and then the store and the cluster if they need attention. No problem hides another."""
    return [
        *([*_mail_problems(facts)] or [_mail(facts)]),
        *_login_problems(facts),
        *([*_filter_problems(facts)] or [_filter(facts)]),
        *([*_feedback_problems(facts)] or [_feedback(facts)]),
        *_store_problems(facts),
        *_cluster_problems(facts.status),
    ]


def _mail_problems(facts: Facts) -> Iterator[Check]:
    # Deferred mail comes back within a day. If other mail has come since and it has not, the proxy is out of use.
    if (streak := facts.failing("delivery")) and (facts.last_mail or 0) < streak.failed_ns / 1e9 + DAY:
        began, failed = (_ago(facts, time_ns / 1e9) for time_ns in (streak.began_ns, streak.failed_ns))
        detail = f"{streak.words}. It began {began}, and the last attempt was {failed}. Nothing was delivered since."
        yield Check("mail", "fault", "The next hop is failing", detail, "undelivered")
    if streak := facts.failing("scoring"):
        detail = f"{streak.words}. {_count(facts.day['unscored'], 'message')} in a day. The daemon's log has more."
        yield Check("mail", "fault", "Mail is going unscored", detail, "unscored")


def _login_problems(facts: Facts) -> Iterator[Check]:
    worst = facts.sent_spam.most_common(_MOST_LOGINS)
    if logins := [Source(login, count) for login, count in worst if count >= _FEWEST_SENT_SPAM]:
        counts = ", ".join(f"{login.count:,} by {quoted(login.name)}" for login in logins)
        detail = f"Spam sent in a day: {counts}. The password may be stolen."
        yield Check("mail", "fault", "A login is sending spam", detail, "login_sends_spam", logins)


def _mail(facts: Facts) -> Check:
    if facts.last_mail is None:
        return Check("mail", "waiting", "No mail yet", "No message has reached the filter.")
    last = _ago(facts, facts.last_mail)
    if facts.now - facts.last_mail > _QUIET_MAIL_SECONDS:
        return Check("mail", "warning", "Mail has gone quiet", f"The last message came {last}.", "mail_quiet")
    unscored = f" {facts.day['unscored']:,} could not be scored." if facts.day["unscored"] else ""
    detail = f"{_count(facts.scanned, 'message')} in a day, the last {last}.{unscored}"
    return Check("mail", "good", "Mail is flowing", detail)


def _filter_problems(facts: Facts) -> Iterator[Check]:
    if missing := facts.status.missing:
        detail = f"It has seen too little {missing} to judge mail."
        yield Check("filter", "waiting", "The filter needs lessons", detail, "untrained")
        return
    (junked, missed), caught = _mistakes(facts), facts.day["spam"]
    if junked.count >= _FEWEST_ERRORS and junked.count > _FALSE_POSITIVE_SHARE * caught:
        yield _reported("Wanted mail is being junked", "false_positives", "false positives", junked)
    if missed.count >= _FEWEST_ERRORS and missed.count > _MISS_SHARE * (caught + missed.count):
        yield _reported("Spam is getting through", "misses", "misses", missed)
    if (unsure := facts.day["unsure"]) >= _FEWEST_UNSURE and unsure > _UNSURE_SHARE * facts.scanned:
        detail = f"{unsure / facts.scanned:.0%} of a day's mail. Label some of it under Review."
        yield Check("filter", "waiting", "Much mail is unsure", detail, "much_unsure")


def _reported(headline: str, problem: Problem, kind: str, mistakes: Mistakes) -> Check:
    accounts, senders = _sources(mistakes.accounts), _sources(mistakes.senders)
    detail = f"{mistakes.count:,} {kind} were reported in a day"
    if accounts and accounts[0].count > mistakes.count / 2:
        detail += f", {accounts[0].count:,} of them by {quoted(accounts[0].name)}"
    return Check("filter", "warning", headline, f"{detail}.", problem, accounts, senders)


def _filter(facts: Facts) -> Check:
    junked, missed = _mistakes(facts)
    detail = f"{_count(junked.count, 'false positive')} and {_count(missed.count, 'miss', 'misses')} in a day."
    headline = "Few errors are reported" if junked.count or missed.count else "No errors reported"
    return Check("filter", "good", headline, detail)


def _feedback_problems(facts: Facts) -> Iterator[Check]:
    if streak := facts.failing("feedback"):
        detail = f"The last one, {_ago(facts, streak.failed_ns / 1e9)}, was refused with {streak.words}."
        yield Check("feedback", "warning", "Reports are being refused", detail, "reports_refused")
    if facts.last_report and facts.now - facts.last_report > _QUIET_FEEDBACK_SECONDS:
        detail = f"A user last reported {_ago(facts, facts.last_report)}. `bayesd doctor` tests the routes."
        yield Check("feedback", "warning", "Feedback has gone quiet", detail, "feedback_quiet")


def _feedback(facts: Facts) -> Check:
    if facts.last_report is None:
        return Check("feedback", "waiting", "No feedback yet", "Mail that users move into or out of Junk can teach it.")
    detail = f"{_count(facts.reports, 'report')} from users in a day; the last was {_ago(facts, facts.last_report)}."
    if facts.reports:
        return Check("feedback", "good", "Feedback is arriving", detail)
    return Check("feedback", "waiting", "No reports today", detail)


def _store_problems(facts: Facts) -> Iterator[Check]:
    free = f"{facts.status.free_bytes // 2**20:,} MB are free on its disk."
    if facts.is_store_failing:
        detail = f"The last write failed, so feedback may be deferred. {free}"
        yield Check("store", "fault", "The store cannot be written", detail, "store_failing")
    if facts.status.free_bytes < _LEAST_FREE_BYTES:
        yield Check("store", "warning", "The store's disk is nearly full", free, "disk_full")


def _cluster_problems(status: Status) -> Iterator[Check]:
    if not (cluster := status.cluster):
        return
    waiting = f"{_count(cluster['outbox'], 'record')} to publish."
    if not cluster["connected"] or cluster["error"]:
        detail = f"{cluster['error'] or 'No connection'}. {waiting}"
        yield Check("cluster", "fault", "This node is cut off", detail, "cut_off")
    elif cluster["lag_seconds"] > _MOST_LAG_SECONDS:
        detail = f"By {cluster['lag_seconds']:.0f} s. {waiting}"
        yield Check("cluster", "warning", "This node is behind", detail, "behind")


def _mistakes(facts: Facts) -> tuple[Mistakes, Mistakes]:
    return facts.mistakes.get("false_positive", Mistakes()), facts.mistakes.get("miss", Mistakes())


def _sources(counts: Counter[str]) -> list[Source]:
    """The few that stand out. The operator is no suspect."""
    return [Source(name, count) for name, count in counts.most_common() if name and count > 1][:_MOST_SOURCES]


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _ago(facts: Facts, then: float) -> str:
    for unit, length in (("day", DAY), ("hour", 3600), ("minute", 60)):
        if facts.now - then >= length:
            return f"{_count(int((facts.now - then) // length), unit)} ago"
    return "just now"
