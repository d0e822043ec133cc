import random
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import lmdb
import pytest

from bayesd.engine.check import ledger_faults
from bayesd.engine.fold import fold_oldest
from bayesd.errors import StoreError
from bayesd.store.ledger import Ledger
from bayesd.store.memory import MARKS_A_USER
from bayesd.store.records import make_stamp, stamp_ns
from tests.support.daemon import run_bayesd
from tests.support.lessons import counts, log_odds, teach, teach_both
from tests.support.mail import message, samples


def stamps(engine):
    with engine.ledger.read() as snapshot:
        return [lesson.stamp for lesson in snapshot.lessons()]


def test_feedback_sets_a_label(new_engine):
    engine, raw = new_engine(), message()
    steps = [
        (None, "unchanged", (0, 0)),
        ("spam", "learned", (1, 0)),
        ("spam", "unchanged", (1, 0)),
        ("ham", "moved", (0, 1)),
        (None, "forgotten", (0, 0)),
        (None, "unchanged", (0, 0)),
        ("ham", "learned", (0, 1)),
    ]
    for label, outcome, expected in steps:
        assert (teach(engine, [raw], label), counts(engine)) == ([outcome], expected)


def test_a_message_counts_once_for_each_label_that_it_carries(new_engine):
    engine, raw = new_engine(), message()
    for user, label, expected in [
        ("a", "spam", (1, 0)),
        ("b", "spam", (1, 0)),
        ("c", "ham", (1, 1)),
        ("a", None, (1, 1)),
        ("b", "ham", (0, 1)),
    ]:
        teach(engine, [raw], label, user)
        assert counts(engine) == expected


def test_undoing_a_correction_brings_back_the_earlier_label(new_engine):
    engine = new_engine()
    teach(engine, [message()], "spam", "a")
    teach(engine, [message()], "ham", "a")
    engine.ledger.undo(stamps(engine)[1:])
    assert counts(engine) == (1, 0)
    assert engine.ledger.memories()("a")[1].tolist() == [True]


def test_a_memory_is_bounded_and_gets_back_what_undone_lessons_pushed_out(new_engine):
    engine = new_engine()
    teach(engine, [message("kept")], "ham", "a")
    teach(engine, [message(f"flood {n}") for n in range(MARKS_A_USER + 5)], "spam", "a", batch=1)
    assert engine.ledger.memories()("a")[1].tolist() == [True] * MARKS_A_USER
    engine.ledger.undo(stamps(engine)[1:])
    assert engine.ledger.memories()("a")[1].tolist() == [False]


def test_erasure_takes_earlier_lessons_and_not_later_ones(new_engine):
    engine = new_engine()
    teach_both(engine, 3, user="a")
    teach(engine, [message()], "ham", "b")
    gone = stamps(engine)[:-1]
    assert engine.ledger.erase("a") == 6
    assert (counts(engine), engine.ledger.memories()("a")) == ((0, 1), None)
    assert not any(map(engine.ledger.packed_extract, gone))
    assert teach(engine, samples("spam", 1), "spam", "a") == ["learned"]
    assert counts(engine) == (1, 1)


@pytest.mark.parametrize("seed", range(8))
def test_the_order_in_which_records_arrive_does_not_matter(new_engine, seed):
    chance, source, records = random.Random(seed), new_engine("source", store__max_lessons=100), {}
    mail = [*samples("spam", 15), *samples("ham", 15)]
    for step in range(220):
        user, draw = chance.choice(["", "a", "b"]), chance.random()
        if draw < 0.04:
            source.ledger.undo(chance.sample(stamps(source), min(3, len(stamps(source)))))
        elif draw < 0.045:
            source.ledger.erase("b")
        else:
            teach(
                source,
                [chance.choice(mail)],
                chance.choice(["spam", "ham", None]),
                user,
                batch=chance.choice([0, 0, 1]),
            )
        if step % 90 == 0:
            fold_oldest(source)
        with source.ledger.read() as snapshot:
            records |= {record.stamp: record for record in snapshot.records()}
    copy, arrivals = new_engine("copy"), [*records.values()] * 2
    chance.shuffle(arrivals)
    for record in arrivals:
        with copy.ledger.write() as commit:
            commit.enter(record)
    for engine in (source, copy):
        engine.replayer.settle()
        with engine.ledger.read() as snapshot:
            assert list(ledger_faults(snapshot)) == []
    assert (stamps(copy), counts(copy)) == (stamps(source), counts(source))
    assert log_odds(copy, "a", mail) == log_odds(source, "a", mail)


def test_only_the_owner_can_read_the_store(new_engine, tmp_path):
    engine = new_engine()
    teach_both(engine, 2)
    engine.replayer.settle()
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


def test_a_record_that_was_removed_is_not_taken_for_one_that_never_came(new_engine):
    engine, chance, had = new_engine(store__max_lessons=100), random.Random(0), set()
    for seed in range(12):
        teach_both(engine, 15, seed, user=chance.choice("abc"))
        had.update(stamps(engine))
        engine.ledger.undo(chance.sample(stamps(engine), 2))
        if seed % 5 == 4:
            engine.ledger.erase("a")
        fold_oldest(engine)
        teach(engine, [message(f"Last of {seed}")], "ham")
        with engine.ledger.read() as snapshot:
            had.update(snapshot.stamps())
            assert not any(map(snapshot.has_missed, had))
            assert snapshot.has_missed(make_stamp(stamp_ns(max(had)) - 1, engine.ledger.node))
