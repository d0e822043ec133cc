"""The sketch: 64 bytes by which a message's near-copies, and a newsletter's later issues, are recognised.

Sketches are stored, so they depend on the extract alone, and a change here makes users' remembered lessons match less.
Two sketches are compared byte by byte. In a MinHash part, the share of equal bytes estimates the share of text that
the two messages have in common. Any other part is a digest, and all zeros when there is nothing to digest.
"""

import re
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from bayesd.mail.extract import Extract
from bayesd.mail.strings import LOWER_CASE, contains

SKETCH_SIZE = 64
NO_SKETCH = bytes(SKETCH_SIZE)
BODY = slice(0, 38)
"""MinHash of the message's own words."""
OPENING = slice(38, 49)
"""MinHash of the first few of them."""
LIST_NAME = slice(49, 50)
"""A byte of the List-Id's digest."""
SUBJECT_START = slice(50, 52)
SUBJECT_END = slice(52, 54)
VOICE = slice(54, 56)
"""Whether it answers or quotes another message, and who wrote it if its words may be anyone's.

For a bounce it is the whole text, since one server's bounces are all alike but for what they return.
"""
SENDER = slice(56, 59)
LIST = slice(59, 60)
"""Six more bits of the List-Id, and then two for the kind of bulk mail that only its owner can post."""
RELAY = slice(60, 62)
"""The domain of the host that handed the message to the site or, if that has no name, its network."""
LINKED_SITE = slice(62, 64)

_READ = 700
_SHINGLE = 8
_OPENING_SHINGLES = 40
_SUBJECT_LETTERS = 12
_SHORT = 80
_TINY = 24
_DECLARED, _UNDECLARED, _KIND = 1, 2, 3
_LONGEST_FOOTER = 700

_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
_WORD, _HALF_WORD = np.dtype("<u8"), np.dtype("<u4")
_MIX = np.array(0x9E3779B97F4A7C15, _WORD)
_ONE, _HALF = np.array(1, "<u4"), np.array(2**31, "<u4")
_RANGE_STARTS = np.concatenate(
    [
        np.linspace(0, 2**31, BODY.stop - BODY.start, endpoint=False),
        np.linspace(2**31, 2**32, OPENING.stop - OPENING.start, endpoint=False),
    ]
).astype("<u4")
# A factor for each range, so that ranges which borrow the same hash do not all agree by one accident.
_RANGE_FACTORS = np.array([crc32(bytes([index])) | 1 for index in range(OPENING.stop)], "<u4")

_LINK = re.compile(rb"://\S+")
_GREETING = re.compile(
    r"(?i)(?:dear|hi|hello|hey|hallo|lieber?|sehr geehrter?|bonjour|chère|cher|hola|estimad[oa]|ciao|olá|beste"
    r"|Здравствуйте|Уважаем|尊敬的|亲爱的)(?![a-z]).{1,40}?(?:[,:!\n]|，|：|！)".encode()
)
_TAG = re.compile(rb"\[[^]]*]")
_QUOTE_MARK = re.compile(rb">(?<!\S>)")
_ANSWER = re.compile(r"(?i) *(?:re|fwd?|aw|wg|sv|tr|rv|回复|答复|转发) ?(?::|：)".encode())
_ADDRESS = re.compile(rb"[^\s<\"]+@[\w.-]+")
_LIST_FIELD = re.compile(rb"\nlist-(id|post|unsubscribe):(.*)")
_RELAY = re.compile(
    rb"([\w-]+\.(?:\w{2,3}\.\w\w|[a-zA-Z]\w+))\.? \[(?!127\.|10\.|192\.168\.)"
    rb"|\[(?:IPv6:)?(?!127\.|10\.|192\.168\.)(\w+[.:]\w+)"
)
_SITE = re.compile(rb"([\w-]+\.(?:\w{2,3}\.\w\w|\w+))(?:[/:?#\n]|$)")
_ATTACHMENT = re.compile(rb"(?m)^(?!text/)\w+/(\S+ .*)")


def sketch(extract: Extract) -> bytes:
    headers, text, markup = extract.headers, extract.text, extract.markup
    subject = _TAG.sub(b"", extract.subject)
    answers, quotes = bool(_ANSWER.match(subject)), bool(_QUOTE_MARK.search(text, 0, _READ))
    is_reply = (answers and quotes) or contains(headers, b"in-reply-to:")
    is_sealed = contains(markup, b"/pgp-encrypted") or contains(markup, b"pkcs7-mime")
    address = _address(extract)
    speaker = text if extract.is_bounce else address if is_reply or is_sealed else b""
    subject = _letters(subject)
    topic = b"" if is_reply else subject  # a whole thread shares its subject
    site = _SITE.search(extract.links, 0, 100)
    list_name, list_and_kind = _list(extract, is_reply)
    return b"".join(
        (
            _min_hashes(_own_words(extract, subject).ljust(_SHINGLE)),
            list_name,
            _digest(topic[:_SUBJECT_LETTERS], 2),
            _digest(topic[-_SUBJECT_LETTERS:], 2),
            _digest(b"%d%d%b" % (answers, quotes, speaker), 2),
            _digest(address, 3),
            list_and_kind,
            _digest(_relay(headers), 2),
            _digest(site[1].lower() if site else b"", 2),
        )
    )


def is_newsletter(sketch: bytes) -> bool:
    return bool(sketch[LIST.start] & _KIND) and any(sketch[SENDER])


def source_of(sketch: bytes) -> int:
    """A positive digest of the mailing list, or else of the sender and the relay. It is 0 if there is neither."""
    if any(name := sketch[LIST_NAME] + bytes([sketch[LIST.start] & ~_KIND])):
        return crc32(name) >> 1
    return crc32(sketch[SENDER] + sketch[RELAY]) >> 1 if any(sketch[SENDER]) else 0


def _min_hashes(words: bytes) -> bytes:
    """One-permutation MinHash: a byte of the least hash in each range, an empty range borrowing from the next.

    The opening's hashes are put above the body's, so that one sort serves both.
    """
    opening = words[: _OPENING_SHINGLES + _SHINGLE - 1]
    both = opening + words
    shingles: NDArray[np.uint64] = np.ndarray(len(both) - _SHINGLE + 1, _WORD, both, 0, (1,))
    hashes = (shingles * _MIX).view(_HALF_WORD)[1::2] >> _ONE
    hashes[: len(opening) - _SHINGLE + 1] += _HALF
    hashes.sort()
    least: bytes = (hashes.take(hashes.searchsorted(_RANGE_STARTS), mode="wrap") * _RANGE_FACTORS).tobytes()
    return least[3::4]


def _own_words(extract: Extract, subject: bytes) -> bytes:
    """The letters of the text, without what copies vary (greeting, links, numbers) or strangers share (a footer)."""
    text = extract.text
    if len(text) < _READ + _LONGEST_FOOTER:
        for rule in (b"____", b"----", b"\n--"):
            if (start := text.find(rule, max(len(text) - _LONGEST_FOOTER, 0))) >= 0:
                text = text[:start]
    start = greeting.end() if (greeting := _GREETING.match(text)) else 0
    words = _letters(_LINK.sub(b"", text[start : start + _READ]))
    if len(words) < _SHORT:
        words = subject + words + _letters(b"".join(_ATTACHMENT.findall(extract.markup)))
    if len(words) < _TINY:  # anyone may write "Hi" or "Thanks"
        words += extract.sender
    return words


def _list(extract: Extract, is_reply: bool) -> tuple[bytes, bytes]:
    """LIST_NAME and LIST."""
    fields: dict[bytes, bytes] = dict(_LIST_FIELD.findall(b"\n" + extract.headers))
    name = crc32(fields[b"id"]) if b"id" in fields else 0
    if is_reply or b"<" in fields.get(b"post", b"") or b"mailing-list:" in extract.headers:
        kind = 0  # others post too: RFC 2369 section 3.4
    elif fields or contains(extract.headers, b"precedence: bulk"):
        kind = _DECLARED
    else:  # a shop's receipts may speak of unsubscribing too, but they lack the fields that its newsletter has
        kind = _UNDECLARED if contains(extract.text[-_LONGEST_FOOTER:], b"nsubscribe") else 0
    return bytes([name >> 8 & 0xFF]), bytes([name & 0xFF & ~_KIND | kind])


def _relay(headers: bytes) -> bytes:
    """The pattern is slow, so it starts at the word before the first bracket."""
    start = max(headers.find(b"received:"), 0)
    if (bracket := headers.find(b"[", start)) < 0:
        return b""
    found = _RELAY.search(headers, max(headers.rfind(b" ", 0, max(bracket - 1, 0)), start))
    return (found[1] or found[2]).lower() if found else b""


def _address(extract: Extract) -> bytes:
    """The last address in From, since the name before it may imitate one."""
    return b"".join(_ADDRESS.findall(extract.sender)[-1:]).lower()


def _letters(text: bytes) -> bytes:
    return text.translate(LOWER_CASE, _NOT_LETTERS)


def _digest(value: bytes, size: int) -> bytes:
    return crc32(value).to_bytes(4)[:size]
