import random

import pytest

from bayesd.config import Store
from bayesd.model.personal import SKETCH_SIZE
from bayesd.store import search as module
from bayesd.store.receipt import Judgement, pack_judgements
from bayesd.store.receipts import Receipt, Receipts, join_users
from bayesd.store.search import NEWEST, Search


def receipt(number, **fields):
    sketch = random.Random(number).randbytes(SKETCH_SIZE)
    plain = Receipt(number + 1, f"id{number}", "ham", 0.0, "smtp", "", "", "\n", b"%d" % number, sketch)
    return plain._replace(**fields)


@pytest.fixture(params=["in one call", "in many"])
def filled(tmp_path, monkeypatch, request):
    """Results must not depend on where a call runs out of time."""
    monkeypatch.setattr(module, "_ROWS_A_SPAN", 7)
    monkeypatch.setattr(module, "SECONDS_A_CALL", 60 if request.param == "in one call" else 0)

    def fill(rows):
        receipts = Receipts(tmp_path, Store())
        receipts.add([(row, b"") for row in rows], {})
        return Search(receipts)

    return fill


def every(ask, *arguments, limit=3):
    found, after = [], NEWEST
    while after is not None:
        page, after = ask(*arguments, after, limit)
        assert len(page) <= limit
        found += page
    return found


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        ("INVOICE", [1, 0]),
        ("invoice billing", [0]),
        ("sales@example.com", [2]),
        ("100%", [2]),
        ("%", [2]),
        ("_", []),
        ("\\", [3]),
        ("';--", [3]),
        ("счёт", [4]),
        ("发票", [4]),
    ],
)
def test_words_are_plain_text_in_any_field_and_case(filled, words, numbers):
    rows = [
        receipt(0, subject="Your invoice", sender="Billing <billing@example.org>"),
        receipt(1, sender="invoices@example.net"),
        receipt(2, subject="100% sure", recipients=join_users(["info@example.com", "sales@example.com"])),
        receipt(3, subject="a\\b ';--"),
        receipt(4, subject="Счёт 代开发票"),
    ]
    assert every(filled(rows).matching, words.split(), None) == [rows[number] for number in numbers]


def test_pages_miss_nothing_and_repeat_nothing(filled):
    chance = random.Random(1)
    rows = [receipt(n, subject=chance.choice("abc"), verdict=chance.choice(["spam", "ham"])) for n in range(200)]
    search = filled(rows)
    assert every(search.matching, [], None) == rows[::-1]
    assert every(search.matching, ["a"], "spam") == [r for r in rows[::-1] if (r.subject, r.verdict) == ("a", "spam")]


def test_a_verdict_finds_mail_of_which_one_lmtp_copy_had_it(filled):
    own = pack_judgements({"b": Judgement("spam", 0.99)})
    rows = [receipt(0, protocol="lmtp", judgements=own), receipt(1, judgements=own), receipt(2, protocol="lmtp")]
    assert every(filled(rows).matching, [], "spam") == rows[:1]


def test_the_doubtful_come_most_uncertain_first_without_the_labelled_or_the_sure(filled):
    chance = random.Random(2)
    rows = [receipt(n, probability=chance.choice([0.5, 0.5, 0.25, 0.75, 0.02, 0.001, 1.0])) for n in range(200)]
    rows.append(receipt(200, verdict="unsure", probability=0.999))
    labelled = {row.identity for row in rows[:200:3]}
    expected = [r for r in rows if r.identity not in labelled and r.probability not in (0.001, 1.0)]
    expected.sort(key=lambda row: (abs(row.probability - 0.5), -row.time_ns))
    search = filled(rows)
    assert every(search.doubtful, labelled.__contains__) == expected
    assert [search.count_doubtful(labelled.__contains__, most) for most in (5, 1000)] == [5, len(expected)]


def test_copies_are_found_unless_they_were_called_spam(filled):
    sketch = b"\0\xff" + receipt(999).sketch[2:]
    near = sketch[:5] + b"\0" + sketch[6:]
    rows = [receipt(n) for n in range(60)]
    rows[3], rows[30] = receipt(3, sketch=sketch), receipt(30, sketch=near, verdict="unsure")
    rows[40] = receipt(40, sketch=sketch, verdict="spam")
    assert every(filled(rows).delivered_copies, sketch) == [rows[30], rows[3]]


def test_traffic_is_summed_by_period(tmp_path):
    receipts = Receipts(tmp_path, Store())
    for minute in (99, 100, 109, 110, 130):
        receipts.add([], {(minute, "spam"): minute})
    search = Search(receipts)
    assert search.traffic(["spam", "ham"], 100, 10, 3) == {"spam": [209, 110, 0], "ham": [0, 0, 0]}
    assert (search.last_minute(["spam", "ham"]), search.last_minute(["ham"])) == (130, None)
