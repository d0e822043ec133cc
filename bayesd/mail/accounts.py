"""The folders of one account on the disk: a Maildir tree, Thunderbird's or Apple Mail's folders, or Google Takeout."""

# A link that leads nowhere, or where we may not go, is no folder: pathlib would raise.
# ruff: noqa: PTH112, PTH113, PTH202
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bayesd.config import Folders
from bayesd.errors import InputError
from bayesd.mail.folders import Place, is_junk_or_trash, judge_account, judge_folder, judge_labels
from bayesd.mail.mailboxes import Item, is_maildir, is_mbox, items, listing, mode_of, refuse_dbox, unreadable
from bayesd.verdict import Label

_SUFFIX = re.compile(r"(?:\.(?:sbd|mbox|imapmbox))?(?:\.(?:gz|bz2|xz|zst))?\Z")


class Folder(NamedTuple):
    place: Place
    items: Iterable[Item]
    """Its messages, which are not listed until they are iterated."""
    fetch: Callable[[Iterable[Item]], Iterator[Item]] = iter
    """Makes listed items readable. Only those on a server need it."""
    owner: str = ""

    @property
    def label(self) -> Label:
        return "spam" if self.place == "junk" else "ham"


class _Found(NamedTuple):
    name: str
    """From the account's top, with / before each level."""
    path: str


def account_folders(path: str, settings: Folders, max_size: int) -> list[Folder]:
    if stat.S_ISDIR(mode := mode_of(path)):
        refuse_dbox(path)
        found = list(_walk(path, "", Path(path).resolve()))
    else:
        found = [_Found("", path)] if stat.S_ISREG(mode) else []
    if takeouts := [each.path for each in found if _is_takeout(each.path, max_size)]:
        return [
            Folder("junk", _labelled("spam", takeouts, settings, max_size)),
            Folder("kept", _labelled("ham", takeouts, settings, max_size)),
        ]
    if not stat.S_ISDIR(mode):
        raise InputError(f"{path} is not an account's folder or Google Takeout's mbox; use `learn spam` or `learn ham`")
    # Under a home or a whole domain's folder, Junk would not be at the top, and no spam would be found.
    if not any(map(_marks_the_top, found)):
        hint = f"; name a folder such as {_likely_top(found)}" if found else ""
        raise InputError(f"{path} is not one account's Maildir or mail folder, since it has no inbox{hint}")
    places = judge_account({each.name: () for each in found}, settings)
    # An account may be called spam or bin, but then its own Junk, Trash or Drafts shows what it is.
    top, is_all_ham = Path(path).absolute(), all(judge_folder(each.name, settings) == "ham" for each in found)
    if _is_unwanted(top, settings) and (is_maildir(str(top.parent)) or is_all_ham):
        raise InputError(
            f"{path} seems to be a folder such as Junk or Trash, yet its mail would be learned as ham; "
            "name the account's whole Maildir, or give the label with `learn spam` or `learn ham`"
        )
    return [
        Folder(place, _own_items(each.path, max_size))
        for name, place in places.items()
        for each in found
        if each.name == name
    ]


def _walk(path: str, name: str, root: Path | None) -> Iterator[_Found]:
    """Each folder of mail in a tree, laid out as .A.B (Maildir++), A/B, A.sbd/B (Thunderbird) or A.mbox/B.mbox (Apple).

    A link is followed to a Maildir outside `root`, and from there no further. One within is a folder's second name.
    """
    try:
        with os.scandir(path) as entries:
            folders = [entry for entry in entries if os.path.isdir(entry)]
        if is_maildir(path):
            yield _Found(name, path)
            folders = [entry for entry in folders if entry.name not in ("cur", "new", "tmp")]
        elif name and _is_apple_folder(path):
            yield _Found(name, path)
            folders = [entry for entry in folders if _is_apple_folder(entry.path)]
        else:
            mboxes = (entry for entry in listing(path) if entry.is_file(follow_symlinks=False) and is_mbox(entry.path))
            yield from (_Found(_below(name, entry.name), entry.path) for entry in mboxes)
    except OSError as error:
        raise InputError(f"{path}: {unreadable(error)}") from None
    for folder in folders:
        if not folder.is_symlink():
            yield from _walk(folder.path, _below(name, folder.name), root)
        elif root and is_maildir(folder.path) and not Path(folder).resolve().is_relative_to(root):
            yield from _walk(folder.path, _below(name, folder.name), None)


def _below(parent: str, file_name: str) -> str:
    return f"{parent}/{_SUFFIX.sub('', file_name)}"


def _is_apple_folder(path: str) -> bool:
    return path.endswith((".mbox", ".imapmbox")) and os.path.isdir(path)


def _own_items(path: str, max_size: int) -> Iterator[Item]:
    """Without those of its subfolders."""
    if _is_apple_folder(path) and not is_maildir(path):
        for entry in listing(path):
            if not _is_apple_folder(entry.path):
                yield from _own_items(entry.path, max_size)
    elif os.path.isdir(path) or os.path.getsize(path):
        yield from items(path, max_size)


def _marks_the_top(folder: _Found) -> bool:
    """An inbox does. A client's local folders or an export may have none, and then Junk or Trash will do."""
    is_inbox = folder.name.upper() in ("", "/INBOX", "/.INBOX")
    return is_inbox or (is_junk_or_trash(folder.name[1:]) and not is_maildir(folder.path))


def _likely_top(found: list[_Found]) -> str:
    inboxes = [str(Path(each.path).parent) for each in found if each.name.upper().endswith("/INBOX")]
    maildirs = [each.path for each in found if is_maildir(each.path)]
    return min(maildirs + inboxes, default=str(Path(found[0].path).parent))


def _is_takeout(path: str, max_size: int) -> bool:
    if not os.path.isfile(path):
        return False
    return bool(next((item.labels for item in items(path, max_size) if not item.fault), ()))


def _labelled(label: Label, takeouts: list[str], settings: Folders, max_size: int) -> Iterator[Item]:
    """What cannot be read has no labels. It goes with the ham, to be named once."""
    for item in chain.from_iterable(items(path, max_size) for path in takeouts):
        if (judge_labels(item.labels, settings) if item.labels else "ham") == label:
            yield item


def _is_unwanted(maildir: Path, settings: Folders) -> bool:
    """Whether its name, or that of a Maildir which it lies in, says that its mail is not ham."""
    if maildir != maildir.parent and is_maildir(str(maildir.parent)):
        return judge_folder(maildir.name, settings) != "ham" or _is_unwanted(maildir.parent, settings)
    return is_junk_or_trash(maildir.name)  # a mere likeness may be a person's name
