"""The newest messages of an account that teach, up to a number of each label."""

import heapq
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from bayesd.mail.accounts import Folder
from bayesd.mail.evidence import Sifter
from bayesd.mail.mailboxes import Item
from bayesd.verdict import Label

_MOST_ROUNDS = 5
"""An inbox that bayesd has long filtered teaches little, and must not be read to its end in search of a lesson."""
_MAILDIR_TIME = re.compile(r"/(\d{9,10})\.[^/]*\Z")


def newest(folders: list[Folder], label: Label, count: int, sifter: Sifter) -> Iterator[tuple[Item, int]]:
    """Each message with its rank, which is 0 for the newest. They come folder by folder, which suits IMAP."""
    listed = ((item, folder) for folder in folders if folder.label == label for item in sifter.listed(folder))
    # In an mbox all messages have the file's time, and the later ones are the newer.
    keyed = ((_arrival(item), number, item, folder) for number, (item, folder) in enumerate(listed))
    ranked = heapq.nlargest(_MOST_ROUNDS * count, keyed)
    ranks = {item.source: rank for rank, (*_, item, _) in enumerate(ranked)}
    start = 0
    while count and (candidates := ranked[start : start + count]):
        start += count
        for folder in folders:
            for item in sifter.fetched(folder, [item for *_, item, its_folder in candidates if its_folder is folder]):
                count -= 1
                yield item, ranks[item.source]


def _arrival(item: Item) -> float:
    """A copy of a Maildir renews its files' times, and a migration their names, so the earlier of the two holds."""
    times = [float(named[1])] if (named := _MAILDIR_TIME.search(item.path)) else []
    if item.path:
        with suppress(OSError):
            times.append(os.stat(item.path).st_mtime)  # noqa: PTH116
    return min(times, default=item.time)
