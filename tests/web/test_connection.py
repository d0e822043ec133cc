import http.client
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message
from tests.support.programs import program

MB = 1024 * 1024


def connect(daemon):
    return socket.create_connection(daemon.address("http"), timeout=30)


def head(daemon, length, target="/api/score"):
    lines = [f"POST {target} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {daemon.token}"]
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


def status_of(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    response.read()
    return response.status


def all_is_read(client):
    """Whether neither end of a loopback connection has bytes queued."""
    port = f":{client.getsockname()[1]:04X}"
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    queues = {row[4] for row in rows if row[3] == "01" and port in (row[1][-5:], row[2][-5:])}
    return queues == {"00000000:00000000"}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    settings = "[limits]\nmessage_mb = 1\nbuffered_mb = 1\nconnections = 5"
    with Daemon(tmp_path_factory.mktemp("small"), settings=settings) as daemon:
        yield daemon
    assert "Traceback" not in daemon.log


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    settings = "[limits]\nidle_seconds = 1\nmessage_seconds = 2"
    with Daemon(tmp_path_factory.mktemp("impatient"), settings=settings) as daemon:
        yield daemon
    assert "Traceback" not in daemon.log


def test_a_body_over_the_limit_is_refused_before_it_is_sent_or_as_it_passes(small):
    with connect(small) as client:
        client.sendall(head(small, MB + 1))
        assert status_of(client) == 413
    assert Api(small).request("POST", "/api/score", iter([b"x" * MB, b"x"])).status == 413
    assert Api(small).request("POST", "/api/score", b"x" * MB).status == 200


def test_buffered_bytes_are_bounded_and_given_back(small):
    def try_half():
        return Api(small).request("POST", "/api/score", b"x" * (MB // 2)).status

    with connect(small) as hoarder:
        hoarder.sendall(head(small, MB) + b"x" * (MB - 1))
        wait_for(lambda: all_is_read(hoarder))
        Api(small).get("/healthz")
        assert try_half() == 503
    wait_for(lambda: try_half() == 200)


def test_connections_are_bounded_and_given_back(small):
    with ExitStack() as stack:
        for _ in range(5):
            stack.enter_context(connect(small))
        assert status_of(stack.enter_context(connect(small))) == 503

    def is_answered():
        with suppress(ConnectionError):
            return Api(small).request("GET", "/healthz").status == 200

    wait_for(is_answered)


def test_pipelined_requests_and_bad_http_are_answered(small):
    with connect(small) as client:
        client.sendall((head(small, len(message())) + message()) * 3)
        received = b""
        while received.count(b'"verdict"') < 3:
            received += client.recv(65536) or pytest.fail("the connection was closed")
    with connect(small) as client:
        client.sendall(b"EHLO client.example.org\r\n\r\n")
        assert status_of(client) == 400


def test_an_idle_client_is_dropped(impatient):
    with connect(impatient) as client:
        assert client.recv(100) == b""


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_slow_client_is_cut_off_and_teaches_nothing(impatient, part):
    with connect(impatient) as client:
        client.sendall(head(impatient, 1000, "/api/learn?label=spam")[: -2 if part == "headers" else None])
        client.settimeout(0.3)
        answer = b""
        for _ in range(50):
            with suppress(TimeoutError):
                if answer := client.recv(100):
                    break
            client.sendall(b"x")
    assert answer.startswith(b"HTTP/1.1 408")
    assert Api(impatient).get("/api/status")["lessons"] == 0


def test_a_stop_lets_a_lesson_in_progress_finish(tmp_path):
    with Daemon(tmp_path) as daemon, connect(daemon) as client, connect(daemon) as idle:
        client.sendall(head(daemon, len(message()), "/api/learn?label=spam") + message()[:10])
        Api(daemon).get("/healthz")
        daemon.process.send_signal(signal.SIGTERM)
        assert idle.recv(100) == b""
        client.sendall(message()[10:])
        assert status_of(client) == 200
        assert daemon.process.wait(30) == 0
    assert daemon.status()["spam"] == 1


def test_a_unix_socket_serves_the_api(tmp_path):
    with Daemon(tmp_path, "--http", f"unix:{tmp_path}/http") as daemon:
        curl = [program("curl"), "-sf", "--unix-socket", tmp_path / "http", "--oauth2-bearer", daemon.token]
        assert b'"lessons":0' in subprocess.check_output([*curl, "http://localhost/api/status"])
