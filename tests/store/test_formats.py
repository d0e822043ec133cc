"""A store of each released format, kept as that release wrote it, must open whole.

Run this module to keep a store of a new format. Never replace one that is already kept.
"""

import base64
import json
import os
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import lmdb
import pytest

from bayesd.config import Store
from bayesd.evaluation.measures import Results
from bayesd.mail.our_headers import find_id
from bayesd.store.archive import open_archive
from bayesd.store.environment import FORMAT
from bayesd.store.presence import claim, running
from bayesd.store.receipts import Receipts
from bayesd.store.records import make_stamp
from tests.support.corpora import corpus
from tests.support.daemon import Daemon, run_bayesd
from tests.support.lessons import log_odds, teach, teach_both
from tests.support.mail import open_engine, samples

KEPT = Path(__file__).parent / "formats"
USER = "desk@example.com"
FORMATS = range(1, FORMAT + 1)


@pytest.fixture(params=FORMATS)
def kept(request, tmp_path):
    with tarfile.open(KEPT / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def lines(folder, command, *args):
    output = run_bayesd(command, *args, "--json", "--data", folder / "data", "--config", folder / "bayesd.toml").stdout
    return [json.loads(line) for line in output.splitlines()]


def account(folder):
    """What its users would notice of a store."""
    (status,) = lines(folder, "status")
    lessons = [
        [
            *(each[name] for name in ("time", "user", "route", "label")),
            "" if each["label"] == "forget" else each["subject"],
        ]
        for each in lines(folder, "history")
    ]
    verdicts = [
        [each["verdict"] for each in lines(folder, "score", folder / "mail", *who)] for who in ([], ["--user", USER])
    ]
    return {"spam": status["spam"], "ham": status["ham"], "lessons": lessons, "verdicts": verdicts}


def expected(folder):
    """Format 1 also counted the messages of its fold, whose lessons it no longer held."""
    kept = json.loads((folder / "account.json").read_text())
    with open_archive(folder / "backup") as backup:
        for line in map(json.loads, backup):
            if line.get("record", [None])[0] == "Fold":
                kept["spam"] -= line["record"][3]
                kept["ham"] -= line["record"][4]
    return kept


def test_a_kept_store_opens_whole(kept):
    assert account(kept) == expected(kept)
    options = "--data", kept / "data", "--config", kept / "bayesd.toml"
    run_bayesd("check", *options)
    assert b"1 unchanged" in run_bayesd("learn", "spam", kept / "mail" / "wanted.eml", "--user", USER, *options).stdout
    receipt, _ = Receipts(kept / "data", Store()).get(find_id((kept / "scanned.eml").read_bytes()))
    assert receipt.users == [USER]


def test_a_kept_backup_restores_whole(kept):
    run_bayesd("restore", kept / "backup", "--force", "--data", kept / "data", "--config", kept / "bayesd.toml")
    assert account(kept) == expected(kept)


def test_a_backup_made_after_the_upgrade_restores_whole(kept):
    options = "--data", kept / "data", "--config", kept / "bayesd.toml"
    run_bayesd("backup", kept / "later", *options)
    before = run_bayesd("export", *options).stdout
    run_bayesd("restore", kept / "later", "--force", *options)
    assert run_bayesd("export", *options).stdout == before


def test_a_damaged_lesson_in_a_kept_store_is_named_by_check(kept):
    with lmdb.open(str(kept / "data" / "ledger.mdb"), subdir=False, max_dbs=1) as ledger:
        extracts = ledger.open_db(b"extracts")
        with ledger.begin(extracts, write=True) as txn:
            txn.put(next(txn.cursor().iternext(values=False)), b"damage")
    assert b"1 of the lessons have no readable" in run_bayesd("check", "--data", kept / "data", code=1).stdout


@pytest.mark.parametrize("kept", [1], indirect=True)
def test_the_daemon_that_migrates_a_store_still_holds_it(kept):
    with Daemon(kept) as daemon:
        assert running(daemon.data).pid == daemon.process.pid
        assert "migrated the store" in daemon.log


@pytest.mark.parametrize("kept", [1], indirect=True)
def test_a_store_is_not_migrated_under_the_daemon_that_runs_on_it(kept):
    before = (kept / "data" / "ledger.mdb").read_bytes()
    with claim(kept / "data"):
        assert b"restart it" in run_bayesd("status", "--data", kept / "data", code=os.EX_TEMPFAIL).stderr
    assert (kept / "data" / "ledger.mdb").read_bytes() == before


@pytest.mark.parametrize("kept", [1], indirect=True)
def test_the_operator_is_told_once_that_a_fold_is_dropped(kept):
    said = [run_bayesd("status", "--data", kept / "data").stderr for _ in range(2)]
    assert [b"raise store.max_lessons" in each for each in said] == [True, False]


def test_a_folded_store_is_no_less_accurate_without_its_fold(new_engine, tmp_path):
    """A fold and the lessons after it gave exactly the model of all the lessons."""
    mail, whole = corpus("mixed"), new_engine("whole", scoring__table_bits=20)
    for label, raw in mail[:2500]:
        teach(whole, [raw], label)
    _, *lessons, _ = map(json.loads, run_bayesd("export", "--data", whole.config.data_dir).stdout.splitlines())
    folded, lessons = lessons[:250], lessons[250:]
    node, stamp = (base64.b64encode(each).decode() for each in (whole.node, make_stamp(time.time_ns(), whole.node)))
    fold = ["Fold", stamp, {node: folded[-1]["stamp"]}, 125, 125, "features 5, learner 9, 20 bits", {}]
    backup = [{"type": "bayesd", "format": 1}, *lessons, {"type": "notice", "record": fold}]
    (tmp_path / "backup").write_text(
        "\n".join(map(json.dumps, [*backup, {"type": "end", "records": len(lessons) + 1}]))
    )
    run_bayesd("restore", tmp_path / "backup", "--data", tmp_path / "migrated")
    migrated = new_engine("migrated", scoring__table_bits=20)
    assert migrated.lesson_count() == len(lessons) > 2200
    labels, messages = zip(*mail[2500:], strict=True)
    before, after = (
        Results.of(zip(labels, labels, log_odds(engine, "", messages), strict=True)).roc_error()
        for engine in (whole, migrated)
    )
    print(f"1-ROCA%: {before:.4f} with the fold, {after:.4f} without")
    assert after <= 1.1 * before + 0.001


def keep_a_store(folder):
    """With a record of every kind."""
    (folder / "bayesd.toml").write_text("[scoring]\ntable_bits = 14\n")
    (folder / "mail").mkdir()
    mail = {"spam": samples("spam", 2)[1], "ham": samples("ham", 2)[1], "wanted": samples("ham", 1, 1)[0]}
    for name, raw in mail.items():
        (folder / "mail" / f"{name}.eml").write_bytes(raw)
    engine = open_engine(folder / "data", scoring__table_bits=14, store__max_lessons=100)
    teach_both(engine, 10, seed=2)
    for batch, label in enumerate(("spam", "ham"), 1):
        teach(engine, samples(label, 45), label, route="cli", batch=batch)
    engine.maintain()
    for label in ("ham", None, "spam"):
        teach(engine, [mail["wanted"]], label, USER, "imap")
    for user in ("office@example.com", "sales@example.com"):
        teach_both(engine, 1, seed=3, user=user, route="mail")
    engine.rules.set([engine.rules.draft("block", "pest.example"), engine.rules.draft("strict", None, USER)], "cli")
    engine.correspondents.note([USER], ["friend@example.org"], b"<1@example.com>")
    engine.close()
    options = "--data", folder / "data", "--config", folder / "bayesd.toml"
    run_bayesd("undo", "--user", "office@example.com", "--yes", *options)
    run_bayesd("erase", "--user", "sales@example.com", "--yes", *options)
    (folder / "scanned.eml").write_bytes(run_bayesd("filter", "--user", USER, *options, stdin=mail["spam"]).stdout)
    run_bayesd("backup", folder / "backup", *options)
    (folder / "account.json").write_text(json.dumps(account(folder)))
    KEPT.mkdir(exist_ok=True)
    with tarfile.open(KEPT / f"{FORMAT}.tar.xz", "x:xz") as archive:
        archive.add(folder, ".", filter=lambda entry: None if entry.name.endswith(("lock", "-earlier.mdb")) else entry)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        keep_a_store(Path(scratch))
    print(f"Kept a store of format {FORMAT} in {KEPT}.", file=sys.stderr)
