"""One engine: however a message arrives, it is read to the same extract and identity, and gets the same score."""

import json
import re
import smtplib
import urllib.request

import pytest

from tests.support.daemon import Daemon
from tests.support.mail import message, samples, train
from tests.support.milter import MilterClient, added_headers
from tests.support.spamd import spamc

USER = "inbox@example.com"
AWKWARD = message(
    "Your invoice\n\tand  your prize",
    ".A dot, the café's minutes  \n\n..\nhttp://example.net/offer\n",
    headers="X-Tight:no space\nX-Loose:   three spaces\nX-Later:\n on the next line\nX-Spam-Flag: YES\n",
)
MESSAGES = [AWKWARD, samples("spam", 1, seed=1)[0], samples("ham", 1, seed=1)[0]]


def by_mail(client_type, daemon, sent):
    before = set(daemon.data.glob("Maildir/**/new/*"))
    with client_type(*daemon.address("proxy"), local_hostname="client.example.org") as client:
        client.sendmail("office@example.org", [USER], sent)
    [delivered] = set(daemon.data.glob("Maildir/**/new/*")) - before
    return delivered.read_text(errors="replace")


def by_milter(daemon, sent):
    with MilterClient(daemon.address("milter")) as client:
        return added_headers(client.send(sent, recipients=[USER]))["X-Bayesd"]


def by_spamd(daemon, sent):
    return spamc(daemon.address("spamd"), "-R", "-u", USER, message=sent).stdout.decode()


def by_http(daemon, sent):
    headers = {"Authorization": f"Bearer {daemon.token}", "Content-Type": "message/rfc822"}
    with urllib.request.urlopen(urllib.request.Request(daemon.url(f"/api/score?user={USER}"), sent, headers)) as reply:
        return json.load(reply)


def by_command(daemon, sent):
    return json.loads(daemon.run("score", "-", "--json", "--user", USER, stdin=sent).stdout)


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    smtp = Daemon(tmp_path_factory.mktemp("smtp"), "--milter", "127.0.0.1:0", "--spamd", "127.0.0.1:0")
    lmtp = Daemon(tmp_path_factory.mktemp("lmtp"), "--protocol", "lmtp")
    train(smtp.data, 30)
    train(lmtp.data, 30)
    with smtp, lmtp:
        yield smtp, lmtp


def scanned(daemon, headers):
    receipt, sample = daemon.receipt(re.search(r"; id=(\w+)", headers)[1])
    return receipt.verdict, receipt.probability, sample


@pytest.mark.parametrize("sent", MESSAGES, ids=["awkward", "spam", "ham"])
def test_every_way_in_gives_the_same_score(daemons, sent):
    smtp, lmtp = daemons
    verdict, probability, _ = expected = scanned(smtp, by_mail(smtplib.SMTP, smtp, sent))
    assert probability not in (0, 0.5, 1)
    assert scanned(lmtp, by_mail(smtplib.LMTP, lmtp, sent)) == expected
    assert scanned(smtp, by_milter(smtp, sent)) == expected
    assert scanned(smtp, by_spamd(smtp, sent)) == expected
    for answer in (by_http(smtp, sent), by_command(smtp, sent)):
        assert (answer["verdict"], answer["probability"]) == (verdict, pytest.approx(probability, abs=1e-6))
