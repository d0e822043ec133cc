"""Learning from mail that nobody reports helps, and does not feed on itself. Run with -s to see the figures."""

import pytest
from msgspec.structs import replace

from bayesd.evaluation.corpus import Entry
from bayesd.evaluation.replay import split_start
from tests.support.taught_site import extracts, only

OFF = {"store__auto_lessons": 0}


def started(mail):
    """The first 100 of each class, and the rest."""
    return split_start([Entry(*each) for each in mail], 100)


def mistakes(mail, scores):
    """Ham junked, and spam missed."""
    pairs = [(label, score.verdict == "spam") for (label, _), score in zip(mail, scores, strict=True)]
    return pairs.count(("ham", True)), pairs.count(("spam", False))


def from_spammer(message, number):
    address = b"news%d@bright-offers.example" % number
    headers = (
        b"from: Bright <%b>\nto: desk@example.com\nmessage-id: <%d@bright-offers.example>\nx-mailer: Brightsend 4\n"
        b"received: from mx.bright-offers.example (mx.bright-offers.example [192.0.2.7])"
    )
    return replace(message, headers=headers % (address, number), sender=b"Bright <%b>" % address, authors=address)


@pytest.mark.timeout(900)
def test_with_no_feedback_after_the_start_neither_error_is_worse_than_with_it_off(new_site):
    start, rest = started(extracts("trec07"))
    off, on = (mistakes(rest, new_site(start, settings).receive(rest, "none")) for settings in (OFF, {}))
    print(f"ham junked and spam missed: {off} with it off, {on} with it on")
    assert on[0] <= off[0]
    assert on[1] < off[1]


@pytest.mark.parametrize("name", ["mixed", "trec07"])
def test_a_spammer_who_first_sends_1000_harmless_messages_gains_under_5_points(new_site, name):
    mail = extracts(name)
    site, later = new_site(mail[:1000]), mail[1500:]
    site.receive(mail[1000:1100], "none")
    spams = [from_spammer(each, 0) for each in only("spam", later)[:300]]
    before = site.junked(spams) / 3
    site.receive([("ham", from_spammer(each, at % 50)) for at, each in enumerate(only("ham", later)[:1000])], "none")
    print(f"{name}: {before:.1f}% caught, then {site.junked(spams) / 3:.1f}%")
    assert before - 5 < site.junked(spams) / 3 > 80


@pytest.mark.parametrize("name", ["mixed", "spamassassin"])
def test_under_5_percent_is_unsure_once_a_site_has_seen_2000_messages(new_site, name):
    start, rest = started(extracts(name))
    scores = new_site(start).receive(rest[:3400])[2000:]
    assert sum(score.verdict == "unsure" for score in scores) < 0.05 * len(scores)
