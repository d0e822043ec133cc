import bz2
import gzip
import lzma
import os
import pickle
import threading
import tracemalloc

import pytest
import zstandard

from bayesd.config import MB
from bayesd.errors import InputError
from bayesd.mail.mailboxes import items
from tests.support.mail import write
from tests.support.other_filters import emlx

SEPARATOR = b"From office@example.org Mon Jan  5 10:00:00 2026\n"
ONE, TWO = b"Subject: one\n\nFirst.\n", b"Subject: two\n\nSecond.\n"
MBOX = SEPARATOR + ONE + b"\n" + SEPARATOR + TWO + b"\n"


def read(path, max_size=MB):
    """Each message, or the text of its fault, as another process would get it."""
    found = []
    for item in pickle.loads(pickle.dumps(list(items(str(path), max_size)))):
        try:
            found.append(item.read())
        except InputError as error:
            found.append(str(error))
    return found


@pytest.fixture(params=["file", "pipe"])
def read_bytes(request, tmp_path):
    def from_file(data, max_size=MB):
        path = tmp_path / "mail"
        if request.param == "pipe":
            os.mkfifo(path)
        writer = threading.Thread(target=path.write_bytes, args=[data])
        writer.start()
        if request.param == "file":
            writer.join()
        return read(path, max_size)

    return from_file


@pytest.mark.parametrize(
    "separator",
    [
        SEPARATOR,
        b"From - Mon Jan 05 10:00:00 2026\n",
        b"From 1789@xxx Mon Jan 05 10:00:00 +0000 2026\n",
        b'From "the office"@example.org  Mon Jan  5 10:00 CET 2026\n',
        b"From office@example.org Mon, 5 Jan 2026 10:00:00 +0000\n",
        b"From office@example.org 2026-01-05T10:00:00Z\n",
        b"From MAILER-DAEMON\n",
        b"From \n",
    ],
)
def test_separators_of_various_writers(read_bytes, separator):
    assert read_bytes(MBOX.replace(SEPARATOR, separator)) == [ONE, TWO]


@pytest.mark.parametrize("lead", [b"", b"\xef\xbb\xbf", b"\r\n\r\n", b"\xef\xbb\xbf\r\n"])
def test_an_mbox_as_windows_saves_it(read_bytes, lead):
    assert read_bytes(lead + MBOX.replace(b"\n", b"\r\n")) == [each.replace(b"\n", b"\r\n") for each in (ONE, TWO)]


@pytest.mark.parametrize("lead", [b"", SEPARATOR])
def test_prose_that_starts_with_from_splits_nothing(read_bytes, lead):
    message = ONE + b"\nFrom the front desk\nNote: hello\n\nFrom 10:00 to 12:00 on Mon Jan 5 2026\nPlace: here\n"
    assert read_bytes(lead + message) == [message]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress])
def test_a_compressed_mbox_is_read_through_all_its_frames(read_bytes, compress):
    assert read_bytes(compress(MBOX) + compress(MBOX)) == [ONE, TWO, ONE, TWO]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_an_emlx_file_gives_its_message_alone(read_bytes, line_end):
    assert read_bytes(emlx(ONE).replace(b"\n", line_end)) == [ONE.replace(b"\n", line_end)]


def test_a_long_message_is_read_whole(read_bytes):
    assert read_bytes(ONE * 20_000) == [ONE * 20_000]


def test_faulty_entries_are_named_and_the_rest_are_read(read_bytes):
    first, large, empty, last = read_bytes(MBOX + b"x" * 2 * MB + b"\n" + SEPARATOR + b"\n" + SEPARATOR + ONE)
    assert (first, last) == (ONE, ONE)
    assert "size limit of 1 MB" in large
    assert "empty" in empty


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (gzip.compress(MBOX, mtime=0)[:-9], "cannot be unpacked"),
        (gzip.compress(bytes(10 * MB), mtime=0), "size limit"),
        (b"PK\x03\x04", "unpack it first"),
        (b"CRYPTED\x03\x07\x02", "encrypted"),
        (b'<?xml version="1.0"?>\n<plist>', "settings"),
        (ONE.decode().encode("utf-16"), "UTF-16"),
        (ONE.decode().encode("utf-16-le"), "UTF-16"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Outlook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (ONE.replace(b"\n", b"\r"), "CR alone"),
        (MBOX.replace(b"\n", b"\r"), "CR alone"),
        (ONE.ljust(1001), "size limit"),
    ],
    ids=range(14),
)
def test_what_is_no_message_is_named(read_bytes, data, cause):
    (fault,) = read_bytes(data, 1000)
    assert cause in fault


def test_a_message_may_hold_any_bytes(read_bytes):
    assert read_bytes(b"Subject:\n\n\0\xff") == [b"Subject:\n\n\0\xff"]


def test_a_missing_path_is_an_error_at_once(tmp_path):
    with pytest.raises(InputError, match=r"nothing: .*No such file"):
        items(str(tmp_path / "nothing"), MB)


def test_a_file_that_goes_before_it_is_read_is_named(tmp_path):
    write(tmp_path, {"mail": ONE})
    (item,) = items(str(tmp_path), MB)
    (tmp_path / "mail").unlink()
    with pytest.raises(InputError, match="cannot read"):
        item.read()


def test_a_folder_is_read_in_order_with_its_subfolders(tmp_path):
    clutter = dict.fromkeys([".DS_Store", ".git/HEAD", "dovecot.index", "b.msf", "courierimapuiddb"], b"clutter")
    write(tmp_path, {"c.eml": ONE, "b": MBOX, "a/new/1": SEPARATOR + TWO, "a/old/1": ONE, **clutter})
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    sources = [item.source.removeprefix(f"{tmp_path}/") for item in items(str(tmp_path), MB)]
    assert sources == ["a/new/1", "a/old/1", "b:1", "b:2", "c.eml"]
    assert read(tmp_path) == [TWO, ONE, ONE, TWO, ONE]


def test_a_maildir_is_cur_and_new_alone(tmp_path):
    write(tmp_path, {"cur/1:2,S": ONE, "new/2": TWO, "tmp/3": ONE, ".Junk/cur/4": ONE, "Sub/cur/5": ONE})
    assert read(tmp_path) == [ONE, TWO]


def test_memory_does_not_follow_the_size_of_an_mbox(tmp_path):
    write(tmp_path, {"mail": (SEPARATOR + ONE * 500) * 2000 + b"x" * 20 * MB})
    tracemalloc.start()
    count = sum(1 for _ in items(str(tmp_path / "mail"), MB))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000
    assert peak < 8 * MB
