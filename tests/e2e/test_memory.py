"""A worker's memory does not follow the size of messages, nor their shape, and all that clients send is counted."""

import base64
import json
import re
import socket
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest

from bayesd.config import MB
from tests.support import spamd
from tests.support.api import Api
from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message
from tests.support.milter import MilterClient, frame, offer
from tests.support.next_hop import NextHop
from tests.support.smtp import Client, unstamped

ALL_LISTENERS = "--milter", "127.0.0.1:0", "--spamd", "127.0.0.1:0"


@cache
def large():
    line = base64.b64encode(bytes(range(57))) + b"\r\n"
    head = b'From: office@example.org\r\nSubject: Plans\r\nContent-Type: multipart/mixed; boundary="b"\r\n\r\n'
    attachment = b"Content-Type: application/zip\r\nContent-Transfer-Encoding: base64\r\n\r\n" + line * (40 * MB // 78)
    return head + b"--b\r\n" + attachment + "--b\r\n\r\n.Here they are: 😀\r\n--b--\r\n".encode()


@pytest.fixture(scope="module")
def hop():
    with NextHop() as hop:
        yield hop


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, hop):
    with Daemon(tmp_path_factory.mktemp("memory"), "--relay", hop.url, *ALL_LISTENERS) as daemon:
        with Client(daemon.address("proxy")) as client:
            client.send(message())
        yield daemon
    assert "Traceback" not in daemon.log


@contextmanager
def growing_by_less_than(megabytes, daemon):
    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1]) / 1024

    folder = Path(f"/proc/{daemon.children('worker')[0].pid}")
    (folder / "clear_refs").write_text("5")  # resets the peak
    before = peak()
    yield
    assert peak() - before < megabytes


def by_smtp(daemon):
    with Client(daemon.address("proxy")) as client:
        return client.codes(large()) == [250]


def by_feedback(daemon):
    head = b'Content-Type: multipart/mixed; boundary="r"\r\n\r\n--r\r\nContent-Type: message/rfc822\r\n\r\n'
    with Client(daemon.address("feedback")) as client:
        return client.codes(head + large() + b"\r\n--r--\r\n", ["ham@example.com"]) == [250]


def by_milter(daemon):
    with MilterClient(daemon.address("milter")) as client:
        return client.send(large())[-1] == (b"a", b"")


def by_spamd(daemon, encode=lambda data: [data]):
    head, _, body = spamd.exchange(daemon.address("spamd"), spamd.request("PROCESS", *encode(large()))).partition(
        b"\r\n\r\n"
    )
    return b"Content-length: %d\r\n" % len(body) in head and unstamped(body) == large()


def by_compressed_spamd(daemon):
    return by_spamd(daemon, lambda data: [cache(zlib.compress)(data, 1), "Compress: zlib"])


def by_http(daemon):
    return "verdict" in Api(daemon).post("/api/score", large())


def by_json(daemon):
    body = json.dumps({"message": large().decode()}).encode()
    answer = Api(daemon).request("POST", "/api/explain", body, {"Content-Type": "application/json"})
    return answer.body["extract"]["text"] == ".Here they are: 😀"


def by_lesson(daemon):
    """As a mailbox has it, with another filter's verdict to take off."""
    saved = b"From office@example.org Thu Jan  1 00:00:00 2026\r\nX-Other-Filter: spam\r\n" + large()
    return "outcome" in Api(daemon).post("/api/learn", saved, label="spam")


def by_filter(daemon):
    done = daemon.run("filter", stdin=large())
    return unstamped(done.stdout) == large()


@pytest.mark.parametrize(
    "send", [by_smtp, by_feedback, by_milter, by_spamd, by_compressed_spamd, by_http, by_json, by_lesson, by_filter]
)
def test_twelve_messages_of_40_mb_at_once_add_under_60_mb(daemon, hop, send):
    hop.received.clear()
    with growing_by_less_than(60, daemon), ThreadPoolExecutor(12) as clients:
        assert all(clients.map(send, [daemon] * 12))
    assert [unstamped(each.message) == large() for each in hop.received] == [True] * 12 * (send is by_smtp)
    assert not [file for file in daemon.data.iterdir() if file.name.startswith("tmp")]


def test_a_header_of_forged_fields_takes_no_more_memory_than_a_body(daemon, hop):
    with growing_by_less_than(60, daemon), Client(daemon.address("proxy")) as client:
        assert client.codes(b"X-Bayesd:\r\n" * 3_000_000 + b"X-Bayesd:\r\nab:\r\n" * 500_000 + message()) == [250]
    assert unstamped(hop.received[-1].message) == b"ab:\r\n" * 500_000 + message()


def test_small_mail_passes_while_a_milter_header_without_end_is_refused(daemon):
    with growing_by_less_than(60, daemon), MilterClient(daemon.address("milter")) as flood:
        sender = threading.Thread(target=flood.socket.sendall, args=[frame(b"L", b"ab\0\0") * 2_000_000])
        sender.start()
        with MilterClient(daemon.address("milter")) as client:
            assert client.send(message())[-1] == (b"a", b"")
        sender.join()
        flood.socket.sendall(frame(b"E"))
        assert flood.read()[1].startswith(b"552 5.3.4 ")


UNFINISHED = {
    "proxy": b"EHLO a\r\nMAIL FROM:<>\r\n" + (b"RCPT TO:<a@example.com>" + b" x" * 2000 + b"\r\n") * 200,
    "milter": offer() + frame(b"L", b"x" * MB)[: MB - 10].replace(b"\0\x10\0\x01", b"\0\x10\0\0", 1),
    "http": b"GET /healthz HTTP/1.1\r\n" + b"".join(b"X-%d: %b\r\n" % (each, b"x" * 8000) for each in range(60)),
}


@pytest.mark.parametrize("listener", UNFINISHED)
def test_what_is_not_yet_a_message_counts_as_buffered_and_is_given_back(tmp_path, listener):
    settings = "[limits]\nmessage_mb = 4\nbuffered_mb = 4"
    flags = "--relay", f"maildir:{tmp_path}/mail", *ALL_LISTENERS
    with Daemon(tmp_path, *flags, settings=settings) as daemon:
        with growing_by_less_than(30, daemon), ExitStack() as stack:
            for _ in range(60):
                client = stack.enter_context(socket.create_connection(daemon.address(listener), timeout=30))
                with suppress(ConnectionError):
                    client.sendall(UNFINISHED[listener])
                Api(daemon).get("/healthz")
            wait_for(lambda: daemon.metric("bayesd_refusals_total", limit="buffered") >= 50)
        wait_for(lambda: Api(daemon).request("POST", "/api/score", b"x" * 4 * MB).status == 200)
