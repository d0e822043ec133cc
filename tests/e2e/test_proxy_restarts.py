"""Reloads and a stop under load."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message
from tests.support.next_hop import NextHop
from tests.support.smtp import INBOX, Client, unstamped


def test_every_message_that_is_begun_arrives_exactly_once(tmp_path):
    serial, begun = itertools.count(), []

    def send_until_stopped(address):
        """As Postfix does, probe a kept connection with RSET and connect again if that fails."""
        for _ in range(1000):
            try:
                client = Client(address)
            except (ConnectionError, AssertionError):
                return
            with client:
                while client.say("RSET").startswith("250"):
                    begun.append(raw := message(f"Number {next(serial)}"))
                    assert client.codes(raw, pipelined=False) == [250]

    with NextHop() as hop, ThreadPoolExecutor(4) as pool:
        with Daemon(tmp_path, "--relay", hop.url, "--workers", 2) as daemon:
            senders = [pool.submit(send_until_stopped, daemon.address("proxy")) for _ in range(4)]
            wait_for(lambda: len(hop.received) > 50)
            links = len(hop.connections)
            daemon.process.send_signal(signal.SIGHUP)
            wait_for(lambda: b"QUIT" in hop.commands and len(hop.connections) > links, 60)
            reloaded_at = len(hop.received)
            wait_for(lambda: len(hop.received) > reloaded_at + 50)
        for sender in senders:
            sender.result()
    assert sorted(map(unstamped, hop.mailbox(INBOX))) == sorted(begun)
