"""What reaches the next hop, and over which connection."""

import pytest

from tests.support.daemon import wait_for
from tests.support.mail import message
from tests.support.next_hop import HANG_UP, NextHop
from tests.support.smtp import INBOX, SALES, SENDER, relaying, unstamped

MAIL = f"<{SENDER}> size=200 BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=Id+2B1 AUTH=<> X-Own=Kept"
RCPT = f"<{INBOX}> NOTIFY=SUCCESS,FAILURE ORCPT=rfc822;Info+2Bx@example.com"
EIGHT_BIT = message("Grüße", "Grüße\n.\n..\n" + "long " * 50_000) + b"\0\xff\r\n"


@pytest.mark.parametrize("unix", [False, True])
@pytest.mark.parametrize("outgoing", ["smtp", "lmtp"])
@pytest.mark.parametrize("incoming", ["smtp", "lmtp"])
def test_mail_crosses_unchanged_on_one_connection(tmp_path, incoming, outgoing, unix):
    hop = NextHop(protocol=outgoing, path=unix and tmp_path / "out")
    with relaying(hop, proxy__protocol=incoming, path=unix and tmp_path / "in") as (hop, _, client):
        sent = [message(), EIGHT_BIT, b"", b".\r\n", message(body=".dot\n" * 500_000)]
        for number, each in enumerate(sent):
            assert client.send(each, [INBOX, SALES], pipelined=number % 2) == ["250 2.0.0 queued at the hop"] * 2
        assert [unstamped(each) for each in hop.mailbox(INBOX)] == sent
        assert hop.mailbox(SALES) == hop.mailbox(INBOX)
        assert len(hop.connections) == 1


def test_addresses_are_untouched():
    odd = [
        '"a..b"@example.com',
        '"a> b\\""@example.com',
        "=?utf-8?q?x?=@Example.COM",
        "büro@例え.example",
        "Postmaster",
    ]
    odd += ["@relay.example:a@[127.0.0.1]", "caf\udce9@example.com", 'a"b@example.com']
    with relaying() as (hop, _, client):
        assert client.codes(message(), odd, sender="") == [250] * len(odd)
        assert hop.received[0].mail == b"<>"
        assert hop.received[0].rcpts == [f"<{each}>".encode(errors="surrogateescape") for each in odd]


def send_with_parameters(client):
    client.pipeline("XFORWARD NAME=mx.example.org ADDR=192.0.2.1 PORT=25", "XFORWARD HELO=a+20b")
    client.pipeline(f"MAIL FROM:{MAIL}", f"RCPT TO:{RCPT}", "DATA")
    assert client.data(EIGHT_BIT)[0].startswith("250")


def test_parameters_pass_and_xforward_lasts_for_one_message():
    with relaying() as (hop, _, client):
        send_with_parameters(client)
        client.send(message())
        first, second = hop.received
        assert (first.mail.decode(), first.rcpts[0].decode()) == (MAIL, RCPT)
        assert (first.xforward, second.xforward) == ([b"NAME=mx.example.org", b"ADDR=192.0.2.1", b"HELO=a+20b"], [])


def test_long_xforward_attributes_take_several_commands():
    with relaying() as (hop, _, client):
        client.pipeline(*(f"XFORWARD {name}={'a' * 255}" for name in ("NAME", "HELO")))
        client.send(message())
        assert len(hop.received[0].xforward) == 2
        assert max(map(len, hop.commands)) <= 510


@pytest.mark.parametrize("options", [{"extensions": ()}, {"script": {"EHLO": "502 what?"}}])
def test_a_next_hop_without_extensions_gets_the_same_bytes(options):
    with relaying(NextHop(**options)) as (hop, _, client):
        send_with_parameters(client)
        (got,) = hop.received
        assert (got.mail.decode(), got.rcpts[0].decode(), got.xforward) == (f"<{SENDER}> X-Own=Kept", f"<{INBOX}>", [])
        assert unstamped(got.message) == EIGHT_BIT


def test_an_address_that_the_next_hop_cannot_take_is_deferred():
    with relaying(NextHop(extensions=["PIPELINING"])) as (hop, _, client):
        replies = client.pipeline("MAIL FROM:<büro@example.org> SMTPUTF8", f"RCPT TO:<{INBOX}>", "DATA")
        assert [reply[:3] for reply in replies] == ["451"] * 3
        replies = client.pipeline("MAIL FROM:<> SMTPUTF8", "RCPT TO:<büro@example.com>", f"RCPT TO:<{INBOX}>", "DATA")
        assert [reply[:3] for reply in replies] == ["250", "451", "250", "354"]
        client.data(message())
        assert [each.delivered for each in hop.received] == [[INBOX]]


def test_an_abandoned_transaction_leaves_nothing_for_the_next():
    with relaying() as (hop, _, client):
        client.pipeline("XFORWARD ADDR=192.0.2.1", "MAIL FROM:<>", f"RCPT TO:<{SALES}>", "RSET")
        assert client.codes(message()) == [250]
        assert [(each.delivered, each.xforward) for each in hop.received] == [([INBOX], [])]


class Once(dict):
    """A script whose steps are each taken one time."""

    def get(self, step, default=None):
        return self.pop(step, default)


@pytest.mark.parametrize("pipelined", [True, False])
@pytest.mark.parametrize("action", [HANG_UP, "421 4.4.2 timeout", None])
def test_a_stale_connection_fails_no_mail(action, pipelined):
    with relaying() as (hop, _, client):
        client.send(message())
        if action:
            hop.script = Once(MAIL=action)
        else:
            hop.hang_up()
        assert client.codes(message(), pipelined=pipelined) == [250]
        assert (len(hop.received), len(hop.connections)) == (2, 2)


def test_a_next_hop_that_tires_of_a_slow_client_is_asked_again():
    with relaying() as (hop, running, client):
        client.envelope([INBOX, SALES])
        hop.hang_up()
        wait_for(lambda: not running.listener.destination._pool._connections)
        assert client.data(message())[0].startswith("250")
        assert [each.delivered for each in hop.received] == [[INBOX, SALES]]


def test_an_idle_connection_is_given_back():
    with relaying() as (hop, _, client):
        client.send(message())
        wait_for(lambda: hop.commands[-1] == b"QUIT")
