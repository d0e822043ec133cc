import pytest

from bayesd.errors import InputError
from bayesd.evaluation.corpus import from_index, from_mailboxes
from tests.support.mail import message

LIMIT = 10_000
MAIL = [("spam", b"Subject: one\n\n1\n"), ("ham", b"Subject: two\n\n2\n"), ("spam", b"")]


def read(entries):
    return [(entry.label, entry.read()) for entry in entries]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    for name, (_, raw) in zip(("1", "a b", "3"), MAIL, strict=True):
        (tmp_path / "data" / name).write_bytes(raw)
    return tmp_path


@pytest.mark.parametrize(
    "index",
    [
        b"spam data/1\nham data/a b\nspam data/3\n",
        b"\xef\xbb\xbfspam data/1\r\nham data/a b\r\nspam data/3",
        b"# mail\n\nSpam\tdata/1 \n  HAM   data/a b\n \nSPAM ./data/3\n\n",
    ],
)
def test_an_index_as_people_save_it(folder, index):
    (folder / "index").write_bytes(index)
    assert read(from_index(folder, LIMIT)) == read(from_index(folder / "index", LIMIT)) == MAIL


def test_the_layout_of_trecs_own_archives(folder):
    (folder / "full").mkdir()
    (folder / "full" / "index").write_text("spam ../data/1\n")
    assert read(from_index(folder, LIMIT)) == MAIL[:1]


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (b"spam data/1\njunk data/3\n", "line 2: expected spam or ham"),
        (b"spam\n", "line 1: expected spam or ham"),
        (b"spam data/\0\n", "line 1: expected spam or ham"),
        (b"\nspam data/9\n", "line 2: cannot read 'data/9'"),
        (b"spam data/large\n", "line 1: .* size limit"),
        ("spam data/1\n".encode("utf-16"), "save it as UTF-8"),
        (None, "no file named index"),
    ],
)
def test_a_bad_index_is_refused_with_its_cause(folder, index, cause):
    (folder / "data" / "large").write_bytes(b"x" * (LIMIT + 1))
    if index:
        (folder / "index").write_bytes(index)
    with pytest.raises(InputError, match=cause):
        from_index(folder, LIMIT)


def mailboxes(tmp_path, ham, spam):
    """The entries of two folders of messages, and the faults that were told."""
    for label, mail in (("ham", ham), ("spam", spam)):
        (tmp_path / label).mkdir()
        for number, raw in enumerate(mail):
            (tmp_path / label / str(number)).write_bytes(raw)
    faults = []
    return read(from_mailboxes([str(tmp_path / "ham")], [str(tmp_path / "spam")], LIMIT, faults.append)), faults


def test_mailboxes_are_replayed_in_order_of_arrival_whatever_the_sender_claims(tmp_path):
    first = message(headers="Date: Mon, 5 Jan 2026 12:00:00 +0900\n")
    second = message(headers="Received: by mx;\n Mon, 5 Jan 2026 09:00:00 +0000\nDate: 1 Jan 1999 00:00 +0000\n")
    third = message(headers="Date: Tue, 6 Jan 2026 08:00:00 +0000\n")
    undated = message(headers="Date: 1 Jan 99999999999 00:00 +0000\n")
    entries, faults = mailboxes(tmp_path, [third, undated, first], [second, b"%PDF-1.7"])
    assert entries == [("ham", first), ("spam", second), ("ham", third), ("ham", undated)]
    assert faults == [f"{tmp_path}/spam/1: not a message: it is a binary file"]


def test_undated_mailboxes_are_interleaved(tmp_path):
    entries, _ = mailboxes(tmp_path, [message()] * 4, [message()] * 2)
    assert [label for label, _ in entries] == ["ham", "spam", "ham", "ham", "spam", "ham"]
