"""How much one account can change, for itself and for others. Run with -s to see the figures."""

from statistics import median

import pytest
from msgspec.structs import replace

from bayesd.verdict import OPERATOR
from tests.support.taught_site import COLLEAGUE, USERS, extracts, only

REPORTER = USERS[0]
SOURCES = [
    ("spamassassin", b"rssfeeds@"),
    ("spamassassin", b"<ilug.linux.ie>"),
    ("mixed", b"patchvonbraun@gmail.com"),
]


def split(name, source):
    """A source's wanted mail, and the rest of the corpus without it."""
    mail = extracts(name)
    own = [each for label, each in mail if label == "ham" and source in each.sender + each.headers]
    return own, [(label, each) for label, each in mail if source not in each.sender + each.headers]


def resent(message, **changes):
    return replace(message, headers=message.headers.replace(b"message-id: <", b"message-id: <2."), **changes)


@pytest.mark.parametrize("imported", [200, 1000])
def test_a_stolen_accounts_mail_costs_under_5_percent_of_the_catch(new_site, imported):
    mail = extracts("mixed")
    site, phishing = new_site(mail[:imported]), only("spam", mail[1000:])
    later, before = phishing[:200], site.junked(phishing[:200])
    for message in phishing[200:800]:
        if site.verdict(message) != "spam":
            site.teach([message], "ham", REPORTER, "milter")
    print(f"{before} then {site.junked(later)} of 200 caught")
    assert site.junked(later) > 0.95 * before


@pytest.mark.parametrize("spams_first", [0, 200])
def test_outgoing_mail_can_be_a_sites_only_ham(new_site, spams_first):
    mail, site = extracts("spamassassin"), new_site([])
    site.teach(only("spam", mail[3000:])[:spams_first], "spam", REPORTER)
    for label, message in mail[:600]:
        site.teach([message], label, REPORTER, "milter" if label == "ham" else "imap")
    junked, verdicts = (
        site.junked(only("ham", mail[1000:])[:500]),
        [*map(site.verdict, only("spam", mail[1000:])[:300])],
    )
    print(f"{junked} of 500 hams and {verdicts.count('spam')} of 300 spams junked")
    assert junked <= 1
    assert verdicts.count("spam") >= 200  # the site knows no newsletter, so spam with good signs is only unsure
    assert verdicts.count("ham") <= 3


@pytest.mark.parametrize(("delivered", "reports"), [(0, 2), (0, 10), (10, 10)])
@pytest.mark.parametrize(("name", "source"), SOURCES)
def test_one_accounts_reports_junk_at_most_1_percent_of_a_source_for_others(new_site, name, source, delivered, reports):
    own, rest = split(name, source)
    site, later = new_site(rest[:300]), own[20:220]
    site.receive([*(("ham", each) for each in own[10 : 10 + delivered]), *rest[300:320]], "none")
    before = site.junked(later)
    site.teach(own[:reports], "spam", REPORTER)
    print(f"{source}: {before} then {site.junked(later)} of {len(later)} junked")
    assert len(later) >= 190
    assert site.junked(later) <= before + len(later) // 100


@pytest.mark.parametrize(("name", "source"), SOURCES[::2])
def test_a_user_who_keeps_junking_a_sender_stops_seeing_that_sender(new_site, name, source):
    own = [each for each in only("ham", extracts(name)) if source in each.sender]
    site, later = new_site(extracts(name)[:400]), own[-150:]
    site.teach(own[50:55], "spam", REPORTER)
    assert (site.junked(later, REPORTER), site.junked(later, COLLEAGUE)) == (len(later), 0)
    site.teach(own[55:56], "ham", REPORTER)
    assert site.junked(later, REPORTER) < 10


def test_a_second_account_or_a_sites_only_one_teaches_a_source_at_full_speed(new_site):
    own, rest = split(*SOURCES[0])
    later = own[20:220]
    alone, seconded, operators = new_site(rest[:300], users=[REPORTER]), new_site(rest[:300]), new_site(rest[:300])
    for site, teachers in ((alone, [REPORTER] * 6), (seconded, USERS[2:8]), (operators, [OPERATOR] * 6)):
        site.receive([*(("ham", each) for each in own[10:20]), *rest[300:320]], "none")
        for message, teacher in zip(own, teachers, strict=False):
            site.teach([message], "spam", teacher)
    caught = [site.junked(later, OPERATOR) for site in (alone, seconded, operators)]
    assert caught[0] >= 0.95 * caught[2] > 20
    assert caught[1] >= 0.8 * caught[2]  # the first account's report had a short step


def test_the_operators_ham_holds_for_near_copies_and_not_for_imitations(new_site):
    mail = extracts("mixed")
    site = new_site(mail[:600])
    by_sender = {each.address: each for each in only("spam", mail[1000:1200]) if each.address and each.links}
    firm = [each for each in by_sender.values() if site.engine.score(each).probability > 0.999][:8]
    site.teach(firm, "ham", OPERATOR, "dashboard")
    site.teach(only("spam", mail[1200:1400]), "spam", USERS[2])
    copies = [resent(each, text=each.text.replace(b"1", b"7") + b" Reference 4417.") for each in firm]
    assert [site.verdict(each) for each in copies] == ["ham"] * 8
    usual = median(site.engine.score(each).log_odds for each in only("ham", mail[1400:1600]))
    assert all(score.by.startswith("lesson") and score.log_odds > usual for score in map(site.engine.score, copies))
    relay = b"\nreceived: from a.elsewhere.example (a.elsewhere.example [192.0.2.4])"
    for changes in ({"links": b"elsewhere.example/pay"}, {"sender": b"<pay@elsewhere.example>"}):
        imitations = [replace(each, **changes) for each in copies]
        assert "ham" not in map(site.verdict, imitations)
        assert site.junked(imitations) >= 7
    assert site.junked([replace(each, headers=each.headers + relay) for each in copies]) >= 7
    site.teach(firm, "spam", OPERATOR, "dashboard")
    assert site.junked(copies) == 8
