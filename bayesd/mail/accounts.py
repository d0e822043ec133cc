"""The messages of one account's whole Maildir tree, labelled by the folders that they lie in."""

# A link that leads nowhere, or where we may not go, is no folder: pathlib would raise.
# ruff: noqa: PTH112
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from bayesd.config import Folders
from bayesd.errors import InputError
from bayesd.mail.folders import is_junk_or_trash, judge_folder
from bayesd.mail.mailboxes import Folder, Item, in_maildir, is_maildir, mode_of, unreadable

_DELETED = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*\Z")


def maildir_folders(path: str, settings: Folders, max_size: int) -> list[Folder]:
    root = Path(path).resolve() if stat.S_ISDIR(mode_of(path)) else None
    maildirs = list(_maildirs(path, "", root)) if root else []
    # Under a home or a whole domain's folder, Junk would not be at the top, and no spam would be found.
    if not any(name.upper() in ("", "/INBOX", "/.INBOX") for name, _ in maildirs):
        hint = f"; name a folder such as {min(place for _, place in maildirs)}" if maildirs else ""
        raise InputError(f"{path} is not one account's Maildir, since it has no cur folder{hint}")
    labelled = [(judge_folder(name, settings), place) for name, place in sorted(maildirs, reverse=True)]
    # An account may be called spam or bin, but then its own Junk, Trash or Drafts shows what it is.
    top = Path(path).absolute()
    if _is_unwanted(top, settings) and (is_maildir(str(top.parent)) or all(label == "ham" for label, _ in labelled)):
        raise InputError(
            f"{path} seems to be a folder such as Junk or Trash, yet its mail would be learned as ham; "
            "name the account's whole Maildir, or give the label with `learn spam` or `learn ham`"
        )
    return [(label, _undeleted(place, max_size)) for label, place in labelled if label]


def _undeleted(maildir: str, max_size: int) -> Iterator[Item]:
    for item in in_maildir(maildir, max_size):
        if not _DELETED.search(item.path):
            yield item


def _maildirs(path: str, name: str, root: Path | None) -> Iterator[tuple[str, str]]:
    """The name and place of each Maildir in a tree, whether it is laid out as .A.B (Maildir++) or as A/B.

    A link is followed to a Maildir outside `root`, and from there no further. One within is a folder's second name.
    """
    try:
        with os.scandir(path) as entries:
            folders = [entry for entry in entries if entry.name not in ("cur", "new", "tmp") and os.path.isdir(entry)]
    except OSError as error:
        raise InputError(f"{path}: {unreadable(error)}") from None
    if is_maildir(path):
        yield name, path
    for folder in folders:
        if not folder.is_symlink():
            yield from _maildirs(folder.path, f"{name}/{folder.name}", root)
        elif root and is_maildir(folder.path) and not Path(folder).resolve().is_relative_to(root):
            yield from _maildirs(folder.path, f"{name}/{folder.name}", None)


def _is_unwanted(maildir: Path, settings: Folders) -> bool:
    """Whether its name, or that of a Maildir which it lies in, says that its mail is not ham."""
    if maildir != maildir.parent and is_maildir(str(maildir.parent)):
        return judge_folder(maildir.name, settings) != "ham" or _is_unwanted(maildir.parent, settings)
    return is_junk_or_trash(maildir.name)  # a mere likeness may be a person's name
