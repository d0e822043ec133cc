"""The real Postfix, with the lines of config/postfix."""

import base64
import json
import smtplib
import ssl
from contextlib import contextmanager

import pytest

from tests.support.daemon import Daemon, free_port, wait_for
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.lived_in import signed, verifies
from tests.support.mail import message, samples, train
from tests.support.next_hop import NextHop
from tests.support.postfix import Postfix, shipped
from tests.support.smtp import INBOX, SALES, SENDER, Client, forward, verdict_of

SPAM = samples("spam", 1, seed=1)[0]
AWKWARD = message(
    "Grüße",
    "Grüße  \n.\n..dots\nFrom here\n" + "long " * 1000,
    headers="Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n",
)


def send(port, raw, recipients=(INBOX,), **options):
    with smtplib.SMTP("127.0.0.1", port, "client.example.org", 60) as client:
        return client.sendmail(SENDER, list(recipients), raw, **options)


@contextmanager
def site(folder, recipe, settings="", main=""):
    """Postfix around the daemon, and a last hop in place of the mailboxes."""
    ports = {port: free_port() for port in (25, 10025, 10026)}
    train(folder / "data")
    lines = shipped(recipe, ports)
    lines["main"] += f"smtp_line_length_limit = 0\n{main}"  # for the way to the last hop
    flags = ("--listen", f"127.0.0.1:{ports[10025]}", "--relay", f"smtp://127.0.0.1:{ports[10026]}")
    with NextHop() as last, Postfix(**lines, relay_port=last.address[1]) as postfix:
        yield ports[25], postfix, Daemon(folder, *flags, settings=settings), last


@pytest.mark.parametrize("recipe", ["content-filter", "before-queue"])
def test_mail_is_tagged_and_its_signature_and_envelope_survive(tmp_path, recipe):
    with site(tmp_path, recipe) as (port, postfix, daemon, last), daemon:
        options = {"mail_options": ["BODY=8BITMIME", "SMTPUTF8", "ENVID=e1"], "rcpt_options": ["NOTIFY=NEVER"]}
        assert send(port, signed(AWKWARD), [INBOX, "büro@example.com"], **options) == {}
        send(port, b"X-Spam-Flag: NO\r\n" + SPAM, [SALES])
        wait_for(lambda: last.mailbox(INBOX) and last.mailbox(SALES))
        (got,) = [each for each in last.received if INBOX in each.delivered]
        assert verifies(got.message)
        assert not verifies(got.message + b"more\r\n")
        assert got.message.count(b"X-Bayesd:") == 1
        assert b"ENVID=e1" in got.mail
        assert [b"NOTIFY=NEVER" in each for each in got.rcpts] == [True, True]
        (junk,) = last.mailbox(SALES)
        assert (verdict_of(junk), junk.count(b"X-Spam-Flag")) == ("spam", 1)
        assert "orig_client=" in postfix.log  # XFORWARD came back
        assert "warning" not in postfix.log


def test_after_the_queue_mail_waits_while_the_daemon_is_down(tmp_path):
    with site(tmp_path, "content-filter") as (port, postfix, daemon, last):
        send(port, SPAM)
        wait_for(lambda: "status=deferred" in postfix.log)
        with daemon:
            (got,) = wait_for(lambda: last.mailbox(INBOX) or postfix.flush())
        assert verdict_of(got) == "spam"


def test_our_headers_push_no_message_over_the_size_limit(tmp_path):
    with site(tmp_path, "before-queue", main="message_size_limit = 20000\n") as (port, _, daemon, last), daemon:
        send(port, message(body="x" * (19_700 - len(message(body="")))))
        assert len(wait_for(lambda: last.mailbox(INBOX))[0]) > 20_000


def test_before_the_queue_spam_is_refused_and_a_fault_defers(tmp_path):
    with site(tmp_path, "before-queue", "[actions]\nreject_above = 0.5") as (port, postfix, daemon, last):
        with pytest.raises(smtplib.SMTPDataError, match=r"^\(451"):
            send(port, SPAM)
        with daemon, pytest.raises(smtplib.SMTPDataError, match=r"^\(550.*rejected as spam"):
            send(port, SPAM)
        wait_for(lambda: not postfix.queued())  # its notice to the postmaster has left
        assert last.mailbox(INBOX) == []


def test_lmtp_to_dovecot_gives_each_mailbox_its_own_verdict(tmp_path):
    train(tmp_path / "data")
    with (
        Dovecot() as dovecot,
        Daemon(tmp_path, "--protocol", "lmtp", "--relay", f"lmtp://127.0.0.1:{dovecot.lmtp}") as daemon,
    ):
        daemon.run("learn", "ham", "-", "--user", SALES, stdin=SPAM)
        lines = shipped("lmtp", {10025: daemon.address("proxy")[1]})
        lines["main"] += "virtual_mailbox_domains = example.com\n"
        with Postfix(**lines) as postfix:
            postfix.send(SPAM, recipients=[INBOX, SALES])
            postfix.send(signed(AWKWARD), recipients=["billing@example.com"], mail_options=["SMTPUTF8"])
            wait_for(lambda: postfix.log.count("status=sent") == 3)
        inbox, sales, billing = (
            dovecot.log_in(name).messages("INBOX") for name in (INBOX, SALES, "billing@example.com")
        )
        assert [verdict_of(each) for each in inbox + sales] == ["spam", "ham"]
        assert verifies(billing[0])


def test_only_a_user_who_has_logged_in_can_report_and_only_in_their_own_name(tmp_path):
    submission, auth, report, to = free_port(), free_port(), forward(SPAM), ["spam@reports.example.com"]
    auth_service = f"service auth {{\n inet_listener {{\n port = {auth}\n }}\n}}\n"
    with Dovecot(auth_service) as dovecot, Daemon(tmp_path) as daemon, NextHop() as last:
        lines = shipped("feedback", {587: submission, 10027: daemon.address("feedback")[1]})
        lines["main"] += f"smtpd_sasl_type = dovecot\nsmtpd_sasl_path = inet:127.0.0.1:{auth}\n"
        lines["main"] += f"smtpd_tls_chain_files = {dovecot.folder}/server.pem\n"
        with Postfix(**lines, relay_port=last.address[1]) as postfix:
            postfix.send(report, INBOX, to)
            with Client(("127.0.0.1", submission)) as client:
                client.say("STARTTLS")
                context = ssl.create_default_context(cafile=dovecot.ca_file)
                client.attach(context.wrap_socket(client.sock, server_hostname="127.0.0.1"))
                client.hello()
                assert client.codes(report, to, INBOX) == [554]
                login = base64.b64encode(f"\0{INBOX}\0{PASSWORD}".encode()).decode()
                assert client.say(f"AUTH PLAIN {login}").startswith("235")
                assert client.codes(report, to, SALES) == [553]
                assert client.codes(message(), ["spam@example.org"], SALES) == [250]  # other mail is as it was
                assert client.codes(report, to, INBOX) == [250]
            wait_for(lambda: postfix.log.count("status=sent") == 3)
            assert "spam: learned" in postfix.log
        assert len(last.received) == 2
        assert daemon.status()["spam"] == 1
        assert json.loads(daemon.run("history", "--json").stdout)["user"] == INBOX
