"""All 33,046 corpus messages through the running proxy."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.corpora import corpus
from tests.support.daemon import Daemon
from tests.support.mail import train
from tests.support.next_hop import NextHop
from tests.support.smtp import Client, unstamped, verdict_of

CLIENTS = 2


def as_sent(raw):
    return raw if raw.endswith(b"\r\n") else raw + b"\r\n"


def as_expected(sent):
    """Bare CR and LF made CRLF, and forged copies of our headers removed, a line at a time."""
    lines, kept, forged = sent.splitlines(), [], False
    end = lines.index(b"") if b"" in lines else len(lines)
    for line in lines[:end]:
        if not line.startswith((b" ", b"\t")):
            forged = re.match(rb"(?i)x-(bayesd|spam-flag|spam-status)\s*:", line)
        if not forged:
            kept.append(line)
    return b"\r\n".join([*kept, *lines[end:], b""])


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("name", "count"), [("spamassassin", 6_046), ("trec07", 20_000), ("chinese", 7_000)])
def test_every_message_is_scored_and_keeps_its_bytes(tmp_path, name, count):
    # Every other message goes with the line ends that it has on disk, and the rest as a mail server sends them.
    sent = [
        as_sent(raw if number % 2 else raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
        for number, (_, raw) in enumerate(corpus(name))
    ]
    train(tmp_path / "data")

    def send_share(first):
        with Client(daemon.address("proxy")) as client:
            for number in range(first, len(sent), CLIENTS):
                assert client.codes(sent[number], sender=f"{number}@example.org") == [250], number

    with NextHop() as hop, Daemon(tmp_path, "--relay", hop.url) as daemon, ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(send_share, range(CLIENTS)))
        assert daemon.metric("bayesd_messages_total") == count
    received = {int(each.mail[1:].partition(b"@")[0]): each.message for each in hop.received}
    assert len(hop.received) == len(received) == count
    assert [number for number, each in received.items() if verdict_of(each) == "unscored"] == []
    assert [number for number, each in received.items() if unstamped(each) != as_expected(sent[number])] == []
