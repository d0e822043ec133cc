"""One engine: however a message arrives, it is read to the same extract and identity, and gets the same score."""

import json
import re
import smtplib
import urllib.request

import pytest

from bayesd.store.records import unpack_extract
from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message, samples, train
from tests.support.milter import MilterClient, added_headers
from tests.support.postfix import Postfix
from tests.support.spamd import spamc

USER = "inbox@example.com"
SETTINGS = 'senders.authserv_ids = ["mx.example.com"]\nstore.auto_lessons = 0'
RESULTS = b"Authentication-Results: mx.example.com; dkim=pass header.d=example.org\r\n"
RETURN_PATH = b"Return-Path: <office@example.org>\r\n"
RECEIVED = b"Received: from client.example.org (client.example.org [192.0.2.1])\r\n\tby mx.example.com; today\r\n"
AWKWARD = message(
    "Your invoice\n\tand  your prize",
    ".A dot, the café's minutes  \n\n..\nhttp://example.net/offer\n",
    headers="X-Tight:no space\nX-Loose:   three spaces\nX-Later:\n on the next line\nX-Spam-Flag: YES\n",
)
MESSAGES = [AWKWARD, samples("spam", 1, seed=1)[0], samples("ham", 1, seed=1)[0]]


def by_mail(client_type, daemon, sent, *commands):
    before = set(daemon.data.glob("Maildir/**/new/*"))
    with client_type(*daemon.address("proxy"), local_hostname="client.example.org") as client:
        client.ehlo()
        for command in commands:
            assert client.docmd(command)[0] == 250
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
    smtp = Daemon(
        tmp_path_factory.mktemp("smtp"), "--milter", "127.0.0.1:0", "--spamd", "127.0.0.1:0", settings=SETTINGS
    )
    lmtp = Daemon(tmp_path_factory.mktemp("lmtp"), "--protocol", "lmtp", settings=SETTINGS)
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
    sent = RESULTS + sent  # a milter is told what the Received and Return-Path fields later say
    stored = RETURN_PATH + RECEIVED + sent
    verdict, probability, _ = expected = scanned(smtp, by_mail(smtplib.SMTP, smtp, RECEIVED + sent))
    assert probability not in (0, 0.5, 1)
    assert scanned(lmtp, by_mail(smtplib.LMTP, lmtp, RECEIVED + sent)) == expected
    xforward = "XFORWARD ADDR=192.0.2.1 NAME=client.example.org HELO=client+2Eexample.org"
    assert scanned(smtp, by_mail(smtplib.SMTP, smtp, sent, xforward)) == expected
    assert scanned(smtp, by_milter(smtp, sent)) == expected
    assert scanned(smtp, by_spamd(smtp, stored)) == expected
    for answer in (by_http(smtp, stored), by_command(smtp, stored)):
        assert (answer["verdict"], answer["probability"]) == (verdict, pytest.approx(probability, abs=1e-6))


def test_postfix_gives_its_milter_and_its_mailbox_the_same_message(daemons):
    smtp, lmtp = daemons
    main = f"""
smtpd_milters = inet:127.0.0.1:{smtp.address("milter")[1]}
smtpd_authorized_xclient_hosts = 127.0.0.1
smtpd_relay_restrictions = permit_auth_destination, reject
relay_domains = example.com
relay_transport = lmtp:inet:127.0.0.1:{lmtp.address("proxy")[1]}
"""
    before = set(lmtp.data.glob("Maildir/**/new/*"))
    with Postfix(main=main) as postfix:
        with smtplib.SMTP(*postfix.address, local_hostname="Out", timeout=60) as client:
            assert client.docmd("XCLIENT ADDR=192.0.2.7 NAME=out.example.org")[0] == 220
            client.sendmail("Bounces@example.org", [USER], RESULTS + message())
        [delivered] = wait_for(lambda: set(lmtp.data.glob("Maildir/**/new/*")) - before)
    by_lmtp = scanned(lmtp, delivered.read_text())
    assert (
        scanned(smtp, "; " + wait_for(lambda: re.findall(r"(id=\w+) protocol=milter.*Bounces", smtp.log))[0]) == by_lmtp
    )
    reading = unpack_extract(by_lmtp[2].packed_extract)
    assert (reading.envelope_sender, reading.authenticated) == (b"bounces@example.org", 1)
    assert b"received: from out (out.example.org [192.0.2.7])" in reading.headers
    stored = b"Return-Path: <Bounces@example.org>\n" + delivered.read_bytes()
    assert by_command(smtp, stored)["probability"] == pytest.approx(by_lmtp[1], abs=1e-6)
