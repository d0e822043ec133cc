import os
import time
from collections import Counter
from itertools import permutations

import pytest

from bayesd.config import MB, Store
from bayesd.engine.samples import Scanned, make_receipt, read_sample
from bayesd.mail.reading import read_mail
from bayesd.store.receipts import Receipt, Receipts, Undelivered, join_users, new_id
from bayesd.verdict import Score
from tests.support.client import send
from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message


def entry(users=("a",), age_days=0, size=10):
    made = time.time_ns() - int(age_days * 86400e9)
    receipt = Receipt(
        made, new_id(made, b"node"), "ham", 0.1, "smtp", "from", "secret subject", join_users(users), b"i", b"s"
    )
    return receipt, os.urandom(size)


def kept(receipts, entries):
    return [receipts.get(receipt.id) is not None for receipt, _ in entries]


def test_only_the_exact_id_finds_a_receipt(tmp_path):
    receipts, (receipt, packed) = Receipts(tmp_path, Store()), entry()
    receipts.add([(receipt, packed)], {})
    found, sample = receipts.get(receipt.id)
    assert (found, sample.packed_extract) == (receipt, packed)
    for forged in (new_id(receipt.time_ns, b"node"), receipt.id[:-1], "f" * 48, "' OR 1=1 --"):
        assert receipts.get(forged) is None


def test_receipts_expire_by_age(tmp_path):
    receipts, entries = Receipts(tmp_path, Store()), [entry(age_days=days) for days in (15, 14.1, 13.9, 0)]
    receipts.add(entries, {})
    receipts.expire()
    assert kept(receipts, entries) == [False, False, True, True]


def test_the_oldest_receipts_go_when_the_size_cap_is_reached(tmp_path):
    receipts, entries = Receipts(tmp_path, Store(receipt_mb=1)), [entry(size=2000) for _ in range(2000)]
    receipts.add(entries, {})
    receipts.expire()
    left = kept(receipts, entries)
    assert left == sorted(left)
    assert 0.4 * MB < sum(left) * 2000 < MB


def test_erasing_a_user_leaves_others_their_shared_receipts(tmp_path):
    receipts, entries = Receipts(tmp_path, Store()), [entry(["a"], size=100), entry(["a", "b"]), entry(["aa"])]
    receipts.add(entries, {})
    assert receipts.erase("a") == 2
    assert kept(receipts, entries) == [False, True, True]
    assert receipts.users() == {"b", "aa"}
    assert not any(entries[0][1] in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("verdict", ["spam", "ham"])
def test_a_lesson_by_receipt_is_the_same_as_by_the_whole_message(tmp_path, verdict):
    receipts, now, raw = Receipts(tmp_path, Store()), time.time_ns(), message("Two words", "Some text. " * 20)
    scanned = Scanned(now, new_id(now, b"node"), "smtp", ["a"], Score(verdict, 0, 0), *read_mail(raw))
    receipts.add([make_receipt(scanned)], {})
    assert receipts.get(scanned.id)[1] == read_sample(raw)


def test_a_bundle_of_any_size_is_kept_whole(tmp_path):
    receipts = Receipts(tmp_path, Store())
    for count in (1, 7, 256, 601):
        entries = [entry() for _ in range(count)]
        receipts.add(entries, {})
        assert all(kept(receipts, entries))


def test_an_erasure_that_comes_late_leaves_later_mail(tmp_path):
    receipts, entries = Receipts(tmp_path, Store()), [entry(age_days=2), entry(), entry(users=("a", "b"))]
    receipts.add(entries, {})
    assert receipts.erase("a", before_ns=entries[1][0].time_ns) == 1
    assert kept(receipts, entries) == [False, True, True]


def test_the_daemon_expires_receipts(data, tmp_path):
    receipts, entries = Receipts(data, Store()), [entry(age_days=15), entry(age_days=13)]
    receipts.add(entries, {})
    with Daemon(tmp_path):
        wait_for(lambda: kept(receipts, entries) != [True, True])
    assert kept(receipts, entries) == [False, True]


@pytest.mark.parametrize(("settings", "is_kept"), [("", True), ("receipt_days = 0", False), ("receipt_mb = 0", False)])
def test_with_receipts_off_no_mail_reaches_their_file(tmp_path, settings, is_kept):
    def is_in_file():
        return any(b"private matter" in file.read_bytes() for file in daemon.data.glob("receipts*"))

    with Daemon(tmp_path, settings=f"[store]\n{settings}") as daemon:
        send(daemon, message("private matter"))
    assert is_in_file() == is_kept
    daemon.run("filter", stdin=message("private matter"))
    assert is_in_file() == is_kept


def scanned(users, verdicts, protocol="lmtp", subject="One"):
    now, scores = time.time_ns(), [Score(verdict, 9 if verdict == "spam" else -9, 0) for verdict in verdicts]
    mildest = min(scores, key=lambda score: score.log_odds)
    raw = b"Return-Path: <Bounces@esp.example>\r\nSubject: %b\r\n\r\ntext" % subject.encode()
    return Scanned(now, new_id(now, b"node"), protocol, users, mildest, *read_mail(raw), scores)


def write(receipts, each, **replies):
    undelivered = [Undelivered(each.identity, each.time_ns, *reply) for reply in replies.items()]
    receipts.add([make_receipt(each)], Counter(each.series), undelivered)


def totals(receipts):
    with receipts.connection() as db:
        query = "SELECT series, sum(count) AS n FROM traffic WHERE series NOT LIKE 'score%' GROUP BY series HAVING n"
        return dict(db.execute(query))


@pytest.mark.parametrize(
    ("protocol", "delivered", "counts"),
    [("lmtp", "spam", {"ham": 1, "spam": 1, "mixed": 1}), ("smtp", "ham", {"ham": 1})],
)
def test_a_receipt_keeps_each_recipients_verdict_until_they_are_erased(tmp_path, protocol, delivered, counts):
    receipts, each = Receipts(tmp_path, Store()), scanned(["ann", "bertram"], ["ham", "spam"], protocol)
    write(receipts, each, bertram="552 5.2.2 bertram is over quota")
    receipt, _ = receipts.get(each.id)
    assert [receipt.judgement(user).verdict for user in receipt.users] == ["ham", "spam"]
    assert [receipt.verdict_for(user) for user in receipt.users] == ["ham", delivered]
    assert (receipt.envelope_sender, totals(receipts)) == ("bounces@esp.example", counts)
    assert receipts.undelivered([receipt]) == [{"bertram": "552 5.2.2 bertram is over quota"}]
    receipts.erase("bertram")
    assert not any(b"bertram" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_retried_message_counts_once_whichever_worker_writes_first(tmp_path, order):
    receipts, attempts = Receipts(tmp_path, Store()), [scanned(["a"], [each]) for each in ("unsure", "unsure", "ham")]
    for number in order:
        write(receipts, attempts[number], **({"a": "451 later"} if number < 2 else {}))
    assert [bool(receipts.get(each.id)) for each in attempts] == [False, False, True]
    assert totals(receipts) == {"ham": 1}


def test_a_retry_for_one_recipient_leaves_the_other_their_receipt(tmp_path):
    receipts, first = Receipts(tmp_path, Store()), scanned(["a", "b"], ["spam", "ham"])
    write(receipts, first, b="452 over quota")
    write(receipts, scanned(["c"], ["ham"], subject="Other"))
    write(receipts, scanned(["b"], ["ham"]))
    assert receipts.get(first.id)[0].users == ["a"]
    assert totals(receipts) == {"ham": 2, "spam": 1, "mixed": 1}
