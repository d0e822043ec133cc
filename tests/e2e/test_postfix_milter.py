"""Postfix as the milter's client, with the shipped recipe. It has no route, so what it accepted stays in its queue."""

import re
import smtplib
import subprocess

import pytest

from bayesd.engine.samples import read_sample
from bayesd.mail.our_headers import find_id
from bayesd.store.records import unpack_extract
from tests.support.daemon import Daemon, free_port, wait_for
from tests.support.mail import message, samples, train
from tests.support.postfix import Postfix, shipped
from tests.support.programs import program

SPAM, HAM = samples("spam", 1, seed=1)[0], samples("ham", 1, seed=1)[0]
FORGED = b"X-Spam-Flag: YES\r\nx-bayesd: spam;\r\n id=0\r\nX-SPAM-FLAG : YES\r\nX-Spam-Status: Yes\r\n"
RECEIVED = b"Received: from client.example.org (localhost [127.0.0.1]) by mail.example.com\r\n"
AWKWARD = message("One\n\ttwo", ".A dot\n" + "long " * 40_000, headers="X-Tight:none\nX-Loose:   three\nX-Empty:\n")


def postfix_with(milter_port, more=""):
    recipe = shipped("milter", {10028: milter_port})["main"]
    return Postfix(main=f"{recipe}\nsmtpd_authorized_xclient_hosts = 127.0.0.1\n{more}")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    daemon = Daemon(
        tmp_path_factory.mktemp("milter"), "--milter", "127.0.0.1:0", settings="milter.learn_outgoing = true"
    )
    train(daemon.data)
    with daemon:
        yield daemon


@pytest.fixture(scope="module")
def postfix(daemon):
    with postfix_with(daemon.address("milter")[1]) as postfix:
        yield postfix


def connect(postfix):
    client = smtplib.SMTP(*postfix.address, local_hostname="client.example.org", timeout=60)
    client.ehlo()
    return client


def queue(postfix, client, sent):
    """Send a message, and return what Postfix put above its own Received header, and what it kept below."""
    client.mail("office@example.org")
    client.rcpt("inbox@example.com")
    code, reply = client.data(sent)
    assert code == 250, reply
    command = [program("postcat"), "-c", postfix.folder, "-bhq", reply.split()[-1]]
    queued = wait_for(lambda: subprocess.run(command, capture_output=True).stdout)  # it moves between queues
    above, below = re.split(rb"(?m)^Received: from client.*\n(?:\t.*\n)+", queued)
    return above, below.replace(b"\n", b"\r\n")


def test_a_session_of_several_messages_gets_our_headers_and_loses_forged_ones(postfix):
    with connect(postfix) as client:
        above, below = queue(postfix, client, SPAM)
        assert re.fullmatch(rb"X-Bayesd: spam; .*\nX-Spam-Flag: YES\nX-Spam-Status: Yes, .*\n", above)
        assert below == SPAM
        client.mail("abandoned@example.org")
        client.rcpt("sales@example.com")
        client.rset()
        above, below = queue(postfix, client, FORGED + HAM)
        assert re.fullmatch(rb"X-Bayesd: ham; .*\nX-Spam-Status: No, .*\n", above)
        assert below == HAM


def test_the_message_is_read_as_it_was_sent(daemon, postfix):
    with connect(postfix) as client:
        above, _ = queue(postfix, client, AWKWARD)
    receipt, sample = daemon.receipt(find_id(above))
    scanned, sent = (unpack_extract(each.packed_extract) for each in (sample, read_sample(RECEIVED + AWKWARD)))
    assert (receipt.users, sample.identity) == (["inbox@example.com"], read_sample(AWKWARD).identity)
    assert (scanned.subject, scanned.text, scanned.headers) == (sent.subject, sent.text, sent.headers)


def test_a_logins_mail_is_learned_in_its_name(daemon, postfix):
    with connect(postfix) as client:
        assert client.docmd("XCLIENT", "LOGIN=sales@example.com")[0] == 220
        client.ehlo()
        queue(postfix, client, samples("ham", 1, seed=4)[0])
    wait_for(lambda: "feedback=ham route=milter user='sales@example.com' outcome=learned" in daemon.log)
    assert daemon.metric("bayesd_feedback_total", route="milter") == 1


@pytest.mark.parametrize("version", [2, 6])
def test_spam_above_the_threshold_is_rejected(tmp_path, version):
    daemon = Daemon(tmp_path, "--milter", "127.0.0.1:0", settings="actions.reject_above = 0.6")
    train(daemon.data)
    with daemon, postfix_with(daemon.address("milter")[1], f"milter_protocol = {version}") as postfix:
        with pytest.raises(smtplib.SMTPDataError, match=r"550, b'5\.7\.1 "):
            postfix.send(SPAM)
        with connect(postfix) as client:
            assert queue(postfix, client, HAM)[0].startswith(b"X-Bayesd: ham; ")


def test_senders_try_again_while_the_daemon_is_down():
    with postfix_with(free_port()) as postfix, pytest.raises(smtplib.SMTPResponseException) as refused:
        postfix.send(HAM)
    assert refused.value.smtp_code == 451
