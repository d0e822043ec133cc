import re
from email import message_from_bytes

import pytest

from bayesd.mail.our_headers import find_id
from tests.support.daemon import Daemon, free_port
from tests.support.exim import ROOT, Exim
from tests.support.mail import samples, train

FORGED = b"x-spam-flag: YES\r\nX-Bayesd: spam;\r\n id=0\r\nX-Spam-Status: Yes\r\n"


def documented(word):
    """The block of ACL lines in the manual that starts with this word."""
    return re.search(rf"```\n({word}\n.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.DOTALL)[1]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("exim"), "--spamd", "127.0.0.1:0")
    train(daemon.data)
    with daemon:
        yield daemon


@pytest.mark.parametrize(("label", "flag", "status"), [("spam", ["YES"], "Yes"), ("ham", None, "No")])
def test_exim_adds_our_headers_and_removes_forged_ones(daemon, label, flag, status):
    sent = samples(label, 1, seed=1)[0]
    with Exim(daemon.address("spamd")) as exim:
        _, queued = exim.send(FORGED + sent)
    headers = message_from_bytes(queued)
    [ours], [spam_status] = headers.get_all("X-Bayesd"), headers.get_all("X-Spam-Status")
    assert re.fullmatch(rf"{label}; probability=[01]\.\d{{4}}; id=\w+", ours)
    assert re.fullmatch(rf"{status}, score=-?\d+\.\d required=5\.0", spam_status)
    assert headers.get_all("X-Spam-Flag") == flag
    assert queued.endswith(sent.partition(b"\r\n\r\n")[2].replace(b"\r\n", b"\n"))


@pytest.mark.parametrize(
    ("recipients", "user"),
    [
        (["sales@example.com"], "sales@example.com"),
        (["a@example.com", "b@example.com"], "nobody"),
        (["a/b@example.com"], "nobody"),
    ],
)
def test_a_sole_recipient_is_the_user(daemon, recipients, user):
    with Exim(daemon.address("spamd")) as exim:
        _, queued = exim.send(samples("ham", 1, seed=2)[0], recipients)
    receipt, _ = daemon.receipt(find_id(queued))
    assert receipt.users == [user]


def test_the_documented_lines_reject_only_spam(daemon):
    with Exim(daemon.address("spamd"), documented("deny") + documented("defer")) as exim:
        assert exim.send(samples("spam", 1, seed=1)[0])[0].startswith("550 ")
        assert exim.send(samples("ham", 1, seed=1)[0])[0].startswith("250 ")


def test_in_shadow_mode_the_same_lines_reject_nothing(data, tmp_path):
    daemon = Daemon(tmp_path, "--spamd", "127.0.0.1:0", settings="headers.shadow = true")
    with daemon, Exim(daemon.address("spamd"), documented("deny") + documented("defer")) as exim:
        reply, queued = exim.send(samples("spam", 1, seed=1)[0])
    assert reply.startswith("250 ")
    assert b"X-Bayesd: spam;" in queued


@pytest.mark.parametrize(("defers", "code"), [(False, "250"), (True, "451")])
def test_without_the_daemon_mail_goes_on_or_waits(defers, code):
    with Exim(("127.0.0.1", free_port()), documented("defer") if defers else "") as exim:
        reply, queued = exim.send(FORGED + samples("ham", 1)[0])
    assert reply.startswith(code)
    assert defers or b"X-Bayesd" not in queued
