import errno
import os
import shutil
from pathlib import Path

import pytest

from bayesd.errors import ConfigError
from tests.support.mail import message, samples, train
from tests.support.smtp import INBOX, SALES, SENDER, Running, unstamped


def new_mail(folder):
    """Each message as it was sent. Its file must have LF line ends, and begin with Return-Path."""
    files = [file.read_bytes().partition(b"\n") for file in (folder / "new").iterdir()]
    assert all(first == f"Return-Path: <{SENDER}>".encode() and b"\r" not in rest for first, _, rest in files)
    return [unstamped(rest.replace(b"\n", b"\r\n")) for _, _, rest in files]


def test_spam_goes_to_junk_even_after_that_folder_was_deleted(tmp_path):
    train(tmp_path)
    ham, spam, root = samples("ham", 1, seed=1)[0] + b".dot\r\n", samples("spam", 1, seed=1)[0], tmp_path / "Maildir"
    with Running(data=tmp_path) as running, running.client() as client:
        shutil.rmtree(root / ".Junk")
        assert client.codes(ham, [INBOX, SALES]) + client.codes(spam) == [250] * 3
    assert (new_mail(root), new_mail(root / ".Junk")) == ([ham], [spam])
    assert not any(path.stat().st_mode & 0o077 for path in [root, *root.rglob("*")])


def test_the_file_and_its_folder_are_synced_before_the_reply(tmp_path, monkeypatch):
    with Running(proxy__relay=f"maildir:{tmp_path}") as running, running.client() as client:
        synced = []
        monkeypatch.setattr(os, "fsync", lambda fd: synced.append(Path(f"/proc/self/fd/{fd}").resolve()))
        assert client.codes(message()) == [250]
        (file,) = (tmp_path / "new").iterdir()
        assert synced == [tmp_path / "tmp" / file.name, tmp_path / "new"]


def test_a_full_disk_defers_and_leaves_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with Running(proxy__relay=f"maildir:{tmp_path}", proxy__protocol="lmtp") as running, running.client() as client:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            assert client.codes(message(), [INBOX, SALES]) == [451, 451]
        assert list((tmp_path / "tmp").iterdir()) == new_mail(tmp_path) == []
        assert client.codes(message()) == [250]


def test_a_maildir_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match="cannot make the Maildir"):
        Running(proxy__relay=f"maildir:{tmp_path}/file/Maildir").__enter__()
