"""What is open, and to whom, when the operator has said nothing."""

import json
import os
import pwd
import shutil
import socket
from contextlib import contextmanager

import pytest

from bayesd.config import Config
from bayesd.doctor import feedback
from bayesd.doctor.examine import examine
from tests.support.api import Api
from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message
from tests.support.milter import MilterClient
from tests.support.programs import need_root
from tests.support.smtp import Client, forward


def test_only_the_proxy_and_http_listen():
    assert set(Config().listeners) == {"proxy", "http"}


@contextmanager
def as_account(name):
    """A socket belongs to the account that makes it."""
    need_root()
    os.seteuid(pwd.getpwnam(name).pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.parametrize("kind", ["tcp", "unix"])
def test_only_the_mail_servers_accounts_can_report_by_mail(tmp_path, kind):
    place = "127.0.0.1:0" if kind == "tcp" else f"/tmp/bayesd-test-{os.getpid()}"  # pytest's folders are closed
    settings = 'server.socket_mode = 0o666\nserver.accounts = ["daemon"]'
    with Daemon(tmp_path, "--feedback-listen", place, settings=settings) as daemon:
        address = daemon.address("feedback")
        for account, code in (("nobody", 450), ("daemon", 250)):
            with as_account(account), Client(address) as client:
                assert client.codes(forward(message()), ["spam@example.com"]) == [code]
        assert "its account 'nobody' is not in server.accounts" in daemon.log
        assert daemon.status()["lessons"] == 1


def test_another_account_teaches_by_spamd_only_in_its_own_name_and_by_milter_not_at_all(tmp_path):
    flags = "--spamd", "127.0.0.1:0", "--milter", "127.0.0.1:0"
    with Daemon(tmp_path, *flags, settings="spamd.allow_tell = true\nmilter.learn_outgoing = true") as daemon:
        spamd, milter = daemon.address("spamd"), daemon.address("milter")
        for user, status in ((b"inbox", b"EX_NOPERM"), (b"nobody", b"EX_OK")):
            with as_account("nobody"), socket.create_connection(spamd, 60) as client:
                client.sendall(
                    b"TELL SPAMC/1.5\r\nUser: %b\r\nMessage-class: spam\r\nSet: local\r\n\r\n" % user + message()
                )
                client.shutdown(socket.SHUT_WR)
                assert status in client.recv(1000)
        with as_account("nobody"), MilterClient(milter) as client:
            client.send(message("Claimed"), login="inbox")
        with MilterClient(milter) as client:
            client.send(message("Sent"), login="sales")
        wait_for(lambda: "user='sales' outcome=learned" in daemon.log)
        assert daemon.status()["lessons"] == 2


def test_under_systemd_mail_goes_only_where_the_operator_said(tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "data"))
    with Daemon(tmp_path) as daemon:
        assert "proxy" not in json.loads((daemon.data / "daemon.json").read_text())["listeners"]
        assert "the proxy is off, since proxy.relay names no next hop" in daemon.log
    with Daemon(tmp_path, "--relay", f"maildir:{tmp_path}/mail") as daemon:
        Api(daemon).deliver(message())
    assert len(list(tmp_path.glob("mail/new/*"))) == 1


def test_the_teach_token_teaches_in_a_users_name_and_reads_nothing(tmp_path):
    with Daemon(tmp_path) as daemon:
        api, token = Api(daemon), (daemon.data / "teach-token").read_text().strip()
        (receipt,) = api.deliver(message())

        def ask(method, path, **query):
            body = message() if method == "POST" else None
            return api.request(method, path, body, {"Authorization": f"Bearer {token}"}, **query)

        assert ask("POST", "/api/learn", label="spam", user="inbox").body == {"outcome": "learned", "label": "spam"}
        assert ask("POST", "/api/forget", user="inbox").body == {"outcome": "forgotten", "label": None}
        assert ask("POST", "/api/move", to="Junk", user="inbox").body == {"outcome": "learned", "label": "spam"}
        assert ask("POST", "/api/learn", label="ham").status == 403
        for path in ("status", "receipts", f"receipts/{receipt['id']}", "review", "lessons", "health"):
            assert ask("GET", f"/api/{path}").status == 403
        for path in ("score", "explain", "near-copies", "undo", "login"):
            assert ask("POST", f"/api/{path}").status == 403


def test_the_doctor_finds_the_operators_token_in_roundcubes_hands(tmp_path, monkeypatch):
    monkeypatch.setattr(feedback, "ROUNDCUBE_TOKEN", tmp_path / "bayesd-token")
    with Daemon(tmp_path) as daemon:
        for name, is_fault in (("token", True), ("teach-token", False)):
            shutil.copy(daemon.data / name, feedback.ROUNDCUBE_TOKEN)
            findings = examine(Config(data=str(daemon.data)), tmp_path, tmp_path)
            assert any("the web server can read" in each.text for each in findings) == is_fault
