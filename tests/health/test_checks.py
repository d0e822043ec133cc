"""The judgement itself. tests/health/test_outcomes.py feeds it from a real daemon."""

from collections import Counter
from itertools import permutations

import msgspec
import pytest

from bayesd.config import Store
from bayesd.health.checks import check_health
from bayesd.health.facts import DAY, Facts, Mistakes
from bayesd.store.outcomes import Failure, Outcomes, Streak, quoted
from bayesd.store.receipts import Receipts
from tests.support.mail import open_engine

NOW = 1000 * DAY
CLUSTER = {"connected": True, "lag_seconds": 0.2, "outbox": 0, "members": [], "error": None}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    state = open_engine(tmp_path_factory.mktemp("health")).status()
    return msgspec.structs.replace(state, missing=None, free_bytes=2**40)


def failed(seconds_ago):
    return Streak().after_failure(Failure("delivery", (NOW - seconds_ago) * 10**9, "words", None))


def reported(false_positive=0, miss=0):
    return {"false_positive": Mistakes(Counter(a=false_positive)), "miss": Mistakes(Counter(b=miss))}


@pytest.mark.parametrize(
    ("state", "facts", "problems"),
    [
        ({}, {}, []),
        ({"cluster": CLUSTER}, {"day": Counter(unscored=1)}, []),
        ({}, {"streaks": {"delivery": failed(1)}}, ["undelivered"]),
        ({}, {"streaks": {"delivery": failed(3 * DAY)}, "last_mail": NOW - 3 * DAY}, ["undelivered"]),
        ({}, {"streaks": {"delivery": failed(3 * DAY)}}, []),  # the site has moved on to the milter
        ({}, {"streaks": {"delivery": failed(1), "scoring": failed(900)}}, ["undelivered", "unscored"]),
        ({}, {"last_mail": NOW - 7200}, ["mail_quiet"]),
        ({"missing": "ham"}, {}, ["untrained"]),
        ({}, {"day": Counter(spam=5), "mistakes": reported(2, 2)}, []),
        ({}, {"day": Counter(spam=1000), "mistakes": reported(10, 300)}, []),
        ({}, {"day": Counter(spam=1000), "mistakes": reported(11, 400)}, ["false_positives", "misses"]),
        ({}, {"day": Counter(ham=100, unsure=30)}, []),
        ({}, {"day": Counter(ham=100, unsure=40)}, ["much_unsure"]),
        ({}, {"last_report": NOW - 8 * DAY}, ["feedback_quiet"]),
        ({"free_bytes": 2**29}, {"is_store_failing": True}, ["store_failing", "disk_full"]),
        ({"cluster": CLUSTER | {"connected": False}}, {}, ["cut_off"]),
        ({"cluster": CLUSTER | {"lag_seconds": 90}}, {}, ["behind"]),
    ],
)
def test_only_real_trouble_is_shown(trained, state, facts, problems):
    well = {"last_mail": NOW - 10, "last_report": NOW - 600, "reports": 4}
    checks = check_health(Facts(msgspec.structs.replace(trained, **state), NOW, **well | facts))
    assert [check.problem for check in checks if check.state != "good"] == problems


@pytest.mark.parametrize("last", ["success", "failure"])
def test_the_latest_outcome_holds_whichever_worker_writes_first(tmp_path, last):
    for number, order in enumerate(permutations([(1, "failure"), (2, "success"), (3, "failure"), (4, last)])):
        (folder := tmp_path / str(number)).mkdir()
        outcomes = Outcomes(Receipts(folder, Store()))
        for time_ns, kind in order:
            failures = [Failure("delivery", time_ns, "words", None)] if kind == "failure" else []
            outcomes.add({} if failures else {"delivery": time_ns}, failures, {})
        assert outcomes.streak("delivery").is_failing == (last == "failure")


def test_a_success_under_a_clock_that_was_ahead_hides_no_later_failure(tmp_path):
    outcomes = Outcomes(Receipts(tmp_path, Store()))
    outcomes.add({"delivery": 2**62}, [], {})
    outcomes.add({}, [Failure("delivery", 1000, "words", None)], {})
    assert outcomes.streak("delivery").is_failing


def test_an_erased_user_is_taken_out_of_the_next_hops_words(tmp_path):
    outcomes = Outcomes(receipts := Receipts(tmp_path, Store()))
    outcomes.add({}, [Failure("delivery", 1, "451 <ann@example.com> Internal error", None)], {})
    receipts.erase("ann@example.com")
    assert outcomes.streak("delivery").words == "451 <…> Internal error"


def test_quoted_words_are_one_harmless_line():
    assert quoted("451-a `b`\r\n451 \x1b[2J") == "`451-a 'b' 451 ?[2J`"
