"""The dialogue with the client."""

import logging
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.daemon import wait_for
from tests.support.mail import message
from tests.support.next_hop import NextHop
from tests.support.smtp import INBOX, SENDER, Running, relaying, unstamped

MAIL, RCPT = f"MAIL FROM:<{SENDER}>", f"RCPT TO:<{INBOX}>"
SCRIPT = {("RCPT", "gone@example.com"): "550 5.1.1 gone", ("RCPT", "full@example.com"): "452 4.2.2 full"}
seeded = settings(max_examples=80)


@pytest.fixture(scope="module")
def hop():
    with NextHop(SCRIPT) as hop:
        yield hop


@pytest.fixture(scope="module")
def running(hop):
    with Running(proxy__relay=hop.url, limits__recipients=3) as running:
        yield running


def test_the_extensions_are_offered(running):
    with running.client() as client:
        assert set(client.extensions[1:]) == {
            *("PIPELINING", "SIZE 67108864", "8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES"),
            "XFORWARD NAME ADDR PORT PROTO HELO IDENT SOURCE",
        }


@pytest.mark.parametrize("pipelined", [True, False])
@pytest.mark.parametrize(
    "transcript",
    [
        [("NOOP", 250), ("HELP", 250), ("HELP mail", 250), ("VRFY a", 252), ("EXPN a", 502), ("QUIT", 221)],
        [("AUTH PLAIN", 500), ("", 500), ("STARTTLS", 502), ("EHLO", 501), ("HELO a", 250)],
        [(RCPT, 503), ("DATA", 503), (MAIL, 250), ("DATA", 503), (MAIL, 503), ("XFORWARD ADDR=a", 503), (RCPT, 250)],
        [("MAIL", 501), ("MAIL TO:<a>", 501), (MAIL, 250), ("RCPT TO:<>", 501), (RCPT, 250), ("DATA now", 501)],
        [(MAIL, 250), (RCPT, 250), ("RSET", 250), ("DATA", 503), (MAIL, 250), ("EHLO a", 250), (RCPT, 503)],
        [("XFORWARD", 501), ("XFORWARD LOGIN=a", 501), ("xforward addr=a", 250), ("mail from: a@example.org", 250)],
        [(MAIL, 250), ("RCPT TO:<gone@example.com>", 550), ("DATA", 503)],
        [(MAIL, 250), ("RCPT TO:<full@example.com>", 452), ("DATA", 451)],
        [(MAIL, 250), ("RCPT TO:<gone@example.com>", 550), *[(RCPT, 250)] * 3, (RCPT, 452), ("DATA", 354)],
        [(f"{MAIL} SIZE=67108865", 552), (RCPT, 503), (f"{MAIL} SIZE=67108864", 250)],
        [(MAIL, 250), (f"{RCPT}\rDATA", 500), (f"{RCPT}\0", 500), ("NOOP " + "x" * 300_000, 500), (RCPT, 250)],
    ],
)
def test_transcripts(running, transcript, pipelined):
    lines, codes = zip(*transcript, strict=True)
    with running.client() as client:
        replies = client.pipeline(*lines) if pipelined else map(client.say, lines)
        assert tuple(int(reply[:3]) for reply in replies) == codes


def test_mail_needs_a_hello_and_lmtp_its_own():
    with Running(proxy__protocol="lmtp") as running, running.client(hello=False) as client:
        assert " LMTP " in client.reply()
        replies = client.pipeline(MAIL, "LHLO a", MAIL)
        assert [reply[:3] for reply in replies] == ["503", "250", "250"]


@pytest.mark.parametrize(("protocol", "hello"), [("lmtp", "EHLO"), ("lmtp", "HELO"), ("smtp", "LHLO")])
def test_the_other_protocol_is_deferred_and_not_bounced(protocol, hello, caplog):
    with Running(proxy__protocol=protocol) as running, running.client(hello=False) as client:
        client.reply()
        assert [client.say(f"{hello} a")[:9], client.reply()] == ["421 4.3.5", ""]
    assert "proxy.protocol" in caplog.text


def test_a_client_that_talks_nonsense_is_sent_away(running):
    with running.client() as client:
        assert [reply[:3] for reply in client.pipeline(*["GET /"] * 22)] == ["500"] * 20 + ["421", ""]


def converse(running, hop, stream, size):
    hop.received.clear()
    with running.client() as client:
        client.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(stream), size):
            client.sock.sendall(stream[start : start + size])
        client.sock.shutdown(socket.SHUT_WR)
        replies = list(iter(client.reply, ""))
    return replies, [(each.mail, each.rcpts, unstamped(each.message)) for each in hop.received]


STEPS = [MAIL, RCPT, "RCPT TO:<gone@example.com>", "RCPT TO:<full@example.com>", "DATA", "RSET", ".", "..", "a\n.\rb"]


@seeded
@given(st.lists(st.sampled_from([*STEPS, f"{MAIL}\r\n{RCPT}\r\nDATA"]), max_size=9))
def test_a_dialogue_is_the_same_whole_or_a_byte_at_a_time(running, hop, lines):
    stream = "".join(f"{line}\r\n" for line in [*lines, "."]).encode()
    assert converse(running, hop, stream, 1) == converse(running, hop, stream, len(stream))


@pytest.mark.parametrize("end", [b"\n.\n", b"\r.\r", b"\n.\r\n", b"\r\n.\n", b"\r.\r\n", b"\r\n.\r", b"\r\n\0.\r\n"])
def test_no_second_message_can_be_smuggled(running, hop, end):
    envelope = f"{MAIL}\r\n{RCPT}\r\nDATA\r\n".encode()
    replies, received = converse(running, hop, envelope + b"\r\none" + end + envelope + b"two\r\n.\r\n", 1000)
    assert [reply[:3] for reply in replies] == ["250", "250", "354", "250"]
    ((_, _, body),) = received
    assert body.endswith(envelope + b"two\r\n")


@seeded
@given(text=st.lists(st.sampled_from([*'\r\0\x1b\x85\u2028\udcff "<>\\', "RSET", "X-Added: 1", "+0D+0A"])).map("".join))
def test_envelope_text_adds_no_header_command_or_log_line(running, hop, text):
    lines = []
    handler, log = logging.Handler(), logging.getLogger("bayesd")
    handler.emit = lambda record: lines.append(record.getMessage())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    hop.commands.clear()
    hop.received.clear()
    try:
        with running.client() as client:
            client.say(f"XFORWARD HELO=a{text}")
            (code,) = client.codes(message(), [f"b{text}@example.com"], f"c{text}@example.org")
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
    assert [unstamped(each.message) for each in hop.received] == [message()] * (code == 250)
    assert {line.split()[0] for line in hop.commands} <= {b"EHLO", b"XFORWARD", b"MAIL", b"RCPT", b"DATA", b"QUIT"}
    assert lines and all(line.isprintable() for line in lines)


def test_a_message_cut_short_is_not_passed_on():
    with relaying() as (hop, running, client):
        client.envelope()
        client.sock.sendall(message())
        client.sock.shutdown(socket.SHUT_WR)
        assert client.reply() == ""
        wait_for(lambda: not running.listener.connections and hop.connections[0].fileno() < 0)
        assert hop.received == []


def test_every_reply_but_a_greeting_has_an_enhanced_code(running):
    with running.client(hello=False) as client:
        client.reply()
        said = client.pipeline(
            MAIL, "HELO", "HELO a", "NOOP", "RSET", "RSET x", "HELP", "HELP MAIL", "HELP X", "EXPN a"
        )
    codes = ["503 5.5.1", "501 5.5.4", None, "250 2.0.0", "250 2.0.0", "501 5.5.4", "250 2.0.0", "250 2.0.0"]
    assert [each[:9] if each[5] == "." else None for each in said] == [*codes, "501 5.5.4", "502 5.5.1"]


def test_failed_commands_are_logged_but_never_unknown_text(running, caplog):
    with running.client() as client:
        client.pipeline(MAIL, RCPT, "RCPT TO:<gone@example.com>", "c2VjcmV0", MAIL)
    assert [(each.levelname, each.message) for each in caplog.records] == [
        ("WARNING", "client=127.0.0.1 command='RCPT gone@example.com' result='550 5.1.1 gone'"),
        ("WARNING", "client=127.0.0.1 command='' result='500 5.5.2 Command not recognized'"),
        ("WARNING", "client=127.0.0.1 command='MAIL' result='503 5.5.1 Not allowed within a mail transaction'"),
    ]
