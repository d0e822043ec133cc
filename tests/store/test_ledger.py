import random
from contextlib import closing

import pytest

from bayesd.engine.history import Selection
from bayesd.engine.samples import read_sample
from bayesd.store.ledger import Ledger
from bayesd.store.memory import MARKS_A_USER
from bayesd.store.records import make_stamp, stamp_ns
from bayesd.store.snapshot import Snapshot
from tests.support.lessons import log_odds, teach, teach_both
from tests.support.mail import message, samples


def stamps(engine):
    with engine._ledger.read() as snapshot:
        return [lesson.stamp for lesson in snapshot.lessons()]


def memory_of(engine, user):
    with engine._ledger.read() as snapshot:
        return snapshot.memory(user)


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
        assert (teach(engine, [raw], label), engine.counts()) == ([outcome], expected)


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
        assert engine.counts() == expected


def test_undoing_a_correction_brings_back_the_earlier_label(new_engine):
    engine = new_engine()
    teach(engine, [message()], "spam", "a")
    teach(engine, [message()], "ham", "a")
    engine.undo(stamps(engine)[1:])
    assert engine.counts() == (1, 0)
    assert memory_of(engine, "a")[1].tolist() == [True]


def test_a_memory_is_bounded_and_gets_back_what_undone_lessons_pushed_out(new_engine):
    engine = new_engine()
    teach(engine, [message("kept")], "ham", "a")
    teach(engine, [message(f"flood {n}") for n in range(MARKS_A_USER + 5)], "spam", "a", batch=1)
    assert memory_of(engine, "a")[1].tolist() == [True] * MARKS_A_USER
    engine.undo(stamps(engine)[1:])
    assert memory_of(engine, "a")[1].tolist() == [False]


def test_erasure_takes_earlier_lessons_and_not_later_ones(new_engine):
    engine = new_engine()
    teach_both(engine, 3, user="a")
    teach(engine, [message()], "ham", "b")
    gone = stamps(engine)[:-1]
    assert engine._ledger.erase("a") == 6
    assert (engine.counts(), memory_of(engine, "a")) == ((0, 1), None)
    assert not any(map(engine.extract_of, gone))
    assert teach(engine, samples("spam", 1), "spam", "a") == ["learned"]
    assert engine.counts() == (1, 1)


@pytest.mark.parametrize("seed", range(8))
def test_the_order_in_which_records_arrive_does_not_matter(new_engine, seed):
    chance, source, records = random.Random(seed), new_engine("source", store__max_lessons=100), {}
    mail = [*samples("spam", 15), *samples("ham", 15)]
    for step in range(220):
        user, draw = chance.choice(["", "a", "b"]), chance.random()
        if draw < 0.04:
            source.undo(chance.sample(stamps(source), min(3, len(stamps(source)))))
        elif draw < 0.045:
            source._ledger.erase("b")
        else:
            teach(
                source,
                [chance.choice(mail)],
                chance.choice(["spam", "ham", None]),
                user,
                batch=chance.choice([0, 0, 1]),
            )
        if step % 90 == 0:
            source._ledger.expire(keep=40)
        records |= {record.stamp: record for record in source.records()}
    copy, arrivals = new_engine("copy"), [*records.values()] * 2
    chance.shuffle(arrivals)
    for record in arrivals:
        with copy._ledger.write() as commit:
            commit.enter(record)
    for engine in (source, copy):
        engine.settle()
        assert engine.ledger_faults() == []
    assert (stamps(copy), copy.counts()) == (stamps(source), source.counts())
    assert log_odds(copy, "a", mail) == log_odds(source, "a", mail)


def test_a_record_that_was_removed_is_not_taken_for_one_that_never_came(new_engine):
    engine, chance, had = new_engine(store__max_lessons=100), random.Random(0), set()
    for seed in range(12):
        teach_both(engine, 15, seed, user=chance.choice("abc"))
        had.update(stamps(engine))
        engine.undo(chance.sample(stamps(engine), 2))
        if seed % 5 == 4:
            engine._ledger.erase("a")
        engine._ledger.expire(keep=90)
        teach(engine, [message(f"Last of {seed}")], "ham")
        with engine._ledger.read() as snapshot:
            had.update(snapshot.stamps({engine.node: b""}))
            assert not any(map(snapshot.has_missed, had))
            assert snapshot.has_missed(make_stamp(stamp_ns(max(had)) - 1, engine.node))


def test_erasure_takes_the_lessons_that_others_gave_on_a_users_mail(new_engine):
    engine = new_engine()
    for subject, owners in (("ours", ["a", "b"]), ("theirs", ["b"]), ("nobody's", [])):
        engine.learn([(read_sample(message(subject)), "ham")], "", "cli", owners=owners)
    assert engine.erase("a") == (1, 0)
    assert [engine.extract_of(stamp).subject for stamp in stamps(engine)] == [b"theirs", b"nobody's"]


def test_a_report_reads_no_more_for_the_others_on_its_message(new_engine, monkeypatch):
    engine, rows = new_engine(), [0]

    def counting(scan):
        def counted(*arguments, **options):
            for row in scan(*arguments, **options):
                rows[-1] += 1
                yield row

        return counted

    for name in ("scan", "scan_back"):
        monkeypatch.setattr(Snapshot, name, counting(getattr(Snapshot, name)))
    for number in range(300):
        rows.append(0)
        teach(engine, [message()], "spam", f"user{number}")
    assert rows[-1] == rows[3] > 0
    assert engine.counts() == (1, 0)


@pytest.mark.parametrize("listing", [lambda engine: engine.history(Selection()), lambda engine: engine.records()])
def test_a_listing_that_is_left_open_does_not_make_the_ledger_grow(new_engine, listing):
    engine = new_engine()
    teach_both(engine, 200, batch=1)
    path, left_open = engine.config.data_dir / "ledger.mdb", listing(engine)
    next(left_open)
    size = path.stat().st_size
    teach(engine, [message(f"Note {number}") for number in range(200)], "ham")
    assert (path.stat().st_size - size) / 200 < 3000
    assert len([*left_open]) >= 399


def test_records_that_are_read_while_the_ledger_changes_give_it_as_it_ends(new_engine, tmp_path):
    engine, other = new_engine(), new_engine("other")
    teach_both(other, 5, seed=1, user="b")
    teach_both(engine, 200, user="a")
    listing = engine.records()
    records = [next(listing) for _ in range(200)]
    engine.replica().enter([other.replica().segment(other.node, b"", 1 << 20)])  # older than any read so far
    engine.undo(stamps(engine)[10::7])
    teach_both(engine, 150, seed=2)
    with closing(Ledger(tmp_path / "copy", create=True)) as copy:
        with copy.write() as commit:
            for record in [*records, *listing]:
                commit.enter(record)
        assert [*copy.latest_lessons()] == [*engine.history(Selection())]
