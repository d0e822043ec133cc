"""A postmaster's daily requests, through real Postfix, OpenDKIM and Dovecot."""

import itertools
import json
import re

import pytest

from bayesd.mail.our_headers import find_id
from tests.support.client import api
from tests.support.daemon import wait_for
from tests.support.lived_in import lived_in, send_from_outside, signed, submit
from tests.support.mail import message, samples
from tests.support.recipes import add_outgoing_milter, site
from tests.support.smtp import INBOX, SALES

TRAP = "old-list@example.com"
SETTINGS = f'senders.authserv_ids = ["mail.example.com"]\ntraps.addresses = ["{TRAP}"]\n'
_numbers = itertools.count()


@pytest.fixture(scope="module")
def lmtp(tmp_path_factory):
    with lived_in() as around, site(around, tmp_path_factory.mktemp("lmtp"), "lmtp", SETTINGS) as it:
        add_outgoing_milter(it)
        yield it


def sample(label, sender, headers=""):
    """A new message that the model gives that label."""
    number = next(_numbers)
    raw = re.sub(rb"(?m)^From: .*\r\n", b"", samples(label, 1, 1)[0])
    return f"{headers}From: {sender}\n".replace("\n", "\r\n").encode() + raw + b"Number %d.\r\n" % number


def deliver(it, raw, users=(INBOX,)):
    """For each user, the folder that it reaches and what our header says decided."""
    send_from_outside(it.ports[25], raw, users)
    return [(folder, by_of(copy)) for folder, copy in (arrival(it, raw, user) for user in users)]


def arrival(it, raw, user):
    def find():
        with it.dovecot.log_in(user) as client:
            copies = ((folder, each) for folder in ("INBOX", "Junk") for each in client.messages(folder))
            return next((copy for copy in copies if copy[1].endswith(raw[-200:])), None)

    return wait_for(find)


def by_of(copy):
    found = re.search(rb'(?m)^X-Bayesd: .*; by="(.*)"', copy)
    return found and found[1].decode()


def test_never_junk_this_customer(lmtp):
    customer = "orders@example.org"
    assert deliver(lmtp, signed(sample("spam", customer))) == [("Junk", None)]
    lmtp.daemon.run("allow", customer, "--user", INBOX)
    both = deliver(lmtp, signed(sample("spam", customer)), [INBOX, SALES])
    assert both == [("INBOX", f"user rule: allow {customer}"), ("Junk", None)]
    assert f"by='user rule: allow {customer}'" in lmtp.daemon.log
    results = (
        "Authentication-Results: mail.example.com; dkim=pass header.d=example.org; dmarc=pass header.from=example.org\n"
    )
    for forgery in (
        sample("spam", customer),
        sample("spam", customer, results),
        sample("spam", customer, results * 3),
        signed(sample("spam", customer), b"elsewhere.example.net"),
        signed(sample("spam", customer, results), b"elsewhere.example.net"),
        signed(sample("spam", f'"{customer}" <a@elsewhere.example.net>'), b"elsewhere.example.net"),
        signed(sample("spam", "orders@examp1e.org"), b"examp1e.org"),
    ):
        assert deliver(lmtp, forgery) == [("Junk", None)]


def test_always_junk_that_sender_and_why_was_this_junked(lmtp):
    stamp = api(lmtp.daemon, "rules", {"action": "block", "sender": "pest.test", "domain": "example.com"})["stamp"]
    assert [rule["stamp"] for rule in api(lmtp.daemon, "rules", search="PEST")["items"]] == [stamp]
    raw = sample("ham", "news@mail.pest.test")
    assert deliver(lmtp, raw) == [("Junk", "domain rule: block pest.test")]
    lmtp.daemon.receipt(receipt_id := find_id(arrival(lmtp, raw, INBOX)[1]))
    assert f"{INBOX}: spam, by domain rule: block pest.test" in lmtp.daemon.run("explain", receipt_id).stdout.decode()
    assert api(lmtp.daemon, "explain", {"id": receipt_id, "user": INBOX})["by"] == "domain rule: block pest.test"
    assert api(lmtp.daemon, "undo", {"lessons": [stamp]}) == {"undone": 1}
    assert deliver(lmtp, sample("ham", "news@mail.pest.test")) == [("INBOX", None)]


def test_replies_to_my_mail_must_arrive(lmtp):
    friend, sent_id = "friend@abroad.example.net", "<question-1@example.com>"
    question = message("A question", sender=INBOX, headers=f"Message-ID: {sent_id}\n")
    submit(lmtp.ports[587], lmtp.dovecot, INBOX, question, [friend])
    wait_for(lambda: b'"Sent"' in lmtp.daemon.run("export").stdout)
    assert friend.encode() not in lmtp.daemon.run("export").stdout
    answer = f"In-Reply-To: {sent_id}\n"
    assert deliver(lmtp, sample("spam", friend, answer), [INBOX, SALES]) == [("INBOX", "reply"), ("Junk", None)]
    assert deliver(lmtp, signed(sample("spam", friend), b"abroad.example.net")) == [("INBOX", "correspondent")]
    assert deliver(lmtp, sample("spam", friend)) == [("Junk", None)]
    assert deliver(lmtp, signed(sample("spam", "a@abroad.example.net", answer), b"abroad.example.net")) == [
        ("Junk", None)
    ]


def test_not_for_this_domain_but_for_me(lmtp):
    lmtp.daemon.run("level", "off", "--domain", "example.com")
    lmtp.daemon.run("level", "strict", "--user", INBOX)
    try:
        both = deliver(lmtp, sample("spam", "a@elsewhere.example.net"), [INBOX, SALES])
        assert both == [("Junk", None), ("INBOX", "domain rule: level off")]
    finally:
        lmtp.daemon.run("level", "default", "--domain", "example.com")
        lmtp.daemon.run("level", "default", "--user", INBOX)


@pytest.mark.parametrize("recipe", ["lmtp", "content-filter", "milter"])
def test_a_traps_mail_teaches_and_is_not_delivered(tmp_path, recipe):
    with lived_in() as around, site(around, tmp_path, recipe, SETTINGS) as it:
        alone, shared = (message(f"Offer {number}", f"The words of offer {number}.") for number in (1, 2))
        send_from_outside(it.ports[25], alone, [TRAP.upper()])
        send_from_outside(it.ports[25], shared, [TRAP, INBOX])
        arrival(it, shared[-30:], INBOX)
        wait_for(lambda: it.daemon.log.count("route=trap") == 2 and not it.postfix.queued())
        lessons = map(json.loads, it.daemon.run("history", "--json", "--route", "trap").stdout.splitlines())
        assert {(each["user"], each["label"], each["subject"]) for each in lessons} == {
            ("spam-trap", "spam", f"Offer {number}") for number in (1, 2)
        }
        assert not [line for line in it.dovecot.log.lower().splitlines() if "old-list" in line]
        assert "status=bounced" not in it.postfix.log
