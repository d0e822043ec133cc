import os
import re
import subprocess
from collections import Counter

import pytest

from tests.support.dovecot import Dovecot
from tests.support.mail import message, samples, write

USERS = [f"{name}@example.com" for name in ("desk", "office", "sales")]


def maildir(site, name, ham, spam=()):
    """The mail is given oldest first."""
    files = {
        f"{folder}/{1_700_000_000 + number}.x:2,S": raw
        for folder, mail in (("cur", ham), (".Junk/cur", spam))
        for number, raw in enumerate(mail)
    }
    write(top := site.folder / "vmail/example.com" / name / "Maildir", files)
    return top


def learn(site, *flags, **options):
    return site.run("learn", "mailboxes", site.folder / "vmail/{domain}/{user}/Maildir", *flags, **options)


def tally(site):
    return Counter((lesson["user"], lesson["label"]) for lesson in site.json("history", "--limit", 10_000))


def subjects(site):
    return [lesson["subject"] for lesson in site.json("history")]


def test_each_account_is_learned_under_its_name_and_the_model_is_tested(site):
    for seed, name in enumerate(("desk", "office", "sales")):
        maildir(site, name, samples("ham", 72, seed), samples("spam", 48, seed))
    said = learn(site).stdout.decode()
    assert tally(site) == {(user, label): count for user in USERS for label, count in (("ham", 72), ("spam", 48))}
    assert int(re.search(r"spam: (\d+) of 12 caught", said)[1]) >= 9
    assert "ham: 0 of 18 junked" in said
    site.run("check")
    again = learn(site).stdout
    assert b"360 messages: 360 unchanged" in again
    assert b"too little new mail" in again


def test_the_held_out_result_is_no_test_of_memory(site):
    """The newest mail is in the wrong folders, which a model that had learned it would repeat."""
    ham, spam = samples("ham", 100), samples("spam", 100)
    maildir(site, "desk", ham[:90] + spam[90:], spam[:90] + ham[90:])
    assert b"spam: 0 of 8 caught" in learn(site).stdout


def test_a_large_account_gives_only_its_share_of_its_newest_mail(site):
    desk = maildir(site, "desk", [message(f"Desk {number}") for number in range(9)])
    write(desk, {".Archive/cur/moved:2,S": message("Moved here lately"), "new/1800000000.x": message("Unread")})
    os.utime(desk / ".Archive/cur/moved:2,S", (0, 1_700_000_007.5))
    write(desk, {"cur/1700000099.x:2,S": message("Scanned", headers="X-Bayesd: ham; id=1\n")})
    maildir(site, "sales", [message("Sales")])
    learn(site, "--per-account", 3)
    assert subjects(site) == ["Sales", "Desk 8", "Moved here lately", "Desk 7"]


def test_an_account_that_cannot_be_read_stops_no_other(site):
    write(site.folder / "vmail/example.com", {"desk/Maildir/mailboxes/INBOX/dbox-Mails/u.1": b"2 M1e C1\n"})
    for name in ("office", "sales"):
        maildir(site, name, [message(name)])
    done = learn(site, "--except", "Office@example.com", code=65)
    assert re.search(rb"skipped desk@example.com: .*sdbox.*`bayesd learn mailboxes`", done.stderr)
    assert tally(site) == {("sales@example.com", "ham"): 1}
    assert b"no account ofice@" in learn(site, "--except", "ofice@example.com", code=65).stderr
    assert b"--user" in learn(site, "--user", "desk@example.com", code=64).stderr


@pytest.mark.parametrize("storage", ["mdbox", "sdbox", "maildir"])
def test_dovecot_gives_its_accounts_whatever_its_storage(site, storage):
    marked = "namespace inbox {\n mailbox Unwanted {\n special_use = \\Junk\n }\n}\n"
    with Dovecot(f"mail_location = {storage}:~/Mail\n{marked}", accounts=[*USERS, "it's $new@example.com"]) as dovecot:
        for user in USERS:
            with dovecot.log_in(user) as client:
                for day in (3, 1, 2):
                    client.append("INBOX", "(\\Seen)", f'"0{day}-Jan-2026 10:00:00 +0000"', message(f"Day {day}"))
                client.upload("INBOX", message("Unread"))
                client.upload("Unwanted", message("Junk"))
                client.upload("Trash", message("Trash"), "(\\Seen)")
        write(site.folder, {"bayesd.toml": f'dovecot.doveadm = "doveadm -c {dovecot.config}"'.encode()})
        done = site.run("learn", "mailboxes", "--per-account", 2, "--config", site.folder / "bayesd.toml", code=75)
    assert b"skipped it's $new@example.com: Dovecot cannot open the account: Fatal: Unknown user" in done.stderr
    assert tally(site) == {(user, label): count for user in USERS for label, count in (("ham", 2), ("spam", 1))}
    assert set(subjects(site)) == {"Day 3", "Day 2", "Junk"}


def test_dovecots_accounts_are_read_on_several_cores_and_the_systems_are_passed_over(site):
    """The processes that read mail are forked while the first account is open, and must not keep it so."""
    with Dovecot(accounts=[*USERS[:2], "nobody"]) as dovecot:
        for user, count in zip(USERS, (800, 1), strict=False):
            write(dovecot.maildir(user), {f"cur/{number}:2,S": message(f"No. {number}") for number in range(count)})
        subprocess.run(["chown", "-R", "nobody", dovecot.folder / "mail"], check=True)
        write(site.folder, {"bayesd.toml": f'dovecot.doveadm = "doveadm -c {dovecot.config}"'.encode()})
        said = site.run("learn", "mailboxes", "--config", site.folder / "bayesd.toml").stdout
    assert b"of 2 accounts" in said
    assert b"801 learned" in said


def test_a_dovecot_that_cannot_list_its_accounts_is_named(site):
    with Dovecot() as dovecot:
        write(site.folder, {"bayesd.toml": f'dovecot.doveadm = "doveadm -c {dovecot.config}"'.encode()})
        said = site.run("learn", "mailboxes", "--config", site.folder / "bayesd.toml", code=78).stderr
    assert re.search(rb"cannot list its accounts.*pattern", said)
    assert not site.data.exists()


@pytest.mark.parametrize("command", ["mailbox", "mailboxes"])
def test_a_folder_does_not_overrule_a_report(site, command):
    desk = maildir(site, "desk", [message("Wanted"), message("Reported, and left in the inbox")])
    site.run("learn", "spam", "-", "--user", USERS[0], stdin=message("Reported, and left in the inbox"))
    done = learn(site) if command == "mailboxes" else site.run("learn", "mailbox", desk)
    assert b"1 kept as reported spam" in done.stdout
    assert site.counts() == (1, 1)
