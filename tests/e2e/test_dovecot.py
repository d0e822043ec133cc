"""Postfix -> bayesd (LMTP) -> Dovecot with the shipped files, and an IMAP client that moves mail about."""

import imaplib
import json
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from bayesd.cli.sample_mail import campaign
from bayesd.protocols.imap import PASSWORD_VARIABLE
from tests.support.daemon import run_bayesd, wait_for
from tests.support.dovecot import PASSWORD, SHIPPED, Dovecot
from tests.support.mail import message, samples, train
from tests.support.postfix import Postfix, shipped


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        dovecot = stack.enter_context(Dovecot(recipe=True))
        train(dovecot.data)
        flags = ("--protocol", "lmtp", "--relay", f"lmtp://127.0.0.1:{dovecot.lmtp}")
        daemon = stack.enter_context(dovecot.daemon(tmp_path_factory.mktemp("site"), *flags))
        recipe = shipped("lmtp", {10025: daemon.address("proxy")[1]})
        recipe["main"] += "\nvirtual_mailbox_domains = example.com\n"
        yield SimpleNamespace(dovecot=dovecot, daemon=daemon, postfix=stack.enter_context(Postfix(**recipe)))


def deliver(site, mail, *users):
    """The folder in which each user finds the message."""

    def folder_of(user):
        with site.dovecot.log_in(user) as client:
            return next(
                (name for name in ("INBOX", "Junk") for got in client.messages(name) if got.endswith(mail)), None
            )

    site.postfix.send(mail, recipients=users)
    return [wait_for(lambda user=user: folder_of(user)) for user in users]


def lessons(site, user):
    """The route and label of each of a user's lessons, oldest first."""
    site.dovecot.wait_for_spool()
    lines = site.daemon.run("history", "--json", "--user", user).stdout.splitlines()
    return [f"{lesson['route']} {lesson['label']}" for lesson in map(json.loads, reversed(lines))]


def test_moving_a_miss_to_junk_files_its_near_copy_for_that_user(site):
    user = "inbox@example.com"
    first, second, third = campaign("directory", 3)
    assert deliver(site, first, user) == ["INBOX"]
    with site.dovecot.log_in(user) as client:
        client.move_all("INBOX", "Junk")
        assert lessons(site, user) == ["imap spam"]
        assert deliver(site, second, user) == ["Junk"]
        client.move_all("Junk", "Trash")
        assert client.messages("Junk") == []
    assert lessons(site, user) == ["imap spam"]
    assert deliver(site, third, user) == ["Junk"]


@pytest.mark.parametrize("trash", ["Deleted Items", "Gel&APY-schte Elemente"])
def test_the_daemon_knows_trash_by_other_names(site, trash):
    user = f"{trash[:3].lower()}@example.com"
    assert deliver(site, samples("spam", 1, seed=7)[0], user) == ["Junk"]
    with site.dovecot.log_in(user) as client:
        client.move_all("Junk", trash)
    assert lessons(site, user) == []
    assert "bayesd-report" not in site.dovecot.log


@pytest.mark.parametrize(("user", "folder"), [("office", "INBOX"), ("support", 'Kept "here" &- $HOME; to=Bin+@x')])
def test_moving_out_of_junk_teaches_ham(site, user, folder):
    user = f"{user}@example.com"
    assert deliver(site, samples("spam", 1, seed=8)[0], user) == ["Junk"]
    with site.dovecot.log_in(user) as client:
        client.move_all("Junk", folder)
    assert lessons(site, user) == ["imap ham"]


def test_only_an_upload_to_junk_teaches(site):
    with site.dovecot.log_in("accounts@example.com") as client:
        for folder in ("Sent", "Projects", "Junk", "Courrier ind&AOk-sirable"):
            client.upload(folder, message(folder, "Many words.\n" * 100_000))
        client.move_all("Projects", "Archive")
    assert lessons(site, "accounts@example.com") == ["imap spam"] * 2


def test_answering_flagging_and_filing_imply_ham(site):
    user, mails = "billing@example.com", samples("ham", 4, seed=11)
    for mail in mails:
        assert deliver(site, mail, user) == ["INBOX"]
    with site.dovecot.log_in(user) as client:
        client.create("Archive")
        client.select("INBOX")
        client.store("1:*", "-FLAGS", r"(\Flagged)")
        client.copy("1:*", "Archive")  # unread, as a client's rule would
        client.store("1:*", "+FLAGS", r"(\Seen)")
        assert lessons(site, user) == []
        client.store("1", "+FLAGS", r"(\Answered)")
        client.store("1:2", "+FLAGS", r"(\Flagged)")
        client.copy("3", "Archive")
        assert lessons(site, user) == ["implied ham"] * 3
        assert set(imaplib.ParseFlags(client.fetch("1", "FLAGS")[1][0])) >= {rb"\Answered", rb"\Flagged", rb"\Seen"}
        assert len(client.messages("INBOX")) == 4


def test_a_users_own_word_outranks_what_is_implied(site):
    user, (mail,) = "orders@example.com", samples("ham", 1, seed=12)
    assert deliver(site, mail, user) == ["INBOX"]
    misses = site.daemon.metric("bayesd_reported_errors_total", kind="miss")
    with site.dovecot.log_in(user) as client:
        client.select("INBOX")
        client.store("1", "+FLAGS", r"(\Flagged)")
        client.copy("1", "Junk")
        client.store("1", "+FLAGS", r"(\Answered)")
    assert lessons(site, user) == ["implied ham", "imap spam"]
    assert site.daemon.metric("bayesd_reported_errors_total", kind="miss") == misses + 1


def test_flags_in_junk_and_old_mail_imply_nothing(site):
    user, (junked,) = "press@example.com", samples("spam", 1, seed=13)
    assert deliver(site, junked, user) == ["Junk"]
    with site.dovecot.log_in(user) as client:
        client.upload("INBOX", b"Received: by mail.example.com; 3 Mar 2020 10:00:00 +0000\r\n" + message(), r"(\Seen)")
        for folder in ("Junk", "INBOX"):
            client.select(folder)
            client.store("1", "+FLAGS", r"(\Answered \Flagged)")
        client.move_all("INBOX", "Archive")
    assert lessons(site, user) == []


def test_no_report_of_500_is_lost_to_a_restart(tmp_path):
    with Dovecot(recipe=True) as dovecot, dovecot.log_in("inbox@example.com") as client:
        for number in range(500):
            client.upload("INBOX", message(f"Offer {number}"))
        with dovecot.daemon(tmp_path) as daemon, ThreadPoolExecutor(1) as user:
            moving = user.submit(client.move_all, "INBOX", "Junk")
            wait_for(lambda: "feedback=spam" in daemon.log)
            daemon.stop(signal.SIGKILL)
            daemon.start()
            moving.result()
            dovecot.wait_for_spool()
            assert daemon.status()["spam"] == 500


def test_a_dovecot_on_another_host_reports_by_http(site):
    user = "remote@example.com"
    events = (
        ["move", user, "Junk", ""],
        ["move-seen", user, "Kept", "INBOX"],
        ["flag", user, "INBOX"],
        ["flag", user, "Junk"],
    )
    for number, event in enumerate(events):
        command = [SHIPPED / "bayesd-report", site.daemon.url(""), site.daemon.data / "teach-token", *event]
        subprocess.run(command, input=message(f"Remote {number}"), check=True)
    assert lessons(site, user) == ["imap spam", "implied ham", "implied ham"]


def test_moves_made_while_bayesd_is_down_are_learned_in_order(tmp_path):
    with Dovecot(recipe=True) as dovecot, dovecot.log_in("inbox@example.com") as client:
        for mail in samples("ham", 5):
            client.upload("INBOX", mail)
        client.move_all("INBOX", "Junk")
        client.move_all("Junk", "INBOX")
        (dovecot.data / "spool" / "odd.report").write_bytes(b"no report")
        with dovecot.daemon(tmp_path, "--workers=2") as daemon:
            taught = lessons(SimpleNamespace(dovecot=dovecot, daemon=daemon), "inbox@example.com")
        assert taught == ["imap spam"] * 5 + ["imap ham"] * 5


def test_other_accounts_cannot_reach_the_report_service(site):
    socket = site.dovecot.folder / "run" / "bayesd-report"
    assert socket.is_socket()
    for groups, is_open in (([], False), (["dovecot"], True)):
        done = subprocess.run(["test", "-w", socket], user="nobody", group="nogroup", extra_groups=groups)
        assert (done.returncode == 0) == is_open


def test_the_spool_takes_a_report_only_in_the_callers_name_and_while_it_has_room(tmp_path):
    def report(user):
        command = [SHIPPED / "bayesd-spool", tmp_path, "move", user, "Junk"]
        return subprocess.run(command, input=message(), env={"USER": "inbox"}).returncode

    assert (report("inbox"), report("sales")) == (0, 77)
    (tmp_path / "full").touch()
    assert report("inbox") == 75
    assert len(list(tmp_path.glob("*.report"))) == 1


def test_an_account_is_learned_once_by_imap_or_from_its_maildir(tmp_path, monkeypatch):
    user = "inbox@example.com"
    with Dovecot() as dovecot, dovecot.log_in(user) as client:
        monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
        monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.ca_file))
        account = f"imaps://{user}@127.0.0.1:{dovecot.imaps}"

        def learn(place):
            output = run_bayesd("learn", "mailbox", place, "--user", user, "--data", tmp_path).stdout.decode()
            return {word: int(number) for number, word in re.findall(r" (\d+) (\w+)", output)}

        for folder, mail in zip(("INBOX", "Sent", "Archive", "Junk", "Trash"), samples("ham", 5), strict=True):
            client.upload(folder, mail, r"(\Seen)")
        assert learn(account) == {"learned": 4, "spam": 1, "ham": 3}
        assert learn(dovecot.maildir(user)) == {"unchanged": 4, "spam": 1, "ham": 3}
        client.move_all("INBOX", "Junk")
        client.upload("INBOX", message(), r"(\Seen)")
        assert learn(account) == {"unchanged": 3, "moved": 1, "learned": 1, "spam": 2, "ham": 3}


def test_roundcubes_commands(site, tmp_path):
    """As its cmd_learn driver runs them: through the shell, with the login and a file filled in."""
    recipe = (SHIPPED.parent / "roundcube" / "markasjunk.inc.php").read_text()
    (tmp_path / "mail").write_bytes(message())
    places = {
        "/usr/local/bin": SHIPPED,
        "http://127.0.0.1:8825": site.daemon.url(""),
        "/etc/roundcube/bayesd-token": site.daemon.data / "teach-token",
        "%u": "'WebMail+x@example.com'",
        "%f": tmp_path / "mail",
        "/var/log/roundcube": tmp_path,
    }
    for command in re.findall(r"markasjunk_(?:spam|ham)_cmd'\] = '(.*)';", recipe):
        for there, here in places.items():
            command = command.replace(there, str(here))
        subprocess.run(command, shell=True, check=True)
    assert lessons(site, "webmail@example.com") == ["api spam", "api ham"]


def test_the_script_says_why_it_failed(site, tmp_path):
    def report(token_file, *words):
        command = [SHIPPED / "bayesd-report", site.daemon.url(""), token_file, *words]
        done = subprocess.run(command, input=message("Refused"), capture_output=True)
        return done.returncode, done.stderr.decode()

    (tmp_path / "stale").write_text("0" * 48)
    before = site.daemon.status()["lessons"]
    code, text = report(tmp_path / "stale", "spam", "inbox@example.com")
    assert (code, "401" in text) == (1, True)
    assert report(site.daemon.data / "teach-token", "spam", "")[0] == 64  # or it would be the operator's word
    assert report(site.daemon.data / "teach-token", "forget", "inbox@example.com") == (0, "")
    assert site.daemon.status()["lessons"] == before
