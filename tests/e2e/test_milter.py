import signal
import socket
from contextlib import closing
from functools import partial

import pytest

from bayesd.store.ledger import Ledger
from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message, samples, train
from tests.support.milter import MilterClient, added_headers, encode, frame, message_steps, offer, split_frames

SPAM, HAM = samples("spam", 1, seed=1)[0], samples("ham", 1, seed=1)[0]
MILTER = ("--milter", "127.0.0.1:0")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    settings = "milter.learn_outgoing = true\n[limits]\nmessage_mb = 1\nbuffered_mb = 2"
    daemon = Daemon(tmp_path_factory.mktemp("milter"), *MILTER, settings=settings)
    train(daemon.data)
    with daemon:
        yield daemon


@pytest.fixture
def client(daemon):
    with MilterClient(daemon.address("milter")) as client:
        yield client


def verdict(frames):
    assert frames[-1] == (b"a", b"")
    return added_headers(frames)["X-Bayesd"].partition(";")[0]


@pytest.mark.parametrize("options", [{}, {"version": 2, "actions": 0x3F, "steps": 0x7F}], ids=["new", "old"])
def test_several_messages_and_an_abort_share_a_connection(daemon, options):
    before = daemon.metric("bayesd_messages_total", protocol="milter")
    with MilterClient(daemon.address("milter"), **options) as client:
        assert verdict(client.send(SPAM)) == "spam"
        client.say([*message_steps(SPAM, client.steps)[:-1], (b"A", b"")])
        assert verdict(client.send(HAM)) == "ham"
        client.say([(b"Q", b"")])
        assert client.read() == (b"", b"")
    assert daemon.metric("bayesd_messages_total", protocol="milter") == before + 2


def test_messages_sent_ahead_of_a_half_close_are_answered_in_order(client):
    large = SPAM + b"\r\n" * 200_000
    client.socket.sendall(encode(message_steps(large, client.steps) + message_steps(HAM, client.steps)))
    client.socket.shutdown(socket.SHUT_WR)
    assert [verdict(client.answer()), verdict(client.answer()), client.read()] == ["spam", "ham", (b"", b"")]


def test_an_oversized_message_is_refused_and_the_connection_lives(daemon, client):
    assert client.send(HAM + bytes(3_000_000))[0][1].startswith(b"552 5.3.4 ")
    assert verdict(client.send(HAM)) == "ham"
    assert daemon.metric("bayesd_refusals_total", limit="size") == 1


def test_mail_waits_while_the_buffers_are_full(daemon, client):
    large = message(body="word " * 160_000)
    acknowledged = partial(MilterClient, daemon.address("milter"), steps=0)  # so that the probe cannot overtake them
    with acknowledged() as first, acknowledged() as second:
        for holder in (first, second):
            holder.say(message_steps(large, holder.steps)[:-1])
        assert client.send(large)[0][1].startswith(b"452 4.3.1 ")
    wait_for(lambda: client.send(large)[-1] == (b"a", b""))


@pytest.mark.parametrize(
    "data",
    [
        b"EHLO client.example.org\r\n",
        offer() + frame(b"?"),
        offer() + b"\x7f\0\0\0B",
        offer() + frame(b"B", b"abc")[:-1],
    ],
    ids=["not milter", "unknown", "oversized", "truncated"],
)
def test_a_bad_frame_gets_an_error_and_a_close_and_harms_nothing(daemon, client, data):
    with socket.create_connection(daemon.address("milter"), timeout=60) as link, link.makefile("rb") as replies:
        link.sendall(data)
        link.shutdown(socket.SHUT_WR)
        assert split_frames(replies.read())[-1][1].startswith(b"451 4.5.0 Milter protocol error: ")
    assert verdict(client.send(SPAM)) == "spam"


def test_only_a_logins_own_words_are_learned(daemon, client):
    before = daemon.status()["ham"]
    attached = message(headers="Content-Type: message/rfc822\n", body="") + HAM
    client.send(HAM)
    for passed_on in (SPAM, attached, b"X-Bayesd: ham\r\n" + HAM, b"Resent-From: sales@example.com\r\n" + HAM):
        client.send(passed_on, login="sales@example.com")
    client.send(HAM.replace(b"Subject: ", b"Subject: Fwd: "), login="sales@example.com")
    client.send(HAM, login="sales@example.com", recipients=["Spam@example.com"])
    own = samples("ham", 1, seed=3)[0]
    assert verdict(client.send(own, login="sales@example.com")) == "ham"
    wait_for(lambda: daemon.metric("bayesd_feedback_total", route="milter"))
    assert daemon.status()["ham"] == before + 1
    assert daemon.log.count("route=milter user='sales@example.com' outcome=learned") == 1
    with closing(Ledger(daemon.data)) as ledger, ledger.read() as snapshot:
        assert snapshot.memory("sales@example.com") is None
    daemon.run("check")


def test_a_users_report_is_not_rejected_as_spam(data, tmp_path):
    daemon = Daemon(tmp_path, *MILTER, settings="actions.reject_above = 0.5")
    with daemon, MilterClient(daemon.address("milter")) as client:
        assert verdict(client.send(SPAM, login="sales@example.com", recipients=["spam@example.com"])) == "spam"
        assert client.send(SPAM, recipients=["spam@example.com"])[0][1].startswith(b"550 ")
        assert client.send(SPAM, login="sales", recipients=["spam@example.com", "a@example.org"])[0][1].startswith(
            b"550 "
        )


@pytest.mark.parametrize(
    ("recipients", "is_rejected"),
    [([], True), (["spam@example.com"], False), (["spam@example.com", "a@example.org"], True)],
    ids=["none", "at the limit", "past the limit"],
)
def test_mail_is_a_report_only_if_all_its_recipients_are_known(data, tmp_path, recipients, is_rejected):
    daemon = Daemon(tmp_path, *MILTER, settings="actions.reject_above = 0.5\nlimits.recipients = 1")
    with daemon, MilterClient(daemon.address("milter")) as client:
        assert client.send(SPAM, login="sales", recipients=recipients)[0][1].startswith(b"550 ") == is_rejected


def test_shadow_mode_adds_one_header_and_by_default_nothing_is_learned(tmp_path):
    daemon = Daemon(tmp_path, *MILTER, settings="headers.shadow = true")
    with daemon, MilterClient(daemon.address("milter")) as client:
        frames = client.send(b"X-Spam-Flag: YES\r\nX-Bayesd: ham\r\n" + HAM)
        client.send(HAM, login="sales@example.com")
        assert "result='accepted' login='sales@example.com'" in daemon.log
    assert [data for command, data in frames if command == b"m"] == [b"\0\0\0\1x-bayesd\0\0"]
    assert list(added_headers(frames)) == ["X-Bayesd"]
    assert daemon.status()["ham"] == 0


def test_a_client_that_stalls_within_a_frame_is_dropped(tmp_path):
    daemon = Daemon(tmp_path, *MILTER, settings="limits.idle_seconds = 2")
    with daemon, MilterClient(daemon.address("milter")) as quiet, MilterClient(daemon.address("milter")) as stalled:
        stalled.socket.sendall(frame(b"M", b"<>\0")[:-1])
        assert [stalled.read()[1][:4], stalled.read()] == [b"451 ", (b"", b"")]
        assert verdict(quiet.send(HAM)) == "unsure"


def test_a_stop_lets_a_message_finish(tmp_path):
    with Daemon(tmp_path, *MILTER) as daemon, MilterClient(address := daemon.address("milter")) as client:
        client.send(HAM)
        *start, end = message_steps(HAM, client.steps)
        client.say(start)
        with socket.create_connection(address, timeout=60) as idle:
            idle.sendall(offer())
            assert idle.recv(1000)
            daemon.process.send_signal(signal.SIGTERM)
            assert idle.recv(1000) == b""
        client.say([end])
        assert verdict(client.answer()) == "unsure"
        assert daemon.process.wait(60) == 0


def test_a_login_that_sends_spam_is_named_and_its_mail_teaches_nothing(data, tmp_path):
    stolen = "stolen@example.com"
    daemon = Daemon(tmp_path, *MILTER, settings="milter.learn_outgoing = true")
    with daemon, MilterClient(daemon.address("milter")) as client:
        for raw in samples("spam", 8, seed=4):
            client.send(raw, login="sales@example.com", recipients=["spam@example.com"])
            client.send(raw, login=stolen, recipients=["office@example.org"])
        wait_for(lambda: daemon.metric("bayesd_login_sent_spam", login=stolen) == 8)
        assert daemon.metric("bayesd_login_sent_spam") == 8
        assert daemon.metric("bayesd_problem", problem="login_sends_spam") == 1
        assert stolen.encode() in daemon.run("doctor", code=None).stdout
        assert daemon.run("history", "--user", stolen).stdout == b""
        daemon.run("erase", "--user", stolen, "--yes")
        wait_for(lambda: daemon.metric("bayesd_login_sent_spam") == 0)
