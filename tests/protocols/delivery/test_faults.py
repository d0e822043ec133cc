"""No 250 for mail that the next hop did not take, and no 5xx but its own."""

import time
from itertools import product
from unittest.mock import Mock

import pytest
from prometheus_client import REGISTRY

from bayesd.protocols.delivery.connection import HopConnection
from tests.support.daemon import free_port
from tests.support.mail import message
from tests.support.next_hop import HANG_UP, STALL, NextHop
from tests.support.smtp import INBOX, SALES, Running, relaying

BOTH = [INBOX, SALES]
TEMPORARY, PERMANENT, TAKEN = "450 4.2.0 later", "550-5.7.1 never,\r\n550 5.7.1 ever", "250 2.0.0 queued at the hop"
sides = pytest.mark.parametrize(("incoming", "outgoing"), list(product(["smtp", "lmtp"], repeat=2)))


def faults():
    return REGISTRY.get_sample_value("bayesd_next_hop_faults_total")


@sides
def test_a_next_hop_that_refuses_or_fails_at_any_step(incoming, outgoing):
    steps = ["CONNECT", "LHLO" if outgoing == "lmtp" else "EHLO", "MAIL", "RCPT", "DATA", "BODY", "END"]
    actions = [
        TEMPORARY,
        PERMANENT,
        HANG_UP,
        "421 4.3.0 closing",
        "nonsense",
        "250 bare\rreturn",
        "250-" + "x" * 70_000,
    ]
    with relaying(NextHop(protocol=outgoing), proxy__protocol=incoming) as (hop, _, client):
        for step, action, pipelined in product(steps, actions, [True, False]):
            if (step == "END" and action.startswith("250")) or (step == "BODY" and action in (TEMPORARY, PERMANENT)):
                continue  # the first counts as taken, and the second cannot be told from a reply to the end
            hop.script = {step: action, "HELO": action}
            results = client.send(message(), BOTH, pipelined=pipelined)
            if step in steps[2:] and action in (TEMPORARY, PERMANENT):
                assert results == [action] * 2, (step, action)
            else:
                assert [result[:4] for result in results] == ["451 "] * 2, (step, action)
            assert not hop.mailbox(INBOX) + hop.mailbox(SALES)
            hop.hang_up()
        hop.script = {}
        assert client.codes(message(), BOTH) == [250, 250]


@pytest.mark.parametrize("step", ["CONNECT", "EHLO", "XFORWARD", "MAIL", "RCPT", "DATA", "BODY", "END"])
def test_a_silent_next_hop_defers(step):
    with relaying(NextHop({step: STALL}), proxy__relay_timeout=0.3) as (hop, _, client):
        before = faults()
        client.say("XFORWARD ADDR=192.0.2.1")
        assert client.codes(message(body="x" * 20_000_000 if step == "BODY" else "x")) == [451]
        assert faults() == before + 1
        assert not hop.mailbox(INBOX)


@pytest.mark.parametrize("relay", ["smtp://127.0.0.1:{port}", "lmtp://unix:{folder}/absent"])
def test_a_next_hop_that_is_down_defers_every_command(tmp_path, relay):
    with Running(proxy__relay=relay.format(port=free_port(), folder=tmp_path)) as running, running.client() as client:
        assert [reply[:3] for reply in client.envelope() + client.envelope(pipelined=False)] == ["451"] * 6


@pytest.mark.parametrize(
    "script",
    [
        {"DATA": "250 taken, it says"},
        {"DATA": "354 go on\r\n250 taken, it says"},
        {"RCPT": "354 go on"},
        {"END": "354 go on"},
    ],
)
def test_a_reply_out_of_place_is_not_acceptance(script):
    with relaying(NextHop(script)) as (_, _, client):
        assert client.codes(message()) == [451]


def test_354_with_no_recipient_is_not_passed_on():
    with relaying(NextHop({"RCPT": PERMANENT, "DATA": "354 go on"})) as (hop, _, client):
        assert [reply[:3] for reply in client.envelope()] == ["250", "550", "503"]
        assert client.say(f"RCPT TO:<{INBOX}>").startswith("451")
        assert hop.received == []


@sides
@pytest.mark.parametrize("refusal", [TEMPORARY, PERMANENT])
def test_each_recipient_hears_the_next_hops_reply_to_rcpt(incoming, outgoing, refusal):
    with relaying(NextHop({("RCPT", INBOX): refusal}, outgoing), proxy__protocol=incoming) as (hop, _, client):
        assert client.send(message(), BOTH) == [refusal, TAKEN]
        assert [each.delivered for each in hop.received] == [[SALES]]


@pytest.mark.parametrize(("failure", "code"), [(TEMPORARY, 450), (PERMANENT, 550), (HANG_UP, 451), (STALL, 451)])
def test_lmtp_keeps_the_results_that_came_before_a_failure(failure, code):
    hop = NextHop({("END", SALES): failure}, "lmtp")
    with relaying(hop, proxy__protocol="lmtp", proxy__relay_timeout=0.3) as (_, _, client):
        assert client.codes(message(), BOTH) == [250, code]


@pytest.mark.parametrize(
    "fates", [each for each in product([TAKEN, TEMPORARY, PERMANENT], repeat=3) if len(set(each)) > 1]
)
def test_smtp_to_lmtp_gives_each_recipient_their_own_fate_in_the_end(fates):
    fate = {f"desk{number}@example.com": each for number, each in enumerate(fates)}
    hop = NextHop({("END", address): each for address, each in fate.items()}, "lmtp")
    with relaying(hop) as (_, _, client):
        waiting, settled = list(fate), {}
        for _ in range(4):  # as a mail server retries
            results = dict(zip(waiting, client.send(message(), waiting), strict=True))
            settled |= {address: result[0] for address, result in results.items() if result[0] != "4"}
            waiting = [address for address in waiting if address not in settled]
        assert settled == {address: each[0] for address, each in fate.items() if each != TEMPORARY}
        assert [len(hop.mailbox(address)) for address in fate] == [each == TAKEN for each in fates]


def test_several_deferred_messages_of_one_sender_each_arrive_once():
    with relaying(NextHop({("END", SALES): TEMPORARY}, "lmtp")) as (hop, _, client):
        queue = {message(f"Number {number}"): BOTH for number in range(3)}
        for attempt in range(6):
            if attempt == 4:
                hop.script = {}
            for raw, due in queue.items():
                codes = client.codes(raw, due) if due else []
                queue[raw] = [address for address, code in zip(due, codes, strict=True) if code != 250]
        assert not any(queue.values())
        assert [len(hop.mailbox(address)) for address in BOTH] == [3, 3]


def test_another_message_is_not_taken_for_the_retry():
    with relaying(NextHop({("END", SALES): TEMPORARY}, "lmtp")) as (hop, _, client):
        assert client.codes(message("One"), BOTH) == [451, 451]
        assert client.codes(message("Two")) == [250]
        assert len(hop.mailbox(INBOX)) == 2


async def test_an_overlong_reply_breaks_the_link_even_if_it_comes_in_one_read():
    link = HopConnection(timeout=60, on_lost=lambda _: None)
    link.connection_made(Mock())
    link.data_received(b"220-" + b"x" * 70_000 + b"\r\n220 hello\r\n")
    assert await link.replies() == []
    assert link.fault.startswith("spoke out of turn")


def test_a_next_hop_has_ten_times_as_long_to_answer_the_final_dot():
    class Slow(NextHop):
        def action(self, step, default, address=None):
            time.sleep(0.7 * (step == "END"))
            return default

    with relaying(Slow(), proxy__relay_timeout=0.5) as (hop, _, client):
        assert client.codes(message()) == [250]
    assert len(hop.received) == 1
