"""Backscatter returns spam, and a real bounce the site's own mail, under the same notice. Run with -s for figures."""

import random
import re

import pytest

from bayesd.mail.mime import read_message
from tests.support.corpora import corpus
from tests.support.learning import corpus_lessons, features_of, junked, only, taught
from tests.support.mail import BOUNCE_FORMS, bounce, message

LEARNED, REPORTED, TRIED = 3000, 300, 100


def bounces(label, name, form, count):
    """Each returns a real message, and comes by the route of another."""
    mail = only(label, corpus(name)[LEARNED:])
    chance = random.Random(0)
    for returned in chance.sample(mail, count):
        route = re.findall(rb"(?m)^Received:.*\n(?:[ \t].*\n)*", read_message(chance.choice(mail)).headers + b"\n")
        yield features_of(bounce(returned, route=b"".join(route), form=form))


@pytest.mark.parametrize("form", BOUNCE_FORMS)
@pytest.mark.parametrize("name", ["spamassassin", "trec07"])
def test_reports_of_backscatter_spare_real_bounces(name, form):
    model, backscatter = taught(corpus_lessons(name)[:LEARNED]), list(bounces("spam", name, form, REPORTED + TRIED))
    for features in backscatter[:REPORTED]:
        model.learn(features, "spam", "sales@example.com")
    caught, lost = junked(model, backscatter[REPORTED:]), junked(model, bounces("ham", name, form, TRIED))
    print(f"{name}, {form}: {caught} of {TRIED} backscatter and {lost} of {TRIED} real bounces are junked")
    assert caught >= 80
    assert lost <= 8


def test_a_campaign_that_is_dressed_as_bounces_is_no_longer_ham_once_reported():
    model = taught(corpus_lessons("spamassassin")[:LEARNED])
    first, *others = (
        features_of(bounce(message("Quilts", f"Juggling xylophones wobble on zebra quilts, lot {number}.")))
        for number in range(6)
    )
    assert model.score(first).log_odds < 0
    for features in others:
        model.learn(features, "spam", "")
    assert model.score(first).log_odds > 0
