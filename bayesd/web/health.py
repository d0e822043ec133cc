"""The five-second answer: does mail flow, is the filter right, and does feedback arrive?

Where config/prometheus/alerts.yml has a rule for the same trouble, the two use the same limit.
"""

from collections.abc import Mapping
from typing import Literal, get_args

import msgspec

from bayesd.engine.status import Status
from bayesd.verdict import Verdict

PRESENT_SECONDS = 300  # a fault as recent as this counts as going on
_QUIET_MAIL_SECONDS = 3600
_QUIET_FEEDBACK_SECONDS = 7 * 86400
_FEWEST_ERRORS = 3
_FALSE_POSITIVE_SHARE = 0.01
_MISS_SHARE = 0.25
_FEWEST_UNSURE = 20
_UNSURE_SHARE = 0.25
_LEAST_FREE_BYTES = 2**30
_MOST_LAG_SECONDS = 60


class Check(msgspec.Struct):
    topic: Literal["mail", "filter", "feedback", "store", "cluster"]
    state: Literal["good", "waiting", "warning", "fault"]
    headline: str
    detail: str


class Facts(msgspec.Struct):
    status: Status
    day: Mapping[str, int]
    """The sums of the traffic series over the last day."""
    ages: Mapping[str, float | None]
    """Seconds since the last `mail`, `unscored`, `lesson`, `next_hop` fault and `store` fault. None for never."""

    @property
    def scanned(self) -> int:
        return sum(self.day[verdict] for verdict in get_args(Verdict))

    def is_present(self, event: str) -> bool:
        age = self.ages[event]
        return age is not None and age < PRESENT_SECONDS


def check_health(facts: Facts) -> list[Check]:
    """The three questions, and then the store and the cluster if they need attention."""
    checks = (_mail(facts), _filter(facts), _feedback(facts), _store(facts), _cluster(facts.status))
    return [check for check in checks if check]


def _mail(facts: Facts) -> Check:
    if facts.is_present("next_hop"):
        detail = f"Last fault {_ago(facts.ages['next_hop'])}. Senders were told to try again. Run `bayesd doctor`."
        return Check("mail", "fault", "The next hop is failing", detail)
    if facts.is_present("unscored"):
        detail = f"{_count(facts.day['unscored'], 'message')} in a day. The daemon's log has the cause."
        return Check("mail", "fault", "Mail is going unscored", detail)
    age = facts.ages["mail"]
    if age is None:
        return Check(
            "mail", "waiting", "No mail yet", "Point your mail server at the filter, then run `bayesd doctor`."
        )
    if age > _QUIET_MAIL_SECONDS:
        return Check("mail", "warning", "Mail has gone quiet", f"The last message came {_ago(age)}.")
    return Check(
        "mail", "good", "Mail is flowing", f"{_count(facts.scanned, 'message')} in a day, the last {_ago(age)}."
    )


def _filter(facts: Facts) -> Check:
    if missing := facts.status.missing:
        return Check(
            "filter", "waiting", "The filter needs lessons", f"It has seen too little {missing} to judge mail."
        )
    false_positives, misses, caught = facts.day["false_positive"], facts.day["miss"], facts.day["spam"]
    detail = f"{_count(false_positives, 'false positive')} and {_count(misses, 'miss', 'misses')} in a day."
    if false_positives >= _FEWEST_ERRORS and false_positives > _FALSE_POSITIVE_SHARE * caught:
        return Check("filter", "warning", "Wanted mail is being junked", detail)
    if misses >= _FEWEST_ERRORS and misses > _MISS_SHARE * (caught + misses):
        return Check("filter", "warning", "Spam is getting through", detail)
    if (unsure := facts.day["unsure"]) >= _FEWEST_UNSURE and unsure > _UNSURE_SHARE * facts.scanned:
        detail = f"{unsure / facts.scanned:.0%} of a day's mail. Label some of it under Review."
        return Check("filter", "waiting", "Much mail is unsure", detail)
    return Check(
        "filter", "good", "Few errors are reported" if false_positives or misses else "No errors reported", detail
    )


def _feedback(facts: Facts) -> Check:
    age = facts.ages["lesson"]
    if age is None:
        return Check("feedback", "waiting", "No feedback yet", "Mail that users move into or out of Junk can teach it.")
    if age > _QUIET_FEEDBACK_SECONDS:
        detail = f"The last lesson was {_ago(age)}. Run `bayesd doctor`."
        return Check("feedback", "warning", "Feedback has gone quiet", detail)
    reports = facts.day["lesson:spam"] + facts.day["lesson:ham"]
    detail = f"{_count(reports, 'report')} in a day; last lesson {_ago(age)}."
    return Check(
        "feedback", "good" if reports else "waiting", "Feedback is arriving" if reports else "No reports today", detail
    )


def _store(facts: Facts) -> Check | None:
    free = f"{facts.status.free_bytes // 2**20:,} MB are free on its disk."
    if facts.is_present("store"):
        return Check("store", "fault", "The store cannot be written", f"Feedback is being deferred. {free}")
    if facts.status.free_bytes < _LEAST_FREE_BYTES:
        return Check("store", "warning", "The store's disk is nearly full", free)
    return None


def _cluster(status: Status) -> Check | None:
    cluster = status.cluster
    if not cluster:
        return None
    waiting = f"{_count(cluster['outbox'], 'record')} to publish."
    if not cluster["connected"] or cluster["error"]:
        return Check("cluster", "fault", "This node is cut off", f"{cluster['error'] or 'No connection'}. {waiting}")
    if cluster["lag_seconds"] > _MOST_LAG_SECONDS:
        return Check("cluster", "warning", "This node is behind", f"By {cluster['lag_seconds']:.0f} s. {waiting}")
    return None


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _ago(seconds: float | None) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds and seconds >= length:
            return f"{_count(int(seconds // length), unit)} ago"
    return "just now"
