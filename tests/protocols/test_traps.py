"""A trap among the recipients changes nothing for the others."""

import pytest

from bayesd.engine.history import Selection
from bayesd.mail.our_headers import find_id
from bayesd.protocols import milter
from tests.support.daemon import wait_for
from tests.support.mail import message, samples
from tests.support.milter import MilterClient, added_headers
from tests.support.next_hop import NextHop
from tests.support.smtp import INBOX, SALES, SENDER, Running, relaying

TRAP = "old-list@example.com"
TRAPS = {"traps__addresses": [TRAP]}


def subjects(running):
    engine = running.service.engine
    return [engine.extract_of(each.stamp).subject for each in engine.history(Selection(route="trap"))]


@pytest.mark.parametrize("reply", ["550 no", "450 later"])
def test_by_smtp_the_reply_is_that_of_the_real_recipient(reply):
    with relaying(NextHop({"END": reply}), **TRAPS) as (_, _, client):
        for _ in range(2):
            assert client.codes(message(), [TRAP, INBOX]) == [int(reply[:3])] * 2


def test_by_lmtp_each_reply_keeps_its_place():
    hop = NextHop({("END", INBOX): "450 later"}, protocol="lmtp")
    with relaying(hop, proxy__protocol="lmtp", **TRAPS) as (_, running, client):
        assert client.codes(message(), [TRAP, INBOX, TRAP, SALES]) == [250, 450, 250, 250]
        receipt, _ = wait_for(lambda: running.service.engine.receipts.get(find_id(hop.mailbox(SALES)[0])))
        assert (receipt.users, hop.mailbox(TRAP)) == ([INBOX, SALES], [])


def test_spam_is_refused_for_good(data):
    with relaying(data=data, actions__reject_above=0.5, **TRAPS) as (_, running, client):
        assert client.codes(samples("spam", 1, seed=1)[0], [TRAP, INBOX]) == [550, 550]
        assert len(subjects(running)) == 1


def test_the_traps_lesson_does_not_count_against_the_copy_beside_it(data):
    with Running(milter, data, **TRAPS) as running, MilterClient(running.address) as client:
        alone, beside = (
            added_headers(client.send(message(), recipients=each))["X-Bayesd"].partition("; id")[0]
            for each in ([INBOX], [TRAP, INBOX])
        )
        assert (beside, subjects(running)) == (alone, [b"Hello"])
        running.service.engine.erase(INBOX)
        assert subjects(running) == []


def test_a_scoring_fault_holds_up_nobody():
    with relaying(**TRAPS) as (hop, running, client):
        running.service.engine.score_all = lambda *_: 1 / 0
        assert client.codes(message(), [TRAP], SENDER) + client.codes(message(), [TRAP, INBOX]) == [250] * 3
        assert len(hop.mailbox(INBOX)) == 1
