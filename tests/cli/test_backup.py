import json
import os
import shutil
import stat

import pytest
import zstandard

from tests.support.daemon import Daemon
from tests.support.mail import message
from tests.support.programs import need_root


def test_a_backup_of_a_running_store_restores_to_the_same_scores(trained, other_site):
    backup = trained.folder / "backup"
    trained.learn("spam", 3, 1, "--user", "desk@example.com")
    trained.learn("ham", 3, 1, "--user", "office@example.com")
    trained.run("undo", "--user", "office@example.com", "--yes")
    with Daemon(trained.folder):
        trained.run("backup", backup)
        assert b"already running" in trained.run("restore", backup, "--force", code=os.EX_CONFIG).stderr
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    other_site.run("restore", backup)
    assert other_site.counts() == (153, 150)
    assert other_site.scores("--user", "desk@example.com") == trained.scores("--user", "desk@example.com")
    assert other_site.json("history") == trained.json("history")
    assert b"is sound" in other_site.run("check").stdout


def test_a_backup_replaces_only_an_earlier_one_or_an_empty_file(trained):
    (file := trained.folder / "backup").touch()
    for _ in range(2):
        trained.run("backup", file)
    for other in (message(), zstandard.compress(message())):
        file.write_bytes(other)
        assert b"not an earlier backup" in trained.run("backup", file, code=os.EX_DATAERR).stderr
        assert file.read_bytes() == other
    for name in ("ledger.mdb", "checkpoint.lock"):
        trained.run("backup", trained.data / name, code=os.EX_DATAERR)
    trained.run("backup", "-", code=os.EX_USAGE)


def test_restore_overwrites_only_when_asked(trained):
    trained.run("backup", backup := trained.folder / "backup")
    before = trained.scores()
    trained.learn("spam", 2, 1)
    assert b"--force" in trained.run("restore", backup, code=os.EX_IOERR).stderr
    assert trained.counts() == (152, 150)
    trained.run("restore", backup, "--force")
    assert (trained.counts(), trained.scores()) == ((150, 150), before)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-300],
        lambda data: data[:900] + b"????" + data[904:],
        lambda data: b"",
        lambda data: b"Subject: hi\n",
    ],
)
def test_a_bad_backup_changes_nothing(trained, damage):
    trained.run("backup", backup := trained.folder / "backup")
    trained.learn("spam", 2, 1)
    backup.write_bytes(damage(backup.read_bytes()))
    assert b"cannot restore from" in trained.run("restore", backup, "--force", code=os.EX_DATAERR).stderr
    assert trained.counts() == (152, 150)


def test_an_export_is_readable_and_restores_even_as_windows_saves_it(trained, other_site):
    exported = trained.run("export").stdout
    opening, lesson, *_, closing = map(json.loads, exported.splitlines())
    assert (opening, closing) == ({"type": "bayesd", "format": 2}, {"type": "end", "records": 300})
    assert lesson["extract"]["subject"] == trained.json("history")[-1]["subject"]
    (file := trained.folder / "ledger.jsonl").write_bytes(b"\xef\xbb\xbf" + exported.replace(b"\n", b"\r\n") + b"\r\n")
    other_site.run("restore", file)
    assert other_site.scores() == trained.scores()


def test_check_reports_a_damaged_checkpoint_once(trained):
    with (trained.data / "checkpoint.mdb").open("r+b") as file:
        file.seek(100_000)
        file.write(b"damage")
    assert b"the checkpoint was damaged" in trained.run("check", code=1).stdout
    trained.run("check")


def test_check_reports_a_ledger_that_does_not_add_up(trained, new_engine):
    engine = new_engine()
    with engine._ledger.write() as commit:
        lesson = next(commit.lessons())
        commit.txn.delete(lesson.stamp, db=commit.tables.lessons)
    assert b"counts 150 spam, but the lessons add up to 149" in trained.run("check", code=1).stdout


def test_what_root_writes_goes_to_the_stores_owner_but_a_backup_to_nobody_else(trained):
    need_root()
    (elsewhere := trained.folder / "elsewhere").mkdir()
    for path in (elsewhere, trained.data, *trained.data.iterdir()):
        shutil.chown(path, "nobody")
    trained.learn("spam", 3, 1)
    trained.run("backup", elsewhere / "backup")
    assert {path.owner() for path in trained.data.iterdir()} == {"nobody"}
    assert (elsewhere / "backup").owner() == "root"


def test_a_damaged_lesson_is_named_as_the_cause(trained, new_engine):
    with new_engine()._ledger.write() as commit:
        commit.txn.put(next(commit.lessons()).stamp, b"damage", db=commit.tables.extracts)
    (trained.data / "checkpoint.mdb").unlink()
    assert b"1 of the lessons have no readable extract" in trained.run("check", code=1).stdout
    assert (
        trained.run("status", code=os.EX_IOERR).stderr
        == b"bayesd: a lesson in the ledger is damaged; restore the store from a backup\n"
    )
