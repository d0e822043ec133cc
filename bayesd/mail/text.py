"""From characters as they were sent to text as it is read: in its order on the screen, without what is invisible."""

import re
import unicodedata
from collections.abc import Iterator

from bayesd.mail.strings import contains, find_any, translate

RIGHT_TO_LEFT_OVERRIDE, END_OVERRIDE = "\u202e", "\u202c"
PARAGRAPH = "\x1e"
"""Ends a line of HTML, whose own line ends are mere spaces. Python counts it as white space."""

_BLOCK = 4096
_MAX_NESTING = 8
_MAX_DIRECTION_MARKS = 10_000  # in a line
_DIRECTION = re.compile("([\u202a-\u202e])")
_RIGHT_TO_LEFT_LETTER = re.compile("[\u05d0-\u05ea\u0621-\u064a]")
_LATIN_LETTER = re.compile("[A-Za-z]")
# Controls, soft hyphens, zero-width and direction marks, variation selectors, fillers and tag characters
_INVISIBLE = (
    "\x80-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\ufe00-\ufe0f\ufeff\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_SPACES = "\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u2800\u3000\u3164\uffa0"
_ACCENTS = "\u0300-\u034e\u0350-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\u20e4-\u20ff\ufe20-\ufe2f"
_OTHER_SCRIPTS = "\u0591-\u1cff\u2cef-\u2dff\u302a-\u309a\ua66f-\uabed\ufb1e\U000101fd-\U0001e94a"
# Small capitals, and circled, mathematical and squared letters
_FANCY = "\u1d00-\u1d22\u24b6-\u24e9\U0001d400-\U0001d6a3\U0001f130-\U0001f189"
_GREEK_AND_CYRILLIC = "\u0391-\u03a7\u03b9\u03bd\u03bf\u03c1\u03c5\u03f2\u0400-\u052f"

_INVISIBLE_RUN = re.compile(f"[{_INVISIBLE}]+")
_INVISIBLE_IN_WORD = re.compile(f"[{_INVISIBLE}](?<=[A-Za-z][^\xad])[{_INVISIBLE}]*+[A-Za-z]")
_SPACE = re.compile(f"[{_SPACES}]")
_ACCENT = re.compile(f"[{_ACCENTS}]")
_PILE_OF_ACCENTS = re.compile(f"[{_ACCENTS}]{{4}}")
_OTHER_SCRIPT = re.compile(f"[{_OTHER_SCRIPTS}]")
_OTHER_SCRIPT_IN_WORD = re.compile(f"(?<=[A-Za-z])[{_OTHER_SCRIPTS}]+")
_TWIN = re.compile(f"[{_FANCY}{_GREEK_AND_CYRILLIC}]")
_TWIN_IN_WORD = re.compile(f"[{_FANCY}]{{2}}|[{_GREEK_AND_CYRILLIC}][A-Za-z]|[A-Za-z][{_GREEK_AND_CYRILLIC}]")
_CONTROLS = bytes([*range(9), *range(11, 32), 127])
_WHITE_TO_SPACE = bytes.maketrans(b"\t\n", b"  ")
_RUN_OF_SPACES = re.compile(rb"   *")  # two or more, spelled so that the search is for a literal
_ASCII = bytes(range(128))


def as_read(text: str, limit: int, disguises: set[str], *, keeps_lines: bool = False) -> bytes:
    """The start of the text in UTF-8, `limit` bytes at most. The names of the tricks that it uses go into `disguises`.

    Unless it keeps its lines, white space is collapsed. It always is where it would fill most of the limit.
    """
    if RIGHT_TO_LEFT_OVERRIDE in text:
        text = _in_screen_order(text, "\n" if keeps_lines else PARAGRAPH, disguises)
    read = b""
    for start in range(0, len(text), _BLOCK):
        block = text[start : start + _BLOCK]
        read += _printable(block if keeps_lines else block.replace(PARAGRAPH, " "), disguises)
        if not keeps_lines or (len(read) > limit // 2 and len(read.translate(None, b" \t\n")) < len(read) // 4):
            read = translate(read, _WHITE_TO_SPACE)
            read = _RUN_OF_SPACES.sub(b" ", read) if contains(read, b"  ") else read
        read = read.lstrip()
        if len(read) > limit:
            break
    return cut(read, limit).rstrip()


def cut(text: bytes, limit: int) -> bytes:
    """The whole characters of valid UTF-8 that fit."""
    while limit < len(text) and text[limit] & 0xC0 == 0x80:
        limit -= 1
    return text[:limit]


def _printable(text: str, disguises: set[str]) -> bytes:
    data = text.encode(errors="replace")
    if not text.isascii():
        data = _undisguised(text, data.translate(None, _ASCII).decode(), disguises).encode(errors="replace")
    return data if find_any(data, _CONTROLS) < 0 else data.translate(None, _CONTROLS)


def _undisguised(text: str, beyond_ascii: str, disguises: set[str]) -> str:
    """Most text has few characters beyond ASCII, so each trick is first looked for among those."""
    if _INVISIBLE_RUN.search(beyond_ascii):
        if _INVISIBLE_IN_WORD.search(text):
            disguises.add("invisible")
        text = _INVISIBLE_RUN.sub("", text)
    for space in set(_SPACE.findall(beyond_ascii)):
        text = text.replace(space, " ")
    if _ACCENT.search(beyond_ascii):
        # Some systems send a letter and its accent apart. Accents that no letter is written with are a disguise.
        composed = text if _PILE_OF_ACCENTS.search(text) else unicodedata.normalize("NFC", text)
        if _ACCENT.search(composed):
            disguises.add("marks")
            composed = _ACCENT.sub("", text)
        text = composed
    if _OTHER_SCRIPT.search(beyond_ascii):
        unmarked = _OTHER_SCRIPT_IN_WORD.sub(_without_marks, text)
        if len(unmarked) < len(text):
            disguises.add("marks")
        text = unmarked
    if _TWIN.search(beyond_ascii) and _TWIN_IN_WORD.search(text):
        disguises.add("lookalike")
    return text


def _without_marks(letters: re.Match[str]) -> str:
    return "".join([letter for letter in letters[0] if unicodedata.category(letter) not in ("Mn", "Me")])


def _in_screen_order(text: str, line_end: str, disguises: set[str]) -> str:
    """A right-to-left override turns text round, up to its end mark or the end of the line (Unicode's annex 9)."""
    lines = text.split(line_end)
    for number, line in enumerate(lines):
        if RIGHT_TO_LEFT_OVERRIDE in line:
            lines[number] = _ordered(iter(_DIRECTION.split(line, _MAX_DIRECTION_MARKS)), disguises, False, 0)
    return line_end.join(lines)


def _ordered(pieces: Iterator[str], disguises: set[str], is_reversed: bool, depth: int) -> str:
    """The pieces up to the mark that ends this level. Right-to-left scripts are read that way, and stay as they are."""
    runs, is_turned = [], False
    for piece in pieces:
        if piece == END_OVERRIDE and depth:
            break
        if _DIRECTION.fullmatch(piece):
            if piece != END_OVERRIDE and depth < _MAX_NESTING:
                runs.append(_ordered(pieces, disguises, piece == RIGHT_TO_LEFT_OVERRIDE, depth + 1))
        elif is_reversed and (_LATIN_LETTER.search(piece) or not _RIGHT_TO_LEFT_LETTER.search(piece)):
            runs.append(piece[::-1])
            is_turned = True
            if len(piece.strip()) > 1:
                disguises.add("reversed")
        else:
            runs.append(piece)
    return "".join(reversed(runs) if is_turned else runs)
