"""Health as a real daemon's API, metrics and doctor give it."""

import shutil
import smtplib
import sqlite3
import time
from contextlib import closing, suppress
from unittest.mock import patch

import pytest

from bayesd.engine.samples import read_sample
from tests.support.api import Api
from tests.support.daemon import Daemon, free_port, wait_for
from tests.support.mail import message, open_engine, samples, train
from tests.support.next_hop import NextHop


def offer(daemon, raw=None, to="inbox@example.com", listener="proxy"):
    with smtplib.SMTP(*daemon.address(listener), "client.example.org") as client, suppress(smtplib.SMTPException):
        client.sendmail("sender@example.org", [to], raw or message())


def check(daemon, topic):
    return next(each for each in Api(daemon).get("/api/health")["checks"] if each["topic"] == topic)


def await_problem(daemon, topic, problem):
    wait_for(lambda: check(daemon, topic)["problem"] == problem)
    assert problem is None or daemon.metric("bayesd_problem", problem=problem) == 1
    return check(daemon, topic)


def totals(daemon):
    return {name: sum(values) for name, values in Api(daemon).get("/api/traffic")["series"].items() if any(values)}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with NextHop() as hop:
        daemon = Daemon(tmp_path_factory.mktemp("outcomes"), "--workers", 2, "--relay", hop.url)
        train(daemon.data)
        with daemon:
            yield daemon, hop


@pytest.mark.parametrize(
    ("step", "reply"),
    [
        ("CONNECT", "554 5.3.2 go away"),
        ("MAIL", "452 4.3.1 Insufficient system storage"),
        ("RCPT", "554 5.7.1 Relay access denied"),
        ("RCPT", "550 5.7.1 Relaying denied"),
        ("DATA", "451 4.3.5 Server configuration error"),
        ("END", "451 4.2.0 Internal error occurred"),
        ("END", "554 Transaction failed"),
    ],
)
def test_a_hop_that_takes_no_mail_is_a_fault_until_it_does(site, step, reply):
    daemon, hop = site
    faults, hop.script = daemon.metric("bayesd_next_hop_faults_total"), {step: reply}
    hop.hang_up()
    offer(daemon)
    found = await_problem(daemon, "mail", "undelivered")
    assert (found["state"], hop.url in found["detail"], reply in found["detail"]) == ("fault", True, True)
    assert daemon.metric("bayesd_next_hop_faults_total") == faults + 1
    hop.script = {}
    offer(daemon)
    assert await_problem(daemon, "mail", None)["state"] == "good"
    assert daemon.metric("bayesd_problem", problem="undelivered") == 0


def test_one_full_mailbox_is_no_outage_but_every_mailbox_unknown_is(site):
    daemon, hop = site
    hop.script = {"END": "452 4.2.2 Mailbox is full"}
    for number in range(8):
        offer(daemon, message(f"Full {number}"), "full@example.com")
    wait_for(lambda: len(Api(daemon).listed("/api/receipts", search="full@")) == 8)
    assert check(daemon, "mail")["state"] == "good"
    hop.script = {"RCPT": "550 5.1.1 User unknown"}
    for number in range(5):
        offer(daemon, to=f"user{number}@example.com")
    assert "User unknown" in await_problem(daemon, "mail", "undelivered")["detail"]
    hop.script = {}
    offer(daemon)
    await_problem(daemon, "mail", None)


@pytest.mark.parametrize("settings", ["", "store.receipt_days = 0"])
def test_a_message_that_is_tried_twenty_times_counts_once(tmp_path, settings):
    raw = message("Patient")
    with (
        NextHop({"END": "451 4.3.0 later"}) as hop,
        Daemon(tmp_path, "--workers", 2, "--relay", hop.url, settings=settings) as daemon,
    ):
        for _ in range(20):
            offer(daemon, raw)
        await_problem(daemon, "mail", "undelivered")
        hop.script = {}
        offer(daemon, raw)
        await_problem(daemon, "mail", None)
        wait_for(lambda: totals(daemon) == {"unsure": 1})
        assert len(Api(daemon).listed("/api/receipts")) == (0 if settings else 1)


def test_an_outage_outlives_a_restart_and_the_doctor_names_it(tmp_path):
    url = f"smtp://127.0.0.1:{free_port()}"
    with Daemon(tmp_path, "--relay", url) as daemon:
        offer(daemon)
    with daemon:
        assert f"{url} cannot be reached: Connection refused" in check(daemon, "mail")["detail"]
        assert daemon.metric("bayesd_problem", problem="undelivered") == 1
        assert f"the next hop is failing: {url} cannot be reached" in daemon.run("doctor", code=None).stdout.decode()


def test_a_maildir_that_cannot_be_written_is_a_fault(tmp_path):
    with Daemon(tmp_path) as daemon:
        drafts = daemon.data / "Maildir" / "tmp"
        shutil.rmtree(drafts)
        drafts.touch()
        offer(daemon)
        assert "Maildir cannot be written: Not a directory" in await_problem(daemon, "mail", "undelivered")["detail"]


def test_false_reports_name_their_account_and_stop_counting_once_undone(site):
    daemon, _ = site
    api, before = Api(daemon), totals(daemon)
    for receipt in api.deliver(*samples("spam", 12, seed=5), to=["stolen@example.com"]):
        api.post("/api/move", id=receipt["id"], user="stolen@example.com", to="INBOX", **{"from": "Junk"})
    count = wait_for(lambda: (found := totals(daemon).get("false_positive", 0)) >= 3 and found)
    found = await_problem(daemon, "filter", "false_positives")
    assert "by `stolen@example.com`" in found["detail"]
    assert [(each["name"], each["count"] >= count) for each in found["accounts"]] == [("stolen@example.com", True)]
    assert "stolen@example.com" in daemon.run("doctor", code=None).stdout.decode()
    daemon.run("undo", "--user", "stolen@example.com", "--yes")
    assert check(daemon, "filter")["headline"] == "No errors reported"
    assert [totals(daemon).get(name) for name in ("false_positive", "lesson:ham")] == [None, before.get("lesson:ham")]


def test_only_a_users_report_shows_that_feedback_arrives(tmp_path):
    daemon = Daemon(tmp_path)
    engine, (old, sent, implied) = open_engine(daemon.data), map(read_sample, samples("ham", 3))
    with patch("time.time_ns", return_value=time.time_ns() - 9 * 86400 * 10**9):
        engine.learn([(old, "ham")], "ann@example.com", "imap")
    engine.learn([(sent, "ham")], "ann@example.com", "milter")
    engine.learn([(implied, "ham")], "ann@example.com", "implied")
    engine.close()
    with daemon:
        api = Api(daemon)
        api.post("/api/learn", message("The operator's"), label="spam")
        assert "9 days ago" in await_problem(daemon, "feedback", "feedback_quiet")["detail"]
        for _ in range(5):
            offer(daemon, message("Please look", "No attachment"), "spam@example.com", "feedback")
        assert "holds no message" in await_problem(daemon, "feedback", "reports_refused")["detail"]
        api.post("/api/learn", message("A user's"), label="spam", user="ann@example.com")
        assert await_problem(daemon, "feedback", None)["detail"].startswith("1 report from users")


def test_a_rescue_by_one_of_two_lmtp_recipients_is_a_false_positive(tmp_path):
    daemon, users = Daemon(tmp_path, "--protocol", "lmtp"), ["ann@example.com", "bob@example.com"]
    train(daemon.data)
    (raw,) = samples("spam", 1, seed=7)
    with daemon, smtplib.LMTP(*daemon.address("proxy"), "client.example.org") as client:
        api = Api(daemon)
        api.post("/api/rules", action="off", user=users[0])
        client.sendmail("sender@example.org", users, raw)
        assert client.getreply()[0] == 250  # smtplib reads only the first recipient's
        (receipt,) = wait_for(lambda: api.listed("/api/receipts"))
        assert totals(daemon) == {"ham": 1, "spam": 1, "mixed": 1}
        assert check(daemon, "mail")["detail"].startswith("1 message in a day")
        api.post("/api/learn", id=receipt["id"], label="ham", user=users[1])
        wait_for(lambda: totals(daemon).get("false_positive") == 1)


def test_a_store_that_cannot_be_written_is_a_fault_until_it_can(tmp_path):
    def problems():
        return [each["problem"] for each in Api(daemon).get("/api/health")["checks"]]

    with Daemon(tmp_path) as daemon:
        Api(daemon).deliver(message("Before"))
        file = daemon.data / "receipts.sqlite"
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            db.execute("CREATE TRIGGER broken BEFORE INSERT ON receipts BEGIN SELECT RAISE(ABORT, 'no room'); END")
            offer(daemon)
            wait_for(lambda: "store_failing" in problems())
            db.execute("DROP TRIGGER broken")
        assert "store_failing" in problems()
        offer(daemon)
        wait_for(lambda: "store_failing" not in problems())
