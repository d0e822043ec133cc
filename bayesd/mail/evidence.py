"""Which stored messages teach. A message's place counts only if somebody chose it.

Nobody has judged mail that is unread, or that lies where it was delivered by bayesd's own verdict. To learn it would
turn each missed spam into a lesson of ham. Mail in Junk that bayesd never scanned does teach, read or not: another
filter or its owner put it there, and a new site has no other spam.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from bayesd.config import Folders
from bayesd.errors import InputError
from bayesd.mail.accounts import Folder
from bayesd.mail.flags import Flag
from bayesd.mail.folders import Place, judge_labels
from bayesd.mail.mailboxes import Item
from bayesd.mail.mime import MAX_HEADER_BYTES, read_message
from bayesd.verdict import Label

DELETED = "deleted"
UNREAD = "unread"
FILED_BY_US = "still where bayesd filed them"
LABELLED_OTHERWISE = "labelled otherwise in Gmail"


class Sifter:
    """Passes on the messages that teach, and counts the others in `left_out`, by reason."""

    def __init__(self, settings: Folders) -> None:
        self._settings = settings
        self.left_out = Counter[str]()

    def with_label(self, label: Label, items: Iterable[Item]) -> Iterator[Item]:
        """For mail whose label the operator gave, which holds whether or not the mail was read."""
        for item in items:
            is_otherwise = item.labels and judge_labels(item.labels, self._settings) != label
            if self._passes(DELETED if item.flags & Flag.DELETED else LABELLED_OTHERWISE if is_otherwise else None):
                yield item

    def by_folder(self, folders: Iterable[Folder]) -> Iterator[tuple[Item, Folder]]:
        """All spam comes first, whichever accounts the folders belong to."""
        for folder in sorted(folders, key=lambda each: each.place != "junk"):
            yield from ((item, folder) for item in self.fetched(folder, self.listed(folder)))

    def listed(self, folder: Folder) -> Iterator[Item]:
        """The folder's messages that may teach, by their flags."""
        return (item for item in folder.items if self._passes(_objection_by_flags(folder.place, item.flags)))

    def fetched(self, folder: Folder, listed: Iterable[Item]) -> Iterator[Item]:
        """Those of them that do teach. One that cannot be read is passed on, for its reader to name."""
        for item in folder.fetch(listed):
            if folder.place == "junk" or not (folder.place == "kept" or item.flags & Flag.ANSWERED_OR_STARRED):
                with suppress(InputError):
                    item = replace(item, path="", span=None, data=item.read())
                if not self._passes(FILED_BY_US if _is_as_delivered(folder.place, item.data) else None):
                    continue
            yield item

    def _passes(self, objection: str | None) -> bool:
        if objection:
            self.left_out[objection] += 1
        return not objection


def _objection_by_flags(place: Place, flags: Flag) -> str | None:
    if flags & Flag.DELETED:
        return DELETED
    if place == "junk":
        return FILED_BY_US if flags & Flag.RECALLED else None
    return UNREAD if flags & (Flag.UNREAD | Flag.ANSWERED_OR_STARRED) == Flag.UNREAD else None


def _is_as_delivered(place: Place, message: bytes) -> bool:
    """Whether bayesd scanned the message, and it lies where that verdict sent it."""
    if message.find(b"X-Bayesd:", 0, MAX_HEADER_BYTES) < 0:
        return False
    header = read_message(message)
    if not (stamp := header.field(b"x-bayesd")):
        return False
    if place == "junk":
        return stamp.startswith(b"spam")
    # In shadow mode bayesd sets no X-Spam-Flag, so what it calls spam is delivered to the inbox.
    was_junked = place == "inbox" and stamp.startswith(b"spam") and header.field(b"x-spam-flag") == b"YES"
    return not was_junked
