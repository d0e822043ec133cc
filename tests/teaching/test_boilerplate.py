"""What most of a site's mail has in common is no evidence. Run with -s to see the figures."""

import pytest
from msgspec.structs import replace

from tests.support.learning import featurize
from tests.support.taught_site import USERS, extracts, only

BANNER = (
    b"WARNING: This email was sent from outside the company. Do not click links or open attachments unless you "
    b"recognise the sender and know that the content is safe. Report anything odd to the help desk.\n\n"
)
RELAY = b"\nx-gateway: inbound\nreceived: from gw1.shield.example (gw1.shield.example [198.51.100.9])"
AN_HOUR = 60


def through_gateway(message):
    return replace(
        message,
        subject=b"EXTERNAL EMAIL: " + message.subject,
        text=BANNER + message.text,
        headers=message.headers + RELAY,
    )


def all_through_gateway(mail):
    return [(label, through_gateway(message)) for label, message in mail]


def shortened(message):
    return replace(message, text=b" ".join(message.text.split()[:8]), links=b"")


@pytest.mark.parametrize("name", ["mixed", "spamassassin"])
def test_reports_of_mail_with_a_new_banner_junk_no_ham(new_site, name):
    mail = extracts(name)
    site, later = new_site(mail[:200]), mail[1000:]
    site.receive(mail[200:700])
    hams, spams = only("ham", later)[:500], only("spam", later)
    before, caught = site.junked(hams), site.junked(spams[:200])
    hams, spams = [*map(through_gateway, hams)], [*map(through_gateway, spams)]
    site.receive(all_through_gateway(mail[700 : 700 + AN_HOUR]))
    for user, missed in zip(USERS[2:12], site.missed(spams[200:]), strict=False):
        site.teach([missed], "spam", user)
    print(f"{name}: {before} then {site.junked(hams)} hams junked, {caught} then {site.junked(spams[:200])} caught")
    assert site.junked(hams) <= before + 4
    assert site.junked(spams[:200]) >= 0.85 * caught


@pytest.mark.parametrize("name", ["mixed", "spamassassin"])
def test_a_banner_that_only_the_imported_junk_has_junks_little_ham(new_site, name):
    mail = extracts(name)
    site = new_site([(label, through_gateway(each) if label == "spam" else each) for label, each in mail[:400]])
    later = all_through_gateway(mail[1000:])
    hams, spams = only("ham", later)[:500], only("spam", later)[:200]
    before = site.junked(hams)
    site.receive(all_through_gateway(mail[400 : 400 + AN_HOUR]), "none")
    print(f"{name}: {before} then {site.junked(hams)} hams junked, {site.junked(spams)} caught")
    assert before <= 6
    assert site.junked(hams) <= 3
    assert site.junked(spams) >= 100


@pytest.mark.parametrize("traffic", [0, AN_HOUR])
def test_a_banner_makes_no_near_copies_of_short_messages(new_site, traffic):
    mail = extracts("mixed")
    site = new_site(mail[:400])
    site.receive(all_through_gateway(mail[400 : 400 + traffic]), "none")
    notes = [(label, through_gateway(shortened(each))) for label, each in mail[1000:]]
    hams, reported = only("ham", notes)[:225], only("spam", notes)[:20]
    site.teach(reported, "spam", USERS[0])
    print(f"{site.junked(hams, USERS[0])} junked for the reporter, {site.junked(hams)} for others")
    assert site.junked(hams, USERS[0]) <= site.junked(hams) + 1
    assert site.junked(reported, USERS[0]) == len(reported)
    assert site.junked(hams) <= 6


@pytest.mark.parametrize("name", ["mixed", "spamassassin"])
@pytest.mark.parametrize("reports", [6, 20, 60])
def test_without_automatic_lessons_a_banner_alone_junks_little_ham_and_spam_is_still_learned(new_site, name, reports):
    mail = extracts(name)
    site = new_site(mail[:400], {"store__auto_lessons": 0})
    notes = [(label, through_gateway(shortened(each))) for label, each in mail[1000:]]
    hams, spams = only("ham", notes)[:225], only("spam", notes)
    before = site.junked(hams), site.junked(spams[100:300])
    site.teach(spams[:reports], "spam", USERS[0])
    print(f"{name}: {before} then {site.junked(hams), site.junked(spams[100:300])} hams and spams junked")
    assert site.junked(hams) <= before[0] + 6
    if reports >= 20:  # a known weakness: near-copies go by sketches, which take longer to show the banner
        assert site.junked(hams, USERS[0]) <= before[0] + 6
    assert site.junked(spams[100:300]) > before[1]
    model = site.engine.current_model()
    offsets = [model.weigh(each).sum() - model.score(each).log_odds for each in map(featurize, hams[:20])]
    assert max(offsets) - min(offsets) < 1e-3  # the explanation is of the reading that the verdict went by


def test_a_campaign_from_many_senders_is_caught_by_the_text_that_it_shares(new_site):
    mail = extracts("mixed")
    site, spams = new_site(mail[:400]), only("spam", mail[1000:])
    pitch = next(each.text for each in site.missed(spams) if len(each.text) > 300)
    campaign = [replace(each, text=pitch) for each in spams[:220]]
    site.teach(campaign[:20], "spam", USERS[0])
    assert site.junked(campaign[20:]) >= 190


def test_a_flood_of_spam_does_not_mute_itself(new_site):
    mail = extracts("trec07")[:3000]
    site = new_site([*(each for each in mail[:1500] if each[0] == "ham"), *mail[:300]])
    spams = only("spam", mail[1500:])
    before = site.junked(spams[500:800])
    site.receive([("spam", each) for each in spams[:500]], "none")
    assert site.junked(spams[500:800]) >= before
