import os
import re
from pathlib import Path

import pytest

from bayesd.cli.dispatch import COMMANDS
from tests.support.daemon import run_bayesd
from tests.support.mail import message, samples, write


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_the_common_flags(command):
    usage = run_bayesd(command, "--help").stdout.decode().partition("\n\n")[0]
    assert {"--config", "--data"} <= set(re.findall(r"--[a-z-]+", usage))


@pytest.mark.parametrize(
    "args", [["status"], ["score", "-"], ["forget", "-"], ["history"], ["check"], ["export"], ["undo", "--user", "a"]]
)
def test_only_learn_makes_a_store(site, args):
    assert b"there is no store in" in site.run(*args, stdin=message(), code=os.EX_IOERR).stderr
    assert not site.data.exists()


def test_a_store_in_an_unknown_home_is_a_wrong_setting():
    assert b"no home folder" in run_bayesd("status", "--data", "~no-such-user/data", code=os.EX_CONFIG).stderr


def test_learn_names_its_store_and_counts_each_outcome(site):
    assert f"Created a store in {site.data}" in site.learn("spam", 3, 0).stdout.decode()
    again = site.learn("spam", 3, 0).stdout.decode()
    assert "3 messages: 3 unchanged" in again
    assert str(site.data) in again
    assert b"too little" in site.run("status").stdout
    assert b"1 moved" in site.run("learn", "HAM", "-", stdin=samples("spam", 3)[0]).stdout
    assert site.counts() == (2, 1)
    assert b"3 forgotten" in site.run("forget", site.folder / "spam0").stdout
    assert site.counts() == (0, 0)


def test_a_message_in_junk_and_in_the_inbox_is_spam_and_is_taught_once(site):
    write(
        site.folder / "Maildir", {"cur/1": message("both"), "cur/2": message("wanted"), ".Junk/cur/1": message("both")}
    )
    for _ in range(2):
        site.run("learn", "mailbox", site.folder / "Maildir")
        assert [(each["subject"], each["label"]) for each in site.json("history")] == [
            ("wanted", "ham"),
            ("both", "spam"),
        ]


def test_a_message_in_a_later_accounts_junk_is_spam_and_is_taught_once(site):
    write(site.folder, {"sales/cur/1": message("both"), "desk/cur/1": message("wanted")})
    write(site.folder, {"desk/.Junk/cur/1": message("both")})
    for _ in range(2):
        assert b"moved" not in site.run("learn", "mailbox", site.folder / "sales", site.folder / "desk").stdout
        assert site.counts() == (1, 1)
        assert len(site.json("history")) == 2


def test_many_messages_are_learned_and_scored_in_order(site):
    site.learn("spam", 300, 0)
    site.learn("ham", 300, 0)
    mail = [raw for pair in zip(samples("spam", 150, 1), samples("ham", 150, 1), strict=True) for raw in pair]
    lines = site.json("score", site.save("new", mail))
    assert [Path(line["source"]).stem for line in lines] == [f"{number:04}" for number in range(300)]
    assert sum(line["verdict"] == ("spam", "ham")[number % 2] for number, line in enumerate(lines)) >= 290


@pytest.mark.parametrize("command", [["learn", "spam"], ["score"]])
def test_an_unreadable_message_is_named_and_skipped(trained, command):
    folder = trained.save("mixed", [message("one"), b"", message("two")])
    done = trained.run(*command, folder, code=os.EX_DATAERR)
    assert done.stderr.decode() == f"bayesd: skipped {folder}/0001.eml: the message is empty\n"
    assert b"2 learned" in done.stdout or done.stdout.count(b".eml\n") == 2


def test_a_path_that_is_missing_changes_nothing(site):
    done = site.run("learn", "spam", site.save("spam", [message()]), "nowhere", code=os.EX_DATAERR)
    assert b"nowhere" in done.stderr
    assert not site.data.exists()


def test_undo_previews_and_then_restores_the_scores(trained):
    before = trained.scores()
    trained.learn("ham", 4, 1, "--user", "Desk+x@example.com")
    assert trained.scores() != before
    assert b"4 lessons to undo" in trained.run("undo", "--user", "desk@example.com").stdout
    assert b"No lesson matches" in trained.run("undo", "--user", "desk@example.com", "--until", "1h", "--yes").stdout
    assert b"No lesson matches" in trained.run("undo", "--route", "mail", "--yes").stdout
    trained.run("undo", "--yes", code=os.EX_USAGE)
    trained.run("undo", "--since", "1M", "--yes", code=os.EX_USAGE)
    trained.run("undo", "--since", "last week", code=os.EX_USAGE)
    assert trained.counts() == (150, 154)
    trained.run("undo", "--user", "desk@example.com", "--since", "2020-01-01", "--route", "cli", "--yes")
    assert (trained.counts(), trained.scores()) == ((150, 150), before)


def test_history_says_who_when_and_how_and_keeps_mail_text_harmless(site):
    site.run("learn", "spam", "-", "--user", "desk@example.com", stdin=message("=?utf-8?q?a=1B[2Jb=0Aforged?="))
    site.run("learn", "ham", "-", stdin=message("later"))
    lessons = [(line["user"], line["route"], line["label"]) for line in site.json("history")]
    assert lessons == [(None, "cli", "ham"), ("desk@example.com", "cli", "spam")]
    text = site.run("history").stdout
    assert (text.count(b"\n"), b"\x1b" in text) == (2, False)


def test_erase_removes_lessons_and_receipts(trained):
    before = trained.scores()
    trained.run("filter", "--user", "desk@example.com", stdin=message("private matter"))
    trained.run("learn", "spam", "-", "--user", "desk@example.com", stdin=message("private matter"))
    assert b"Nothing was changed" in trained.run("erase", "--user", "desk@example.com").stdout
    assert b"Erased 1 lesson and 1 receipt" in trained.run("erase", "--user", "desk@example.com", "--yes").stdout
    assert trained.scores("--user", "desk@example.com") == before
    assert b"private matter" not in trained.run("export").stdout
    assert not any(b"private matter" in file.read_bytes() for file in trained.data.glob("receipts*"))


@pytest.mark.parametrize("old", ["desk", "old@example.com"])
def test_a_user_is_found_under_a_name_that_an_earlier_rule_gave(trained, old):
    for name in (old, "desk@example.com", "office@example.com"):
        trained.run("filter", "--user", name, stdin=message(name))
        trained.run("learn", "spam", "-", "--user", name, stdin=message(name))
    rule = f'[users]\ndefault_domain = "example.com"\nalias_file = "{trained.folder}/aliases"'
    write(trained.folder, {"aliases": b"old desk", "bayesd.toml": rule.encode()})
    flags = "--user", old, "--config", trained.folder / "bayesd.toml"
    assert [each["user"] for each in trained.json("history", *flags)] == ["desk@example.com", old]
    assert b"Erased 2 lessons and 2 receipts" in trained.run("erase", *flags, "--yes").stdout
    assert {each["user"] for each in trained.json("history")} == {None, "office@example.com"}
