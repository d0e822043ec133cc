"""Mail as a real Dovecot stores it."""

import pytest

from bayesd.config import MB, Folders
from bayesd.errors import InputError
from bayesd.mail.accounts import account_folders
from bayesd.mail.mailboxes import items
from tests.support.dovecot import Dovecot
from tests.support.mail import message

USER = "inbox@example.com"
MAIL = [message("Short"), message("Long", "".join(f"Line {number}\n" for number in range(30_000)))]


def stored(server):
    with server.log_in(USER) as client:
        for each in MAIL:
            client.upload("INBOX", each)
    return server.maildir(USER)


@pytest.mark.parametrize("method", ["gz", "bz2", "zstd", "lz4"])
def test_a_compressed_maildir_is_read(method):
    with Dovecot(f"mail_plugins = $mail_plugins zlib\nplugin {{\n zlib_save = {method}\n}}\n") as server:
        maildir = stored(server)
        files = list(maildir.glob("[cn][ue][rw]/*"))
        assert all(not file.read_bytes().startswith(b"From:") for file in files)
        assert {item.read() for item in items(str(maildir), MB)} == {each.replace(b"\r", b"") for each in MAIL}
        longest = max(files, key=lambda file: file.stat().st_size)
        (too_long,) = items(str(longest), 200_000)
        with pytest.raises(InputError, match="size limit"):
            too_long.read()
        longest.write_bytes(longest.read_bytes()[:-100])
        (cut_short,) = items(str(longest), MB)
        with pytest.raises(InputError, match="cannot be unpacked"):
            cut_short.read()


@pytest.mark.parametrize(("storage", "file"), [("mdbox", "storage/m.1"), ("sdbox", "mailboxes/INBOX/dbox-Mails/u.1")])
def test_dbox_is_refused_with_the_way_round(storage, file):
    with Dovecot(f"mail_location = {storage}:~/Maildir\n") as server:
        top = stored(server)
        for read in (
            lambda: account_folders(str(top), Folders(), MB),
            lambda: items(str(top), MB),
            lambda: items(str((top / file).parent), MB),
            lambda: next(items(str(top / file), MB)).read(),
        ):
            with pytest.raises(InputError, match=r"mdbox or sdbox.*bayesd learn mailbox"):
                read()
