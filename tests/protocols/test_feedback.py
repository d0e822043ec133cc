import re

import pytest

from bayesd.engine.history import Selection
from bayesd.errors import TemporaryError
from bayesd.protocols import feedback
from tests.support.mail import message, samples
from tests.support.smtp import INBOX, SALES, Running, forward, relaying

ONE, TWO = samples("spam", 2)


def inline(receipt_id):
    return message("Fwd: look", f"> X-Bayesd: ham; probability=0.0100; id={receipt_id}\n> Subject: look")


def lessons(running):
    return [(each.user, each.label, each.route) for each in running.service.engine.history(Selection())][::-1]


@pytest.fixture
def running():
    with Running(feedback) as running:
        yield running


@pytest.fixture
def client(running):
    with running.client() as client:
        yield client


def test_a_label_is_set_repeated_moved_and_withdrawn(running, client):
    steps = [
        ("SPAM@example.com", "spam: learned"),
        ("spam@other.example", "spam: unchanged"),
        ("Ham@example.com", "ham: moved"),
        ("forget@example.com", "forgotten"),
    ]
    for address, outcome in steps:
        (reply,) = client.send(forward(ONE), [address], "Inbox+x@example.com")
        assert re.fullmatch(rf"250 2.0.0 {outcome}; before: \w+ [01]\.\d{{4}}; after: \w+ [01]\.\d{{4}}", reply)
    assert lessons(running) == [(INBOX, "spam", "mail"), (INBOX, "ham", "mail"), (INBOX, None, "mail")]


def test_several_messages_in_one_report(running, client):
    (reply,) = client.send(forward(ONE, TWO), ["spam@example.com"], INBOX)
    assert reply.endswith("250 2.0.0 2 of 2 messages taken")
    assert len(lessons(running)) == 2


def test_our_id_teaches_only_in_a_recipients_name(running, client):
    scan = running.start(running.service.scanner.scan(ONE, [INBOX], "smtp")).result()
    assert client.codes(inline(scan.id), ["spam@example.com"], SALES) == [550]
    assert client.codes(inline(scan.id), ["spam@example.com"], INBOX) == [250]
    assert lessons(running) == [(INBOX, "spam", "mail")]


@pytest.mark.parametrize("report", [message(), b"", forward()])
def test_a_report_with_nothing_to_learn_is_told_what_to_do(running, client, report):
    (reply,) = client.send(report, ["spam@example.com"])
    assert reply.startswith("550")
    assert "as an attachment" in reply
    assert lessons(running) == []


@pytest.mark.parametrize("sender", ["", " ", '""', "<>", "@example.com"])
def test_no_sender_is_ever_the_operator(running, client, sender):
    assert client.codes(forward(ONE), ["spam@example.com"], sender) == [550]
    assert lessons(running) == []


def test_a_report_has_one_label_and_is_relayed_to_nobody(running, client):
    recipients = [SALES, "spam@example.com", "ham@example.com", "spam@example.org", "spammer@example.com"]
    assert client.codes(forward(ONE), recipients, INBOX) == [550, 250, 550, 250, 550]
    assert lessons(running) == [(INBOX, "spam", "mail")]


def test_an_arf_report_must_agree_with_its_address(running, client):
    parts = "--b\nContent-Type: message/feedback-report\n\nFeedback-Type: not-spam\n--b\nContent-Type: message/rfc822\n"
    report = message(body=parts, headers="Content-Type: multipart/report; boundary=b\n") + ONE + b"--b--\r\n"
    assert client.codes(report, ["spam@example.com"], INBOX) + client.codes(report, ["ham@example.com"], INBOX) == [
        550,
        250,
    ]
    assert lessons(running) == [(INBOX, "ham", "mail")]


@pytest.mark.parametrize("fault", [TemporaryError("the disk is full"), RuntimeError("a bug")])
def test_our_own_fault_defers_the_report(running, client, monkeypatch, fault):
    def fail(*_):
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr(running.service.engine, "learn", fail)
        assert client.codes(forward(ONE), ["spam@example.com"]) == [451]
    assert client.codes(forward(ONE), ["spam@example.com"]) == [250]


def test_the_filtering_listener_learns_nothing():
    with relaying() as (hop, running, client):
        assert client.codes(forward(ONE), ["spam@example.com"]) == [250]
        assert (len(hop.mailbox("spam@example.com")), lessons(running)) == (1, [])


def test_a_report_that_is_taken_in_part_is_refused_and_says_which_part(running, client):
    header = f"X-Bayesd: ham; probability=0.0100; id={'18f3' * 12}".encode()
    report = forward(header, ONE).replace(b"message/rfc822", b"text/rfc822-headers", 1)
    (reply,) = client.send(report, ["spam@example.com"], INBOX)
    assert reply.startswith("550-5.6.0 message 1: ")
    assert reply.endswith("550 5.6.0 1 of 2 messages taken")
    assert len(lessons(running)) == 1


def test_a_character_reference_of_any_length_is_no_fault_of_ours(client):
    report = message(body="&#" + "1234<b>" * 1200, headers="Content-Type: text/html\n")
    assert client.codes(report, ["spam@example.com"], INBOX) == [550]
