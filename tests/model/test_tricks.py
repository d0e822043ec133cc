"""Run with -s to see the figures."""

from functools import cache

import pytest

from bayesd.mail.extract import extract
from tests.support.corpora import NAMES, corpus
from tests.support.learning import corpus_lessons, features_of, junked, only, taught
from tests.support.tricks import TRICKS

LEARNED, TRIED = 3000, 300
INNOCENT_CHARACTERS = 3000


@cache
def site(name):
    """A model, spam that it has not seen, and a stretch of the site's own ham for each."""
    later = corpus(name)[LEARNED:]
    texts = [extract(raw).text.decode() for raw in only("ham", later)[: TRIED + 8]]
    innocent = [" ".join(texts[start : start + 8])[:INNOCENT_CHARACTERS] for start in range(TRIED)]
    return taught(corpus_lessons(name)[:LEARNED]), only("spam", later)[:TRIED], innocent


@pytest.mark.parametrize("trick", TRICKS)
@pytest.mark.parametrize("name", NAMES)
def test_a_trick_costs_little_of_the_catch_rate(name, trick):
    model, spams, innocent = site(name)
    rewritten = list(map(trick, spams, innocent))
    assert sum(new != old for new, old in zip(rewritten, spams, strict=True)) > 0.95 * TRIED
    before, after = (100 * junked(model, map(features_of, messages)) / TRIED for messages in (spams, rewritten))
    print(f"{name} {trick.__name__}: {before:.1f}% caught, then {after:.1f}%")
    assert before > 90
    assert before - after < 5
