"""Two weeks of today's mail through Postfix and Dovecot. A day is 100 messages. Run with -s to see the figures."""

import random
import re
import time
from collections import Counter, defaultdict

import pytest

from bayesd.engine.automatic import LESSONS_A_CALL
from tests.support.corpora import corpus
from tests.support.daemon import wait_for
from tests.support.lessons import teach
from tests.support.lived_in import lived_in, send_from_outside
from tests.support.mail import open_engine
from tests.support.recipes import site

USERS = [f"user{number}@example.com" for number in range(30)]
REPORTERS = USERS[:5]
DAYS, MESSAGES_A_DAY, IMPORTED = 14, 100, 100
MOST_DAYS_LATE, ANSWERED = 3, 0.2


def import_mail(data):
    engine = open_engine(data)
    for label in ("spam", "ham"):
        teach(engine, [raw for its, raw in corpus("mixed")[:IMPORTED] if its == label], label, route="cli", batch=1)
    engine.settle()
    engine.close()


def numbered(raw, number):
    """The field is one that the filter does not read."""
    return b"X-Label: %d\r\n" % number + re.sub(rb"\r*\n|\r", b"\r\n", raw.rstrip() + b"\n")


def folders(dovecot):
    """The folder that each message lies in, by its number."""
    files = (
        file for user in USERS for file in dovecot.maildir(user).glob("**/*") if file.parent.name in ("new", "cur")
    )
    return {
        int(re.search(rb"X-Label: (\d+)", file.read_bytes())[1]): "Junk" if ".Junk" in file.parts else "INBOX"
        for file in files
    }


def react(dovecot, number, label, folder):
    """Move a misfiled message, or else answer it."""
    with dovecot.log_in(USERS[number % len(USERS)]) as client:
        client.select(folder)
        fetched = (each for each in client.uid("FETCH", "1:*", "(BODY.PEEK[HEADER])")[1] if isinstance(each, tuple))
        (uid,) = (re.search(rb"UID (\d+)", head)[1] for head, fields in fetched if b"X-Label: %d\r" % number in fields)
        if label == "ham" and folder == "INBOX":
            assert client.uid("STORE", uid, "+FLAGS", r"(\Seen \Answered)")[0] == "OK"
        else:
            client.create(target := "Junk" if label == "spam" else "INBOX")
            assert client.uid("MOVE", uid, target)[0] == "OK"


def wait_for_the_night(it, engine):
    """Until the reports have been learned, and the keeper has been through the day's receipts."""
    it.dovecot.wait_for_spool()

    def is_through():
        with engine._ledger.read() as snapshot:
            waiting = engine.receipts.incoming(snapshot.sampling().through, time.time_ns(), LESSONS_A_CALL)
        if len(waiting) < LESSONS_A_CALL:  # the keeper would take these only after most of a minute
            engine.automatic.take(time.time_ns())
        return not waiting

    wait_for(is_through, 120)


@pytest.mark.timeout(900)
def test_five_of_thirty_users_who_report_late_are_enough(tmp_path):
    mail, chance = corpus("mixed")[IMPORTED:], random.Random(1)
    due, seen, junked = defaultdict(list), Counter(), Counter()
    with lived_in() as around, site(around, tmp_path, "lmtp", teach=import_mail) as it:
        engine = open_engine(it.dovecot.data)
        for day in range(DAYS):
            numbers = range(day * MESSAGES_A_DAY, (day + 1) * MESSAGES_A_DAY)
            for number in numbers:
                send_from_outside(it.ports[25], numbered(mail[number][1], number), [USERS[number % len(USERS)]])
            wait_for(lambda end=numbers.stop: it.postfix.log.count("status=sent") >= end, 120)
            filed = folders(it.dovecot)
            for number in numbers:
                label, is_junked = mail[number][0], filed[number] == "Junk"
                seen[label, day // 7] += 1
                junked[label, day // 7] += is_junked
                draw, delay = chance.random(), chance.randint(1, MOST_DAYS_LATE)
                is_due = is_junked != (label == "spam") or (label == "ham" and draw < ANSWERED)
                if is_due and USERS[number % len(USERS)] in REPORTERS:
                    due[day + delay].append((number, label, filed[number]))
            for reaction in due[day]:
                react(it.dovecot, *reaction)
            wait_for_the_night(it, engine)
        reports = engine.lesson_count() - IMPORTED
        engine.close()
    caught, ham_junked = (
        [junked["spam", week] / seen["spam", week] for week in (0, 1)],
        junked["ham", 0] + junked["ham", 1],
    )
    print(f"{reports} lessons from users; {ham_junked} hams junked; {caught[0]:.1%} and then {caught[1]:.1%} caught")
    assert reports == sum(len(due[day]) for day in range(DAYS))
    assert ham_junked <= 0.001 * (seen["ham", 0] + seen["ham", 1])
    assert caught[1] > caught[0]
