"""Accuracy on the public corpora must not fall. Replays are deterministic, so the limits can be tight."""

from functools import cache
from typing import NamedTuple

import pytest

from bayesd.config import Config
from bayesd.evaluation.corpus import from_index
from bayesd.evaluation.measures import Results
from bayesd.evaluation.replay import SITE, Plan, replay
from tests.support.corpora import corpus_dir


class Ceilings(NamedTuple):
    full: float
    mistakes: float
    noisy: float
    """These three are 1-ROCA% under each kind of feedback."""
    ham_junked: int
    spam_missed: int
    reports_ham_junked_percent: float
    reports_spam_missed_percent: float


CEILINGS = {
    "spamassassin": Ceilings(0.028, 0.030, 0.046, 2, 160, 0.2, 10),
    "trec07": Ceilings(0.0023, 0.021, 0.011, 2, 110, 0.2, 3),
    "chinese": Ceilings(0.0013, 0.0028, 0.010, 1, 100, 0.2, 5),
}
SITE_CEILINGS = {
    "mixed": (0.055, 1, 190),
    "nvdimm": (0.001, 1, 45),
    "spamassassin": (0.07, 6, 170),
    "trec07": (0.0105, 2, 320),
}
"""1-ROCA%, ham junked and spam missed."""

pytestmark = pytest.mark.timeout(900)
each_corpus = pytest.mark.parametrize("name", CEILINGS)


@cache
def replayed(name, plan):
    config = Config()
    return Results.of(replay(from_index(corpus_dir(name), config.limits.message_size), plan, config))


def mistakes(results):
    """For each ham whether it was junked, and for each spam whether it was not."""
    junked = results.verdicts == "spam"
    return junked[~results.is_spam], ~junked[results.is_spam]


@pytest.mark.parametrize("name", SITE_CEILINGS)
def test_as_a_site_is_taught(name):
    results, (roc_error, most_junked, most_missed) = replayed(name, SITE), SITE_CEILINGS[name]
    junked, missed = mistakes(results)
    assert results.roc_error() <= roc_error
    assert junked.sum() <= most_junked
    assert missed.sum() <= most_missed
    assert (results.part(2000).verdicts == "unsure").mean() < 0.05


@each_corpus
@pytest.mark.parametrize("regime", ["full", "mistakes", "noisy"])
def test_ranking(name, regime):
    assert replayed(name, Plan(regime)).roc_error() <= getattr(CEILINGS[name], regime)


@each_corpus
def test_verdicts(name):
    results = replayed(name, Plan())
    junked, missed = mistakes(results)
    assert junked.sum() <= CEILINGS[name].ham_junked
    assert missed.sum() <= CEILINGS[name].spam_missed
    assert (results.part(1000).verdicts == "unsure").mean() < 0.05


@each_corpus
def test_reports_alone_keep_a_started_site_accurate(name):
    junked, missed = mistakes(replayed(name, Plan("reports", start=100)))
    assert 100 * junked.mean() <= CEILINGS[name].reports_ham_junked_percent
    assert 100 * missed.mean() <= CEILINGS[name].reports_spam_missed_percent


@each_corpus
def test_twenty_users_teach_almost_as_well_as_the_operator(name):
    assert replayed(name, Plan(users=20)).roc_error() <= 1.5 * replayed(name, Plan()).roc_error()
