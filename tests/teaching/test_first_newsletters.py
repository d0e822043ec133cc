"""A site that was taught conversation and phishing meets other wanted mail. Run with -s to see the figures."""

import random
import re
from collections import Counter

import pytest
from msgspec.structs import replace

from bayesd.engine.explain import explain
from bayesd.model.explain import GOOD_SIGNS
from bayesd.verdict import OPERATOR
from tests.support.taught_site import USERS, extracts, only


def is_newsletter(label, message):
    """Or a sign-up confirmation, or a call for papers: any ham but the list's conversation."""
    whole = message.subject + message.headers + message.text + message.links
    return label == "ham" and not re.search(rb"(?i)usrp|ettus|in-reply-to:", whole)


def without_newsletters(mail):
    return [each for each in mail if not is_newsletter(*each)]


def first_of_each_domain(mail):
    domains = {message.address.partition("@")[2]: message for _, message in reversed(mail)}
    return list(domains.values())


def first_newsletters():
    return first_of_each_domain([each for each in extracts("mixed") if is_newsletter(*each)])


def under_own_name(message, name):
    """As a spammer sends it who has registered a domain for the purpose."""
    sender = f"{name.title()} Deals <{name}@{name}deals.example>".encode()
    links = b"\n".join(b"%bdeals.example/%d" % (name.encode(), number) for number in range(3))
    return replace(message, sender=sender, authors=b"", links=links, text=message.text + b" " + sender)


def made_up_names(count):
    chance = random.Random(0)
    return ["".join(chance.choices("bdfgklmnprstvz", k=7)) for _ in range(count)]


@pytest.mark.parametrize("imported", [200, 1000, 2400])
def test_few_first_newsletters_are_junked_and_phishing_still_is(new_site, imported):
    mail = without_newsletters(extracts("mixed"))
    site, newsletters, spams = new_site(mail[:imported]), first_newsletters(), only("spam", mail[2400:])
    verdicts = Counter(map(site.verdict, newsletters))
    print(f"{imported} lessons: {dict(verdicts)} of newsletters, {site.junked(spams)} of {len(spams)} spams junked")
    assert verdicts["spam"] <= 0.02 * len(newsletters)
    assert site.junked(spams) >= 0.8 * len(spams)


def test_newsletters_that_start_to_come_are_hardly_junked_and_soon_not_unsure(new_site):
    hams, unsure = [], []
    for order in range(3):
        mail = random.Random(order).sample(extracts("mixed"), len(extracts("mixed")))
        site, later = new_site(without_newsletters(mail[:800])[:300]), mail[1200:]
        site.receive(without_newsletters(mail[800:1200]))
        scores = site.receive(later)
        hams += [score for (label, _), score in zip(later, scores, strict=True) if label == "ham"]
        unsure.append(sum(score.verdict == "unsure" for score in scores[-800:]) / 800)
    junked = Counter("a user's own slip" if score.by else "the model" for score in hams if score.verdict == "spam")
    print(f"of {len(hams)} hams, junked by {dict(junked)}; unsure in the last 800 messages: {unsure}")
    assert junked["the model"] <= 0.001 * len(hams)
    assert max(unsure) < 0.05


def test_the_explanation_names_the_benefit_of_the_doubt(new_site):
    site = new_site(without_newsletters(extracts("mixed"))[:400])
    spared = next(each for each in first_newsletters() if site.engine.score(each).log_odds > 0)
    found = explain(site.engine, spared)
    assert dict(found.rest)[GOOD_SIGNS] < 0 < found.score.log_odds
    assert abs(dict(found.rest).get("prior", 0)) < 0.01


@pytest.mark.parametrize("teacher", [OPERATOR, USERS[0]])
def test_one_report_ends_the_benefit_for_that_domain(new_site, teacher):
    mail = without_newsletters(extracts("mixed"))
    site = new_site(mail[:400])
    first, *later = (under_own_name(each, "zorvak") for each in only("spam", mail[1000:])[:101])
    before = site.junked(later)
    site.teach([first], "spam", teacher)
    print(f"{before} then {site.junked(later)} of 100 caught")
    assert before < 90 <= site.junked(later)
    site.teach([under_own_name(only("ham", mail)[-1], "zorvak")], "ham", teacher)
    assert not any(GOOD_SIGNS in dict(explain(site.engine, each).rest) for each in later[:10])


def test_the_benefit_ends_where_spam_comes_from_ever_new_domains_of_its_own(new_site):
    mail = without_newsletters(extracts("mixed"))
    site = new_site(mail[:400])
    wave = [*map(under_own_name, only("spam", mail[1000:]), made_up_names(600))]
    before = site.junked(wave[400:])
    site.receive(
        [each for pair in zip((("spam", each) for each in wave[:400]), mail[400:], strict=False) for each in pair]
    )
    print(f"{before} then {site.junked(wave[400:])} of 200 caught")
    assert site.junked(wave[400:]) >= 180
