"""Limits, timers and stops, on both listeners."""

import select
import socket
import threading
from contextlib import ExitStack
from itertools import count

import pytest

from bayesd.config import MB
from bayesd.protocols import feedback, proxy
from tests.support.daemon import wait_for
from tests.support.mail import message
from tests.support.next_hop import STALL, NextHop
from tests.support.smtp import INBOX, SALES, Running, relaying

both = pytest.mark.parametrize("protocol", [proxy, feedback])
SPAM = ["spam@example.com"]


def of_size(size):
    head = message()
    return head + b"x" * (size - len(head) - 2) + b"\r\n"


def test_the_size_limit_is_exact_and_every_lmtp_recipient_hears_of_it():
    with relaying(limits__message_mb=1, proxy__protocol="lmtp") as (hop, _, client):
        assert client.codes(of_size(MB + 1), [INBOX, SALES]) == [552, 552]
        assert client.codes(of_size(5 * MB)) == [552]
        assert client.codes(of_size(MB)) == [250]
        assert len(hop.received) == 1


@both
def test_memory_is_shared_out_and_given_back(protocol):
    with Running(protocol, limits__message_mb=1, limits__buffered_mb=1) as running, running.client() as client:
        capacity = running.service.capacity
        with running.client() as hog:
            hog.envelope(SPAM)
            hog.sock.sendall(b"x" * (MB - 100))
            wait_for(lambda: capacity.buffered == MB - 100)
            assert client.codes(of_size(1000), SPAM) == [452]
        wait_for(lambda: capacity.buffered == 0)
        assert client.codes(of_size(MB), SPAM) == [250 if protocol is proxy else 550]
        assert capacity.buffered == 0


@both
def test_connections_past_the_limit_are_deferred(protocol):
    with Running(protocol, limits__connections=2) as running, running.client():
        with running.client(), running.client(hello=False) as third:
            assert (third.reply()[:9], third.reply()) == ("421 4.3.2", "")
        wait_for(lambda: len(running.listener.connections) == 1)
        with running.client() as client:
            assert client.say("NOOP").startswith("250")


@both
def test_only_listed_networks_are_served(protocol):
    with Running(protocol, server__networks=["192.0.2.0/24"]) as running, running.client(hello=False) as client:
        assert "server.networks" in client.reply()
        assert client.reply() == ""


@both
def test_a_command_that_never_ends_buys_no_time(protocol):
    with Running(protocol, limits__idle_seconds=1) as running, running.client() as client:
        wait_for(lambda: select.select([client.sock], [], [], 0.05)[0] or client.sock.sendall(b"x" * 1000))
        assert client.reply().startswith("421 4.4.2 Idle")


def test_a_steady_sender_outlasts_the_idle_limit_but_not_the_message_limit():
    with Running(limits__idle_seconds=1.5, limits__message_seconds=2.5) as running, running.client() as client:
        client.envelope()
        wait_for(lambda: select.select([client.sock], [], [], 0.05)[0] or client.sock.sendall(b"more\r\n"))
        assert client.reply().startswith("421 4.4.2 The message took too long")


def test_waiting_for_the_next_hop_is_not_idleness():
    with relaying(NextHop({"END": STALL}), limits__idle_seconds=1, proxy__relay_timeout=0.2) as (_, _, client):
        assert client.codes(message()) == [451]


def test_a_client_that_never_reads_is_not_buffered_for_and_is_cut_off():
    with Running(limits__idle_seconds=1) as running, running.client() as client:
        (session,) = running.listener.connections
        waiting = []
        with pytest.raises(ConnectionError):
            for _ in range(10_000):
                client.sock.sendall(b"EHLO a\r\n" * 1000)
                waiting.append(session.transport.get_write_buffer_size())
        assert max(waiting) < 10 * MB
        wait_for(lambda: not running.listener.connections)


def test_a_crowd_is_answered_while_others_keep_the_loop_busy():
    """Each turn of the loop is made long, as under load. At one client a turn, the last would wait a minute."""
    calm, turns = threading.Event(), count()
    with Running(limits__connections=50) as running, ExitStack() as stack:
        loop = running.listener.loop

        def work():
            next(turns)
            if not calm.wait(0.2):
                loop.call_soon(work)

        loop.call_soon_threadsafe(work)
        stack.callback(calm.set)
        crowd = [stack.enter_context(running.client(hello=False)) for _ in range(300)]
        assert sorted(client.reply()[:3] for client in crowd) == ["220"] * 50 + ["421"] * 250
        assert next(turns) < 150


def test_a_stop_finishes_transactions_and_closes_idle_connections():
    with relaying() as (hop, running, sending), running.client() as idle:
        sending.envelope()
        stopped = running.start(running.listener.stop())
        assert idle.reply().startswith("421 4.3.2")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(running.address)
        assert not stopped.done()
        assert sending.data(message())[0].startswith("250")
        assert sending.say("RSET").startswith("421 4.3.2")
        stopped.result(30)
        assert len(hop.mailbox(INBOX)) == 1


def test_a_stop_leaves_a_unix_socket_for_other_workers(tmp_path):
    with Running(path=tmp_path / "socket") as running, running.client() as client:
        assert client.codes(message()) == [250]
    assert (tmp_path / "socket").is_socket()
