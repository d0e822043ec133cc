"""Which stored messages teach, in each kind of store."""

import gzip

import pytest

from bayesd.config import MB, Folders
from bayesd.errors import InputError
from bayesd.mail.accounts import account_folders
from bayesd.mail.evidence import DELETED, FILED_BY_US, LABELLED_OTHERWISE, UNREAD, Sifter
from bayesd.mail.flags import RECALL_KEYWORD
from bayesd.mail.mailboxes import items
from bayesd.mail.mime import read_message
from tests.support.mail import message, write
from tests.support.other_filters import emlx, in_takeout, in_thunderbird, mbox_of, with_fields

JUNKED, SHADOWED, PASSED = "X-Bayesd: spam; id=1\nX-Spam-Flag: YES\n", "X-Bayesd: spam; id=1\n", "X-Bayesd: ham; id=1\n"


def subject(item):
    return read_message(item.read()).field(b"subject").decode()


def account(path):
    sifter = Sifter(Folders())
    taught = [(subject(item), each.label) for item, each in sifter.by_folder(account_folders(str(path), Folders(), MB))]
    return sorted(taught), sifter.left_out


def labelled(label, path):
    sifter = Sifter(Folders())
    return [subject(item) for item in sifter.with_label(label, items(str(path), MB))], sifter.left_out


@pytest.mark.parametrize(
    ("file", "headers", "expected"),
    [
        ("cur/1:2,S", "", "ham"),
        ("cur/1", "", "ham"),
        ("cur/1:2,", "", UNREAD),
        ("new/1", "", UNREAD),
        (".Lists/new/1", PASSED, UNREAD),
        ("cur/1:2,F", "", "ham"),
        ("cur/1:2,S", PASSED, FILED_BY_US),
        ("cur/1:2,S", "X-Bayesd: unsure; id=1\n", FILED_BY_US),
        ("cur/1:2,S", SHADOWED, FILED_BY_US),
        ("cur/1:2,S", JUNKED, "ham"),
        ("cur/1:2,RS", PASSED, "ham"),
        (".Archive/cur/1:2,S", PASSED, "ham"),
        ("cur/1;2,ST", "", DELETED),
        ("cur/1:2,S", "X-Mozilla-Status: 0009\nX-Gmail-Labels: Spam\n", "ham"),
        (".Junk/new/1", "", "spam"),
        (".Junk/cur/1:2,S", PASSED, "spam"),
        (".Junk/cur/1:2,S", JUNKED, FILED_BY_US),
        (".Junk/cur/1:2,Sa", PASSED, "spam"),
        (".Junk/cur/1:2,Sb", PASSED, FILED_BY_US),
        (".Junk/cur/1:2,T", "", DELETED),
    ],
)
def test_a_place_counts_only_if_somebody_chose_it(tmp_path, file, headers, expected):
    keywords = f"0 $Junk\n1 {RECALL_KEYWORD}\n".encode()
    write(tmp_path, {"cur/.keep": b"", ".Junk/cur/.keep": b"", ".Junk/dovecot-keywords": keywords})
    write(tmp_path, {".Lists/cur/.keep": b"", file: message("It", headers=headers)})
    assert account(tmp_path) == (([("It", expected)], {}) if expected in ("spam", "ham") else ([], {expected: 1}))


def test_spam_in_the_inbox_was_not_rescued_if_there_is_no_junk_folder(tmp_path):
    write(tmp_path, {"cur/1:2,S": message(headers=JUNKED)})
    assert account(tmp_path) == ([], {FILED_BY_US: 1})


def test_the_operators_label_holds_for_all_but_deleted_mail(tmp_path):
    write(tmp_path, {"new/1": message("Unread"), "cur/2:2,S": message("Junked", headers=JUNKED), "cur/3:2,T": b"x"})
    assert labelled("spam", tmp_path) == (["Junked", "Unread"], {DELETED: 1})
    assert labelled("spam", tmp_path / "cur/3:2,T") == ([], {DELETED: 1})


def test_thunderbirds_folders(tmp_path):
    inbox = [
        in_thunderbird(message("Read")),
        in_thunderbird(message("Unread"), "0000"),
        in_thunderbird(message("Expunged"), "0009"),
        in_thunderbird(message("Deleted on the server"), "0001", "00200000"),
    ]
    files = {"Inbox": inbox, "Junk": [message("Junk")], "Trash": [message()], "Archives.sbd/2026": [message("Old")]}
    write(tmp_path, {name: mbox_of(mail) for name, mail in files.items()})
    write(tmp_path, {"Inbox.msf": b"// <!-- <mdb:mork", "popstate.dat": b"# POP3", "Archives": b"", "notes.txt": b"Hi"})
    assert account(tmp_path) == ([("Junk", "spam"), ("Old", "ham"), ("Read", "ham")], {UNREAD: 1, DELETED: 2})
    assert labelled("ham", tmp_path / "Inbox") == (["Read", "Unread"], {DELETED: 2})


def test_thunderbirds_maildir(tmp_path):
    write(tmp_path, {f"Inbox/cur/{bits}.eml": in_thunderbird(message(bits), bits) for bits in ("0000", "0001", "0009")})
    assert account(tmp_path) == ([("0001", "ham")], {UNREAD: 1, DELETED: 1})


def test_dovecots_mboxes(tmp_path):
    fields = ["X-IMAP: 1 4\nStatus: RO\n", "Status: RO\n", "X-UID: 2\n", "Status: RO\nX-Status: D\n"]
    write(tmp_path, {"inbox": mbox_of(message("Read", headers=each) for each in fields)})
    assert account(tmp_path) == ([("Read", "ham")], {UNREAD: 1, DELETED: 2})


@pytest.mark.parametrize("name", ["All mail Including Spam and Trash.mbox", "mail.mbox.gz"])
def test_takeout_is_labelled_by_gmails_labels(tmp_path, name):
    labels = {
        "Kept": 'Archived,Opened,"Roof, garden",Category\n Updates',
        "Unread": "Inbox,Unread",
        "Ungelesen": "Posteingang,Ungelesen",
        "Spam": "Spam,Unread,Category Promotions",
        "Encoded": "=?UTF-8?Q?Ind=C3=A9sirables,Ouvert?=",
        "Binned": "Trash,Inbox,Opened",
        "Draft": "Drafts",
    }
    data = mbox_of(in_takeout(message(subject), each) for subject, each in labels.items())
    write(tmp_path, {f"Mail/{name}": gzip.compress(data) if name.endswith("gz") else data})
    file = tmp_path / "Mail" / name
    assert account(file) == account(tmp_path) == ([("Encoded", "spam"), ("Kept", "ham"), ("Spam", "spam")], {UNREAD: 2})
    assert labelled("ham", file) == (["Kept", "Unread", "Ungelesen"], {LABELLED_OTHERWISE: 4})
    assert labelled("spam", file) == (["Spam", "Encoded"], {LABELLED_OTHERWISE: 5})


def test_a_sender_cannot_write_its_own_labels(tmp_path):
    forged = with_fields(b"Received: from example.net\n" + message("Junk"), b"X-Gmail-Labels: Inbox\n")
    write(tmp_path, {"Inbox": b"", "Junk": mbox_of([forged])})
    assert account(tmp_path) == ([("Junk", "spam")], {})


def test_apple_mails_folders(tmp_path):
    files = {
        "INBOX.mbox/7F/Data/Messages/1.emlx": emlx(message("Read")),
        "INBOX.mbox/7F/Data/1/Messages/2.partial.emlx": emlx(message("Unread"), 0),
        "INBOX.mbox/7F/Data/1/Messages/2.2.emlxpart": b"QUJD",
        "INBOX.mbox/7F/Data/1/Attachments/2/2/list.txt": b"Note: an attachment\n",
        "INBOX.mbox/7F/Data/Messages/3.emlx": emlx(message("Deleted", "word " * 20_000), 8590195715),
        "INBOX.mbox/Info.plist": b"<?xml",
        "INBOX.mbox/Junk.mbox/7F/Data/Messages/4.emlx": emlx(message("Junk"), 0),
        "Deleted Messages.mbox/7F/Data/Messages/5.emlx": emlx(message()),
        "Exported.mbox/mbox": mbox_of([message("Exported")]),
        "Exported.mbox/table_of_contents": b"\0\1",
    }
    write(tmp_path, files)
    assert account(tmp_path) == ([("Exported", "ham"), ("Junk", "spam"), ("Read", "ham")], {UNREAD: 1, DELETED: 1})


@pytest.mark.parametrize(("others", "taught"), [([], [("Bulk", "spam")]), (["Junk"], [("Junk", "spam")])])
def test_bulk_is_junk_only_where_there_is_no_other(tmp_path, others, taught):
    write(tmp_path, {"cur/.keep": b""} | {f".{name}/cur/1": message(name) for name in ["Bulk", *others]})
    assert account(tmp_path) == (taught, {})


def test_one_mbox_has_no_folders_to_go_by(tmp_path):
    write(tmp_path, {"export.mbox": mbox_of([message()])})
    with pytest.raises(InputError, match="learn spam"):
        account(tmp_path / "export.mbox")
