"""Moving the delivered near-copies of a message to their owners' Junk folders, and back.

The receipts say which scanned messages are near-copies. Dovecot finds each by the id in our header, so no other mail is
touched. A recalled copy carries two IMAP keywords, which are all the state there is: RECALL_KEYWORD tells an import
that its owner did not junk it, and the other names the folder that it came from. Moves by doveadm run no IMAPSieve
script, so they teach nothing. Every call here blocks.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from zlib import crc32

import msgspec

from bayesd.chunks import chunked
from bayesd.engine.engine import Engine
from bayesd.errors import InputError, TemporaryError
from bayesd.mail.flags import RECALL_KEYWORD
from bayesd.mail.folders import judge_folder
from bayesd.mail.our_headers import find_id
from bayesd.model.boilerplate import Boilerplate
from bayesd.protocols.doveadm import Doveadm, NoSuchAccount
from bayesd.store.receipts import Receipt, parse_id
from bayesd.store.records import Route
from bayesd.store.search import NEWEST, Search
from bayesd.verdict import OPERATOR, Label

_ORIGIN_KEYWORD = "$BayesdFrom"
_FIELDS = ("user", "mailbox", "mailbox-guid", "uid", "flags", "hdr.x-bayesd")
_IDS_A_SEARCH = 100
_ACCOUNTS_AT_ONCE = 4
_MOST_LESSONS = 20
"""More near-copies would add nothing but weight to their words."""
_DAY = 86400


class Copy(msgspec.Struct, frozen=True):
    """A scanned message in one account's folder."""

    id: str
    account: str
    folder: str
    is_read: bool
    is_answered: bool
    """Or forwarded."""
    can_recall: bool
    """False in Junk, Trash and the like."""
    is_recalled: bool
    """Whether it lies in Junk because of a recall."""
    query: tuple[str, ...]
    origin: str
    """The keyword that names the folder from which it was recalled, if that was not the inbox."""


class Findings(msgspec.Struct):
    messages: list[Receipt]
    """The message and its near-copies, as they were scanned."""
    copies: list[Copy] = []
    not_found: list[str] = []
    """Recipients who have no copy: they deleted it, or Dovecot has no account of that name."""
    faults: list[str] = []


class Moves(msgspec.Struct):
    moved: list[Copy] = []
    """As they were before the move."""
    faults: list[str] = []
    """One account's fault stops no other's move."""


class Recall:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._folders = engine, engine.config.folders
        self._dovecot = Doveadm(engine.config.dovecot)

    def find(self, receipt_id: str, boilerplate: Boilerplate, excepted: Collection[str] = ()) -> Findings:
        """Changes nothing. `excepted` are the ids of near-copies to leave alone."""
        findings = Findings([each for each in self._near_copies(receipt_id, boilerplate) if each.id not in excepted])
        ids_of = defaultdict[str, list[str]](list)
        for message in findings.messages:
            for user in message.users:
                ids_of[user].append(message.id)
        # An alias may stand for many accounts, and spamd's clients name no recipient at all.
        untraced = {message.id for message in findings.messages if not message.users}
        for user, ids in sorted(ids_of.items()):
            try:
                findings.copies += (copies := self._copies_of_user(user, ids))
                findings.not_found += [] if copies else [user]
            except NoSuchAccount:
                untraced.update(ids)
                findings.not_found.append(user)
            except TemporaryError as error:
                findings.faults.append(f"{user}: {error}")
        try:
            findings.copies = [*dict.fromkeys([*findings.copies, *self._copies(None, sorted(untraced))])]
        except TemporaryError as error:
            findings.faults.append(
                f"some recipients are not Dovecot's accounts, and searching them all failed: {error}"
            )
        return findings

    def move_to_junk(self, findings: Findings) -> Moves:
        return self._in_each_account(findings, lambda copy: copy.can_recall, self._move_to_junk)

    def put_back(self, findings: Findings) -> Moves:
        return self._in_each_account(findings, lambda copy: copy.is_recalled, self._put_back)

    def rescue(self, receipt_id: str, user: str) -> Moves:
        """Move one user's copy of this very message from Junk to their inbox. It teaches nothing."""
        message = next(self._near_copies(receipt_id))
        try:
            findings = Findings([message], self._copies_of_user(user, [receipt_id]))
        except (TemporaryError, NoSuchAccount) as error:
            return Moves(faults=[f"{user}: {error}"])
        return self._in_each_account(
            findings, lambda copy: judge_folder(copy.folder, self._folders) == "spam", self._put_back
        )

    def teach(self, moves: Moves, label: Label | None, route: Route) -> None:
        """Label what was moved, as the operator's word, so that later copies go to Junk. None withdraws that."""
        owners = defaultdict[str, set[str]](set)
        for copy in moves.moved:
            owners[copy.id].add(self._engine.users.recipient(copy.account))
        for receipt_id in islice(owners, _MOST_LESSONS if label else None):
            if stored := self._engine.receipts.get(receipt_id):
                self._engine.learn([(stored[1], label)], OPERATOR, route, owners=sorted(owners[receipt_id]))

    def _near_copies(self, receipt_id: str, boilerplate: Boilerplate | None = None) -> Iterator[Receipt]:
        """The message itself comes first. A near-copy that the operator has called ham is none."""
        if not parse_id(receipt_id):
            raise InputError(f"{receipt_id[:80]!r} is not an id; give the 48 digits after id= in the X-Bayesd header")
        if not (stored := self._engine.receipts.get(receipt_id)):
            raise InputError("no message is known by that id here: its receipt has expired, or another node scanned it")
        yield stored[0]
        search, after = Search(self._engine.receipts), NEWEST
        while after:
            page = search.delivered_copies(stored[1].sketch, after, 1000, boilerplate)
            for each in page.receipts:
                labels = {(lesson.user, lesson.label) for lesson in self._engine.labels(each.identity)}
                if each.id != receipt_id and (OPERATOR, "ham") not in labels:
                    yield each
            after = page.last or 0

    def _copies_of_user(self, user: str, ids: Sequence[str]) -> list[Copy]:
        try:
            return list(self._copies(user, ids))
        except NoSuchAccount:
            login, _, domain = user.rpartition("@")
            if domain != self._engine.config.users.default_domain.lower().lstrip("@"):
                raise
            return list(self._copies(login, ids))

    def _copies(self, account: str | None, ids: Sequence[str]) -> Iterator[Copy]:
        for some in chunked(ids, _IDS_A_SEARCH):
            for row in self._dovecot.fetch(account, _FIELDS, _bearing(some)):
                # Dovecot matches any of the fields. Only the first is the last scan's.
                if (found := find_id(f"X-Bayesd: {row['hdr.x-bayesd']}\n".encode())) in some:
                    flags, label = row["flags"].split(), judge_folder(row["mailbox"], self._folders)
                    yield Copy(
                        found,
                        row["user"],
                        row["mailbox"],
                        is_read="\\Seen" in flags,
                        is_answered="\\Answered" in flags or "$Forwarded" in flags,
                        can_recall=label == "ham" and "\\Deleted" not in flags,
                        is_recalled=label == "spam" and RECALL_KEYWORD in flags and "\\Deleted" not in flags,
                        query=("mailbox-guid", row["mailbox-guid"], "uid", str(row["uid"])),
                        origin=next((flag for flag in flags if flag.startswith(_ORIGIN_KEYWORD)), ""),
                    )

    def _in_each_account(
        self, findings: Findings, is_due: Callable[[Copy], bool], move: Callable[[Copy, list[str]], None]
    ) -> Moves:
        """Each account is searched again, since its owner may have moved the mail since the preview."""
        ids_of = defaultdict[str, set[str]](set)
        for copy in filter(is_due, findings.copies):
            ids_of[copy.account].add(copy.id)

        def in_one(account: str) -> Moves:
            moves = Moves()
            try:
                folders = self._dovecot.folders(account)
                for copy in filter(is_due, list(self._copies(account, sorted(ids_of[account])))):
                    move(copy, folders)
                    moves.moved.append(copy)
            except (TemporaryError, NoSuchAccount) as error:
                moves.faults.append(f"{account}: {error}")
            return moves

        with ThreadPoolExecutor(_ACCOUNTS_AT_ONCE) as threads:
            done = list(threads.map(in_one, ids_of))
        return Moves([copy for each in done for copy in each.moved], [fault for each in done for fault in each.faults])

    def _move_to_junk(self, copy: Copy, folders: list[str]) -> None:
        """The keywords go on first, so that no copy lies in Junk without them, whenever this is interrupted."""
        target = self._junk_folder(copy.account, folders)
        if copy.origin:
            self._dovecot.set_flags(copy.account, [copy.origin], copy.query, present=False)
        origin = [] if copy.folder == "INBOX" else [_origin_keyword(copy.folder)]
        self._dovecot.set_flags(copy.account, [RECALL_KEYWORD, *origin], copy.query, present=True)
        self._dovecot.move(copy.account, target, copy.query)

    def _junk_folder(self, account: str, folders: list[str]) -> str:
        """If there is none it is made, and added to `folders`."""
        if junk := [name for name in folders if judge_folder(name, self._folders) == "spam"]:
            return min(junk, key=lambda name: (name not in self._folders.junk, name != "Junk", len(name)))
        for name in ("Junk", "INBOX.Junk", "INBOX/Junk"):  # some sites keep all folders below the inbox
            try:
                self._dovecot.create(account, name)
            except TemporaryError as error:
                fault = error
            else:
                folders.append(name)
                return name
        raise fault

    def _put_back(self, copy: Copy, folders: list[str]) -> None:
        """To the inbox, if its own folder has been renamed or deleted."""
        target = next((name for name in folders if _origin_keyword(name) == copy.origin), "INBOX")
        self._dovecot.move(copy.account, target, copy.query)
        for moved in self._copies(copy.account, [copy.id]):
            if moved.folder == target:
                keywords = [RECALL_KEYWORD, *filter(None, [copy.origin])]
                self._dovecot.set_flags(copy.account, keywords, moved.query, present=False)


def _origin_keyword(folder: str) -> str:
    """A digest, since a keyword cannot hold all that a folder's name can."""
    return f"{_ORIGIN_KEYWORD}{crc32(folder.encode()):08x}"


def _bearing(ids: Iterable[str]) -> list[str]:
    """A query for the messages with these ids. The date spares Dovecot from opening older mail."""
    earliest = min(parsed[0] for parsed in map(parse_id, ids) if parsed) / 1e9
    either = [word for each in ids for word in ("OR", "header", "X-Bayesd", each)]
    return ["since", time.strftime("%Y-%m-%d", time.gmtime(earliest - _DAY)), "(", *either[1:], ")"]
