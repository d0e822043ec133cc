"""Reading an account from a real Dovecot."""

import tracemalloc
from contextlib import ExitStack, closing

import pytest

from bayesd.config import MB, Folders
from bayesd.errors import InputError, TemporaryError
from bayesd.mail.evidence import Sifter
from bayesd.mail.flags import RECALL_KEYWORD
from bayesd.protocols import imap
from bayesd.protocols.imap import PASSWORD_VARIABLE, imap_folders
from tests.support.daemon import free_port, run_bayesd
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.mail import message, write

SPECIAL_USE = "namespace inbox {\n mailbox Unwanted {\n special_use = \\Junk\n }\n}\n"
SEEN = "(\\Seen)"
USER = "inbox@example.com"
FOLDERS = {
    "INBOX": "ham",
    "Archive.2026": "ham",
    'Say "hello"': "ham",
    "Junk": "spam",
    "Courrier ind&AOk-sirable": "spam",
    "Unwanted": "spam",
    "Unwanted.Old": "spam",
    "Trash": None,
    "Drafts": None,
}
EXPECTED = {message(folder): label for folder, label in FOLDERS.items() if label}


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot(SPECIAL_USE) as server:
        with server.log_in(USER) as client:
            for folder in FOLDERS:
                client.upload(folder, message(folder), SEEN)
            client.upload("INBOX", message("Moved away by a client that has yet to expunge"), "(\\Deleted)")
            client.upload("INBOX", message("Not read yet"))
            client.upload("Junk", message("Recalled"), f"({RECALL_KEYWORD})")
            client.create("Empty")
        yield server


@pytest.fixture(autouse=True)
def credentials(monkeypatch, dovecot):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.ca_file))


def imap_items(url, max_size):
    with imap_folders(url, Folders(), max_size) as folders:
        yield from ((item, folder.label) for item, folder in Sifter(Folders()).by_folder(folders))


def read(url):
    return {item.read(): label for item, label in imap_items(url, MB)}


def test_folders_label_their_mail_and_nothing_is_marked_read(dovecot):
    assert read(f"imaps://{USER}@127.0.0.1:{dovecot.imaps}") == EXPECTED
    with dovecot.log_in(USER) as client:
        client.select("INBOX", readonly=True)
        assert client.search(None, "UNSEEN")[1] == [b"2 3"]


def test_a_public_namespace_is_left_out_whatever_its_name():
    public = "namespace team {\n type = public\n prefix = Team.\n location = maildir:~/Team\n}\n"
    with Dovecot(public) as server:
        with server.log_in(USER) as client:
            for folder in ("Team.News", "Teamwork"):
                client.upload(folder, message(folder), SEEN)
        assert read(f"imap://{USER}@127.0.0.1:{server.imap}") == {message("Teamwork"): "ham"}


def test_loopback_needs_no_tls(dovecot, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert read(f"imap://inbox%40example.com@127.0.0.1:{dovecot.imap}/") == EXPECTED


def test_elsewhere_starttls_is_used_and_verified(dovecot, monkeypatch):
    monkeypatch.setattr(imap, "_is_loopback", lambda address: False)
    url = f"imap://{USER}@127.0.0.1:{dovecot.imap}"
    assert read(url) == EXPECTED
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(InputError, match="not trusted"):
        read(url)


def test_the_password_is_never_sent_in_the_clear(monkeypatch):
    monkeypatch.setattr(imap, "_is_loopback", lambda address: False)
    with Dovecot("ssl = no\n") as server:
        with pytest.raises(InputError, match="offers no STARTTLS"):
            read(f"imap://{USER}@127.0.0.1:{server.imap}")
        assert USER not in server.log


def test_an_unknown_authority_is_refused(dovecot, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(InputError, match=r"not trusted.*SSL_CERT_FILE"):
        read(f"imaps://{USER}@127.0.0.1:{dovecot.imaps}")


def test_a_wrong_or_missing_password_is_named(dovecot, monkeypatch):
    url = f"imaps://{USER}@127.0.0.1:{dovecot.imaps}"
    monkeypatch.setenv(PASSWORD_VARIABLE, "wrong")
    with pytest.raises(InputError, match="refused the login"):
        read(url)
    monkeypatch.delenv(PASSWORD_VARIABLE)
    with pytest.raises(InputError, match=PASSWORD_VARIABLE):
        read(url)


@pytest.mark.parametrize(
    "url",
    ["imaps://inbox:secret@127.0.0.1", "imaps://127.0.0.1", "imaps://a@127.0.0.1:secret", "imaps://a@[::1]/secret"],
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError) as fault:
        read(url)
    assert "secret" not in str(fault.value)


def test_a_server_that_is_down_is_a_temporary_fault():
    with pytest.raises(TemporaryError, match=r"cannot read mail from 127\.0\.0\.1"):
        read(f"imap://{USER}@127.0.0.1:{free_port()}")


def test_a_large_or_vanished_message_is_named_and_the_rest_are_read(dovecot, monkeypatch):
    monkeypatch.setattr(imap, "_FETCHED_TOGETHER", 2)
    with dovecot.log_in("office@example.com") as client:
        for number in range(1, 7):
            client.upload("INBOX", message(f"Number {number}", "word " * (300 if number == 2 else 1)), SEEN)
        listing = imap_items(f"imap://office@example.com@127.0.0.1:{dovecot.imap}", 1000)
        found = [next(listing), next(listing)]
        client.select("INBOX")
        client.store("4", "+FLAGS", "(\\Deleted)")
        client.expunge()
    found = {item.source: item for item, _ in [*found, *listing]}
    with pytest.raises(InputError, match="over the size limit"):
        found.pop("INBOX:2").read()
    with pytest.raises(InputError, match="did not hand it over"):
        found.pop("INBOX:4").read()
    assert [item.read() for item in found.values()] == [message(f"Number {n}", "word ") for n in (1, 3, 5, 6)]


def test_junk_outweighs_the_inbox_of_an_account_that_is_named_earlier(dovecot, tmp_path):
    write(tmp_path, {"Maildir/cur/1": message("Junk")})
    with dovecot.log_in("desk@example.com") as client:
        client.upload("INBOX", message("Unwanted"), SEEN)
    urls = [f"imap://{user}@127.0.0.1:{dovecot.imap}" for user in ("desk@example.com", USER)]
    said = run_bayesd("learn", "mailbox", tmp_path / "Maildir", *urls, "--data", tmp_path / "data").stdout
    assert b"9 messages: 7 learned, 2 unchanged" in said
    assert b"4 spam and 3 ham" in said


def test_a_server_that_hangs_up_after_the_last_message_is_no_fault():
    with ExitStack() as running:
        server = running.enter_context(Dovecot())
        with imap_folders(f"imap://{USER}@127.0.0.1:{server.imap}", Folders(), MB) as folders:
            assert [list(folder.items) for folder in folders] == [[]]
            running.close()


def test_a_fetch_ends_with_the_message_that_takes_it_past_16_mb(dovecot):
    with dovecot.log_in("archive@example.com") as client:
        for number in range(8):
            client.upload("INBOX", message(f"Number {number}", ("x" * 1022 + "\n") * 3 * 1024), SEEN)
    with closing(imap_items(f"imap://archive@example.com@127.0.0.1:{dovecot.imap}", 4 * MB)) as listing:
        tracemalloc.start()
        try:
            next(listing)
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert held // MB == 6 * 3
