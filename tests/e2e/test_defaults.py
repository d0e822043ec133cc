"""What is open, and to whom, when the operator has said nothing."""

import json
import shutil

from bayesd.config import Config
from bayesd.doctor import feedback
from bayesd.doctor.examine import examine
from tests.support.api import Api
from tests.support.daemon import Daemon
from tests.support.mail import message


def test_only_the_proxy_and_http_listen():
    assert set(Config().listeners) == {"proxy", "http"}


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
