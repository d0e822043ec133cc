"""A store of each released format, kept as that release wrote it, must open whole.

Run this module to keep a store of a new format. Never replace one that is already kept.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from bayesd.config import Store
from bayesd.engine.fold import fold_oldest
from bayesd.mail.stamp import find_id
from bayesd.store.environment import FORMAT
from bayesd.store.receipts import Receipts
from tests.support.daemon import run_bayesd
from tests.support.lessons import teach, teach_both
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
        [each[name] for name in ("time", "user", "route", "label", "subject")] for each in lines(folder, "history")
    ]
    verdicts = [
        [each["verdict"] for each in lines(folder, "score", folder / "mail", *who)] for who in ([], ["--user", USER])
    ]
    return {"spam": status["spam"], "ham": status["ham"], "lessons": lessons, "verdicts": verdicts}


def test_a_kept_store_opens_whole(kept):
    assert account(kept) == json.loads((kept / "account.json").read_text())
    options = "--data", kept / "data", "--config", kept / "bayesd.toml"
    run_bayesd("check", *options)
    assert b"1 unchanged" in run_bayesd("learn", "spam", kept / "mail" / "wanted.eml", "--user", USER, *options).stdout
    receipt, _ = Receipts(kept / "data", Store()).get(find_id((kept / "scanned.eml").read_bytes()))
    assert receipt.users == [USER]


def test_a_kept_backup_restores_whole(kept):
    run_bayesd("restore", kept / "backup", "--force", "--data", kept / "data", "--config", kept / "bayesd.toml")
    assert account(kept) == json.loads((kept / "account.json").read_text())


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
    fold_oldest(engine)
    for label in ("ham", None, "spam"):
        teach(engine, [mail["wanted"]], label, USER, "imap")
    for user in ("office@example.com", "sales@example.com"):
        teach_both(engine, 1, seed=3, user=user, route="mail")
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
