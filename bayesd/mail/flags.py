"""What a mail store records about a message beside its bytes: whether it is unread, answered or deleted.

Each store has its own notation. Where a store records nothing, no flag is set, so the message counts as read.
"""

import csv
import re
from collections.abc import Iterable
from enum import IntFlag

RECALL_KEYWORD = "$BayesdRecalled"
"""The IMAP keyword on a message that `bayesd recall` moved to Junk."""


class Flag(IntFlag):
    NONE = 0
    UNREAD = 1
    ANSWERED_OR_STARRED = 2
    DELETED = 4
    RECALLED = 8


_IMAP = {
    "\\answered": Flag.ANSWERED_OR_STARRED,
    "\\flagged": Flag.ANSWERED_OR_STARRED,
    "\\deleted": Flag.DELETED,
    RECALL_KEYWORD.lower(): Flag.RECALLED,
}
_MAILDIR_LETTERS = {"S": "\\seen", "R": "\\answered", "F": "\\flagged", "T": "\\deleted"}
_MBOX_LETTERS = {"R": "\\seen", "A": "\\answered", "F": "\\flagged", "D": "\\deleted"}
_THUNDERBIRD_BITS = {0x1: "\\seen", 0x2: "\\answered", 0x4: "\\flagged", 0x8: "\\deleted", 0x200000: "\\deleted"}
_APPLE_BITS = {0x1: "\\seen", 0x2: "\\deleted", 0x4: "\\answered", 0x10: "\\flagged"}
_GMAIL_UNREAD = re.compile(
    r"unread|ungelesen|non lus?|no le[ií]dos?|non lett[oi]|da leggere|não lid[ao]s?|ongelezen|olästa?|uleste?"
    r"|ulæste?|lukemat\w+|nieprzeczytane|nepřečtené|olvasatlan|okunmamış|непрочитан\w+|未読|未读|未讀|읽지 ?않음"
)

_MAILDIR_INFO = re.compile(r"[:;!]2,([A-Za-z]*)\Z")  # copies on Windows and macOS have ; or ! for the colon
_APPLE_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})</integer>")
_STORE_FIELD = re.compile(
    rb"\n(X-Mozilla-Status2?|(?:X-)?Status|X-UID|X-Keywords|X-IMAP|X-Gmail-Labels|Received):(.*(?:\n[ \t].*)*)"
)
_HEXADECIMAL = re.compile(rb"[0-9a-fA-F]{4,8}")
_MOST_HEADER_BYTES = 64 * 1024


def from_imap(names: Iterable[str]) -> Flag:
    """From system flags and keywords (RFC 3501 section 2.3.2)."""
    lower = {name.lower() for name in names}
    return Flag(sum({_IMAP[name] for name in lower & _IMAP.keys()}) + Flag.UNREAD * ("\\seen" not in lower))


def from_maildir_name(name: str, recall_letter: str = "") -> Flag | None:
    """None if the name holds no flags. `recall_letter` stands for RECALL_KEYWORD in this Maildir."""
    info = _MAILDIR_INFO.search(name)
    return _from_letters(info[1], _MAILDIR_LETTERS | {recall_letter: RECALL_KEYWORD}) if info else None


def recall_letter(dovecot_keywords: str) -> str:
    """From the text of a Maildir's dovecot-keywords file, which numbers the keywords: 0 is written as the letter a."""
    found = re.search(rf"(?mi)^(\d\d?) {re.escape(RECALL_KEYWORD)}$", dovecot_keywords)
    return chr(ord("a") + int(found[1])) if found else ""


def from_apple_plist(plist: bytes) -> Flag:
    """From the property list that ends an .emlx file."""
    found = _APPLE_FLAGS.findall(plist)
    return _from_bits(int(found[-1]), _APPLE_BITS) if found else Flag.NONE


def from_header(entry: bytes) -> tuple[Flag, tuple[str, ...]]:
    """The flags and the Gmail labels, from the header fields that an mbox's writer adds."""
    from bayesd.mail.mime import BLANK_LINE, decode_words  # takes 35 ms, which a question to the daemon need not spend

    end = BLANK_LINE.search(entry, 0, _MOST_HEADER_BYTES)
    fields: dict[bytes, bytes] = {}
    for name, value in _STORE_FIELD.findall(b"\n" + entry[: end.start() if end else _MOST_HEADER_BYTES]):
        # Google Takeout writes the labels first. Below a Received field, they are the sender's invention.
        if name != b"X-Gmail-Labels" or b"Received" not in fields:
            fields.setdefault(name, value.strip())
    if b"X-Gmail-Labels" in fields:
        text = " ".join(decode_words(fields[b"X-Gmail-Labels"]).split())
        labels = tuple(next(csv.reader([text], skipinitialspace=True)))
        return Flag(any(_GMAIL_UNREAD.fullmatch(label.lower()) for label in labels)), labels
    if _HEXADECIMAL.fullmatch(status := fields.get(b"X-Mozilla-Status", b"")):
        more = _HEXADECIMAL.fullmatch(fields.get(b"X-Mozilla-Status2", b""))
        return _from_bits(int(status, 16) | (int(more[0], 16) if more else 0), _THUNDERBIRD_BITS), ()
    if b"X-IMAP" in fields:  # the placeholder in which Dovecot and UW IMAP keep a folder's state
        return Flag.DELETED, ()
    if fields.keys() & {b"Status", b"X-UID"} or fields.get(b"X-Status"):
        letters = (fields.get(b"Status", b"") + fields.get(b"X-Status", b"")).decode("latin-1")
        if set(letters) <= set("ROAFDT"):
            keywords = fields.get(b"X-Keywords", b"").decode("latin-1").split()
            return from_imap([*keywords, *(_MBOX_LETTERS.get(letter, "") for letter in letters)]), ()
    return Flag.NONE, ()


def _from_letters(letters: str, meanings: dict[str, str]) -> Flag:
    return from_imap(meanings[letter] for letter in letters if letter in meanings)


def _from_bits(bits: int, meanings: dict[int, str]) -> Flag:
    return from_imap(name for bit, name in meanings.items() if bits & bit)
