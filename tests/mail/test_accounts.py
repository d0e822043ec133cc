import pytest

from bayesd.config import MB, Folders
from bayesd.errors import InputError
from bayesd.mail.accounts import account_folders
from bayesd.mail.evidence import Sifter
from tests.support.mail import write


def read(path):
    folders = account_folders(str(path), Folders(), MB)
    return [(item.read().decode(), folder.label) for item, folder in Sifter(Folders()).by_folder(folders)]


@pytest.mark.parametrize("layout", [lambda name: "." + name, lambda name: name.replace(".", "/")], ids=["++", "nested"])
def test_a_tree_is_labelled_by_its_folders(tmp_path, layout):
    folders = {
        **dict.fromkeys(["Archive.2026", "Sent", "Projects"], "ham"),
        **dict.fromkeys(["Junk", "Junk.Old", "INBOX.Spam", "Unerw&APw-nscht"], "spam"),
        **dict.fromkeys(["Trash", "Trash.Projects", "Drafts"]),
    }
    write(tmp_path, {f"{layout(name)}/cur/1:2,S": name.encode() for name in folders})
    write(tmp_path, {"cur/1.T": b"Inbox", "cur/2:2,ST": b"Flagged as deleted"})
    assert dict(read(tmp_path)) == {"Inbox": "ham"} | {name: label for name, label in folders.items() if label}


@pytest.mark.parametrize("file", ["mail.eml", "Maildir/.Junk/cur/1", "example.com/inbox/Junk/cur/1"])
def test_a_tree_must_be_one_account(tmp_path, file):
    write(tmp_path, {file: b"mail"})
    with pytest.raises(InputError, match=r"is not .* Maildir"):
        read(tmp_path)


def test_a_tree_may_keep_its_inbox_in_a_folder(tmp_path):
    write(tmp_path, {"INBOX/cur/1": b"wanted", "Junk/cur/1": b"junk"})
    assert read(tmp_path) == [("junk", "spam"), ("wanted", "ham")]


@pytest.mark.parametrize(
    "folder", ["Maildir/.Junk", "Maildir/.Trash", "Maildir/Junk", "Maildir/Junk/Old", "copy/.Spam"]
)
def test_an_unwanted_folder_is_not_taken_for_an_inbox(tmp_path, folder):
    write(tmp_path, {f"{each}/cur/1": b"mail" for each in ("Maildir", "Maildir/Junk", "Maildir/Junk/Phish", folder)})
    with pytest.raises(InputError, match="learn spam"):
        read(tmp_path / folder)


@pytest.mark.parametrize(
    ("name", "folder"), [("spam", ".Trash"), ("contacts", ".Sent"), ("info@junkshop.bin", ".Sent")]
)
def test_an_account_may_be_named_like_a_folder(tmp_path, name, folder):
    write(tmp_path / name, {"cur/1": b"wanted", f"{folder}/cur/.keep": b""})
    assert read(tmp_path / name) == [("wanted", "ham")]


def test_a_link_is_followed_to_a_folder_elsewhere_but_is_no_second_name_within(tmp_path):
    write(tmp_path, {"Maildir/cur/1": b"wanted", "Maildir/.Trash/cur/1": b"gone", "other-disk/cur/1": b"junk"})
    links = {"Maildir/.Junk": "other-disk", "Maildir/.Old": "Maildir/.Trash", "other-disk/again": "other-disk"}
    for link, target in (links | {"Maildir/.Loop": "Maildir/.Loop"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert read(tmp_path / "Maildir") == [("junk", "spam"), ("wanted", "ham")]
