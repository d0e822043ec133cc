"""Verdicts and actions."""

import pytest

from tests.support.mail import message, samples
from tests.support.next_hop import HANG_UP, NextHop
from tests.support.smtp import INBOX, SALES, SENDER, Running, relaying, unstamped, verdict_of

SPAM, HAM = samples("spam", 1, seed=1)[0], samples("ham", 1, seed=1)[0]
EVERYONE = [INBOX, SALES, "billing@example.com"]


def sales_wants_it(running):
    running.start(running.service.teach("ham", SALES, "api", SPAM)).result()


def test_mail_is_tagged_and_logged_once(data, caplog):
    caplog.set_level("INFO", "bayesd")
    with relaying(data=data) as (hop, _, client):
        assert client.codes(b"X-Spam-Flag: NO\r\nX-Bayesd: ham\r\n" + SPAM) + client.codes(HAM) == [250, 250]
        assert [(verdict_of(each), unstamped(each)) for each in hop.mailbox(INBOX)] == [("spam", SPAM), ("ham", HAM)]
    first, _ = caplog.text.splitlines()
    assert all(part in first for part in ("verdict=spam", SENDER, INBOX, "queued at the hop"))


def test_spam_above_the_threshold_is_refused_and_the_next_hop_never_sees_it(data):
    with relaying(data=data, actions__reject_above=0.5) as (hop, _, client):
        assert client.codes(SPAM) + client.codes(HAM) == [550, 250]
        assert (len(hop.received), hop.commands.count(b"DATA")) == (1, 1)


def test_shadow_mode_refuses_nothing_and_files_nothing_as_junk(data):
    with Running(data=data, headers__shadow=True, actions__reject_above=0.5) as running, running.client() as client:
        assert client.codes(SPAM) == [250]
    assert [verdict_of(file.read_bytes()) for file in (data / "Maildir" / "new").iterdir()] == ["spam"]


@pytest.mark.parametrize("outgoing", ["smtp", "lmtp"])
def test_lmtp_gives_each_recipient_their_own_verdict(data, outgoing, caplog):
    caplog.set_level("INFO", "bayesd")
    with relaying(NextHop(protocol=outgoing), data=data, proxy__protocol="lmtp") as (hop, running, client):
        sales_wants_it(running)
        client.say("XFORWARD ADDR=192.0.2.1")
        assert client.codes(SPAM, EVERYONE) == [250] * 3
        assert [[verdict_of(each) for each in hop.mailbox(name)] for name in EVERYONE] == [["spam"], ["ham"], ["spam"]]
        assert [each.xforward for each in hop.received] == [[b"ADDR=192.0.2.1"]] * 2
        assert len(hop.connections) == 1
    assert f" spam_for='{EVERYONE[0]},{EVERYONE[2]}' by='lesson " in caplog.text


@pytest.mark.parametrize(
    ("script", "codes"),
    [
        ({("RCPT", INBOX): "550 gone"}, [550, 250, 250]),
        ({("RCPT", SALES): "450 later"}, [250, 450, 250]),
        ({("END", INBOX): "450 later"}, [450, 250, 250]),
        ({"MAIL": "450 later"}, [450, 450, 450]),
        ({"DATA": "554 no"}, [554, 554, 554]),
        ({("END", INBOX): HANG_UP}, [451, 451, 451]),
        ({("END", SALES): HANG_UP}, [250, 451, 250]),
        ({"RSET": "500 what?"}, [250, 250, 250]),
    ],
)
def test_the_next_hop_may_change_its_mind_between_the_copies(data, script, codes):
    with relaying(NextHop(protocol="lmtp"), data=data, proxy__protocol="lmtp") as (hop, running, client):
        sales_wants_it(running)
        client.envelope(EVERYONE)
        hop.script = script
        assert [int(reply[:3]) for reply in client.data(SPAM, 3)] == codes
        assert [len(hop.mailbox(name)) for name in EVERYONE] == [code == 250 for code in codes]


@pytest.mark.parametrize(("protocol", "codes"), [("lmtp", [550, 250, 550]), ("smtp", [250, 250, 250])])
def test_nobody_loses_wanted_mail_to_anothers_verdict(data, protocol, codes):
    with relaying(data=data, proxy__protocol=protocol, actions__reject_above=0.5) as (hop, running, client):
        sales_wants_it(running)
        assert client.codes(SPAM, EVERYONE) == codes
        assert [len(hop.mailbox(name)) for name in EVERYONE] == [code == 250 for code in codes]
        assert verdict_of(hop.mailbox(SALES)[0]) == "ham"


@pytest.mark.parametrize(("on_fault", "code", "verdicts"), [("deliver", 250, ["unscored"]), ("defer", 451, [])])
def test_a_scoring_fault_never_bounces_mail(on_fault, code, verdicts):
    with relaying(proxy__protocol="lmtp", actions__on_fault=on_fault) as (hop, running, client):
        running.service.engine.score_all = lambda *_: 1 / 0
        assert client.codes(message(), [INBOX, SALES]) == [code, code]
        assert [verdict_of(each.message) for each in hop.received] == verdicts
