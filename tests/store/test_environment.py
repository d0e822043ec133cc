"""Opening the ledger's file, wherever it is and whatever has happened to it."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import lmdb
import pytest

from bayesd.errors import StoreError
from bayesd.store.ledger import Ledger
from tests.support.daemon import run_bayesd
from tests.support.lessons import teach_both
from tests.support.mail import samples

IN_A_SMALL_ADDRESS_SPACE = """
import contextlib, mmap, pathlib, sys
from bayesd.store.ledger import Ledger
taken = []
with contextlib.suppress(OSError):
    while True:
        taken.append(mmap.mmap(-1, 1 << 38, mmap.MAP_PRIVATE, prot=0))
print(Ledger(pathlib.Path(sys.argv[1])).lesson_count())
"""


def test_a_store_opens_in_an_address_space_of_39_bits(data):
    assert subprocess.check_output([sys.executable, "-c", IN_A_SMALL_ADDRESS_SPACE, data]) == b"300\n"


@pytest.mark.parametrize("share", [0.92, 0.97, 0.999])
@pytest.mark.parametrize("unit", [1, os.sysconf("SC_PAGE_SIZE")])
def test_a_ledger_that_lacks_its_last_pages_is_refused(data, share, unit):
    path = data / "ledger.mdb"
    os.truncate(path, int(path.stat().st_size * share) // unit * unit)
    assert b"is cut short; restore it" in run_bayesd("check", "--data", data, code=os.EX_IOERR).stderr


def test_a_sound_ledger_whose_last_pages_are_free_and_unwritten_opens(data):
    path = data / "ledger.mdb"
    with lmdb.open(str(path), 1 << 30, subdir=False, max_dbs=1) as environment:
        meta, page_size = environment.open_db(b"meta"), environment.stat()["psize"]
        for _ in range(5):
            with environment.begin(meta, write=True) as txn:
                txn.put(b"scratch", bytes(100 * page_size))
                txn.put(b"scratch", bytes(200 * page_size))
                txn.delete(b"scratch")
            if (length := (environment.info()["last_pgno"] + 1) * page_size) > path.stat().st_size:
                break
    assert path.stat().st_size < length
    assert b"is sound" in run_bayesd("check", "--data", data).stdout
    assert path.stat().st_size == length


def test_only_the_owner_can_read_the_store(new_engine, tmp_path):
    engine = new_engine()
    teach_both(engine, 2, batch=1)
    engine.settle()
    engine.receipts.expire()
    for path in [tmp_path / "data", *(tmp_path / "data").iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_missing_store_is_not_made_unasked(tmp_path):
    with pytest.raises(StoreError, match="there is no store in"):
        Ledger(tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_a_store_from_a_newer_release_is_refused(tmp_path):
    Ledger(tmp_path, create=True).close()
    with lmdb.open(str(tmp_path / "ledger.mdb"), subdir=False, max_dbs=1) as environment:
        meta = environment.open_db(b"meta")
        with environment.begin(meta, write=True) as txn:
            txn.put(b"format", b"999")
    with pytest.raises(StoreError, match="format 999, from a newer release"):
        Ledger(tmp_path, create=True)


def test_a_link_to_a_ledger_that_is_away_is_not_replaced(tmp_path):
    (tmp_path / "ledger.mdb").symlink_to("not-mounted/ledger.mdb")
    with pytest.raises(StoreError, match="No such file"):
        Ledger(tmp_path, create=True)
    assert (tmp_path / "ledger.mdb").is_symlink()


def test_commands_that_start_together_make_one_store(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        learn = partial(run_bayesd, "learn", "spam", "-", "--data", tmp_path / "data")
        list(threads.map(lambda raw: learn(stdin=raw), samples("spam", 4)))
    with closing(Ledger(tmp_path / "data")) as ledger:
        assert (ledger.head().spam, len(ledger.head().seen)) == (4, 1)


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b"not a ledger" * 1000, lambda data: b""]
)
def test_a_damaged_ledger_is_named_and_left_alone(new_engine, tmp_path, damage):
    engine, path = new_engine(), tmp_path / "data" / "ledger.mdb"
    teach_both(engine, 20)
    engine.close()
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(StoreError, match=str(tmp_path)):
        Ledger(tmp_path / "data", create=True)
    assert path.read_bytes() == damaged
