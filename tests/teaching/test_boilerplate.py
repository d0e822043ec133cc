"""What most of a site's mail has in common is no evidence. Run with -s to see the figures."""

import pytest
from msgspec.structs import replace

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
        links=b"help.shield.example/why\n" + message.links,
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


@pytest.mark.parametrize("traffic", [None, 0, 16, AN_HOUR], ids="{} messages seen".format)
@pytest.mark.parametrize("name", ["mixed", "spamassassin"])
def test_from_the_first_report_on_a_banner_junks_few_short_messages(new_site, name, traffic):
    mail = extracts(name)
    site = new_site(mail[:400], {"store__auto_lessons": 0} if traffic is None else {})
    site.receive(all_through_gateway(mail[400 : 400 + (traffic or 0)]), "none")
    notes = [(label, through_gateway(shortened(each))) for label, each in mail[1000:]]
    hams, spams, junked = only("ham", notes)[:225], only("spam", notes), {}
    before, caught = site.junked(hams), site.junked(spams[100:300])
    for count, spam in enumerate(spams[:40], 1):
        site.teach([spam], "spam", USERS[0])
        if count in (1, 2, 3, 6, 12, 20, 40):
            junked[count] = site.junked(hams), site.junked(hams, USERS[0])
    print(f"{name}: {before} junked, then for others and for the reporter {junked}")
    assert max(map(max, junked.values())) <= before + 5
    assert site.junked(spams[:40], USERS[0]) == 40
    assert site.junked(spams[100:300]) >= caught


def test_a_reports_text_counts_in_full_once_the_traffic_has_shown_it_to_be_rare(new_site):
    mail = extracts("mixed")
    site = new_site(mail[:400])
    notes = [through_gateway(shortened(each)) for each in only("ham", mail[1000:])[:100]]
    spams = [through_gateway(shortened(each)) for each in only("spam", mail[1000:])[:3]]
    for user, spam in zip(USERS[2:], spams, strict=False):
        site.teach([spam], "spam", user)
    spared = [score for score in map(site.engine.score, notes) if "latest reports" in score.by]
    assert {score.verdict for score in spared} == {"unsure"}
    site.receive(mail[400:430], "none")
    assert site.junked(notes) > len(spared) / 2 > 10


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
