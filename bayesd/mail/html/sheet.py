"""A page's style sheets: which of their rules apply to an element, in the order of the cascade."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, count

import msgspec
from turbohtml import Element, SelectorSyntaxError

from bayesd.mail.html.css import BLOCKS, STRING, URL, Block, without_comments
from bayesd.mail.html.defaults import APART_TAGS, irrelevant_to
from bayesd.mail.html.legibility import HIDING, SPACED
from bayesd.mail.html.memo import Memo
from bayesd.mail.html.values import WINDOW_HEIGHT, WINDOW_WIDTH, length

_MAX_LIST_SELECTORS, _MAX_LIST_LENGTH = 4000, 200_000
_MAX_SELECTOR = 1000
_GROUPS_IN_DOUBT = ("@supports", "@layer", "@container", "@scope")
_ANY_ELEMENT = Element("p")

_UP_TO_BRACE = re.compile(rf"""(?s)((?:[^{{}}"'(\\]++|(?<=url){URL[3:]}|\(|\\.?|{STRING})*+)([{{}}]|\Z)""")
_BEFORE_RULE = re.compile(r"""(?:\s++|<!--|-->|@(?:[^;"'(]++|"[^"]*+"|'[^']*+'|\([^)]*+\))*+;)*+""")
_SELECTOR = re.compile(r"(?:[^,(\[]++|\((?:[^()]++|\([^()]*+\))*+\)?|\[[^]]*+]?)++")
_NAME = r"-?[^\W\d][\w-]*+"
_SIMPLE = re.compile(rf"[.#]?{_NAME}")
_PIECE = re.compile(r"[.#:]?(?:[\w-]++|\\.)++|\[[^]]*+]?")
_NO_WEIGHT = re.compile(r":where\([^()]*+\)|:(?:not|is|has)\(|(?<=child|-type)\([^()]*+\)")
_BRACKETED = re.compile(r"\((?:[^()]++|\([^()]*+\))*+\)?|\[[^]]*+]?")
_COMBINATOR = re.compile(r"[\s>+~]+")
_PSEUDO_ELEMENT = re.compile(r"(?i)::|:(?:before|after|first-l)")
_SEARCH = re.compile(r"(?i)~(?!=)|:nth-|-of-type|:(?:not|is|where)\([^)]*?[\s>+]")
_MEDIA_FEATURE = re.compile(r"\(\s*+(?:-webkit-)?(min-|max-)?(?:device-)?([\w-]++)\s*+(?::([^()]*+))?\)")
_MEDIA = {"width": WINDOW_WIDTH, "height": WINDOW_HEIGHT, "pixel-ratio": 1}
_MEDIA_KEYWORDS = {
    "orientation": "landscape",
    "prefers-color-scheme": "light",
    "prefers-reduced-motion": "no-preference",
    "hover": "hover",
    "pointer": "fine",
}


class TooCostlyError(Exception):
    """Reading or matching a page's rules would take more than a bounded time."""


class Selector(msgspec.Struct, gc=False):
    text: str
    key: str
    """An id, class or tag that its elements must have, or nothing."""
    is_key: bool
    """Whether that is all of it."""
    specificity: tuple[int, int, int]
    climbs: int
    """How many of its terms may each look at all of an element's ancestors."""
    searches: int
    """How many at all of its siblings."""
    descents: int
    """How many at all that is within it."""


class Rule(msgspec.Struct, order=True, gc=False):
    specificity: tuple[int, int, int]
    order: int
    selector: Selector
    block: Block


class Sheet:
    """The rules that are in force, from the style sheets of a page with a NUL between each two."""

    def __init__(self, css: str, has_quirks: bool) -> None:
        self._has_quirks = has_quirks
        self.rules: dict[str, list[Rule]] = {}
        """By the key of their selectors."""
        self.suspect_rules: list[Rule] = []
        """Those that raise a concern."""
        self.blocks: set[Block] = set()
        order = count()
        for selectors, text, is_certain in chain.from_iterable(map(_rules_in, css.split("\0"))):
            block = BLOCKS[has_quirks][text]
            if not is_certain and block.concerns & HIDING:
                continue
            for selector in _SELECTORS[selectors] if block.normal or block.important else ():
                rule = Rule(selector.specificity, next(order), selector, block)
                self.blocks.add(block)
                self.rules.setdefault(selector.key.lower() if has_quirks else selector.key, []).append(rule)
                if block.concerns & ~SPACED & ~(irrelevant_to(selector.key) if selector.key in APART_TAGS else 0):
                    self.suspect_rules.append(rule)
        self.suspect_selector = ",".join([rule.selector.text for rule in self.suspect_rules])
        _check_size(self.suspect_selector)

    def candidates(self, tag: str, classes: str | None, name: str | None) -> list[Rule]:
        """The rules that may apply to an element with this tag, class attribute and id, the weakest first."""
        keys = {"", tag.lower()}
        if classes:
            keys.update(["." + each for each in (classes.lower() if self._has_quirks else classes).split()])
        if name:
            keys.add("#" + (name.lower() if self._has_quirks else name))
        return sorted([rule for key in keys & self.rules.keys() for rule in self.rules[key]])


def is_for_window(media: str) -> bool:
    """Whether a list of media queries holds for the reader's window."""
    return not media.strip() or any(map(_QUERIES.__getitem__, media.lower().split(",")))


def _query_holds(query: str) -> bool:
    words = [word for word in _MEDIA_FEATURE.sub(" ", query).split() if word not in ("only", "and")]
    is_negated = words[:1] == ["not"]
    if words[is_negated:] not in ([], ["all"], ["screen"]):
        return is_negated
    try:
        return all(_feature_holds(*feature) for feature in _MEDIA_FEATURE.findall(query)) != is_negated
    except ValueError:
        return False


def _feature_holds(bound: str, name: str, value: str) -> bool:
    value = value.strip()
    if name not in _MEDIA:
        return name in _MEDIA_KEYWORDS and value in ("", _MEDIA_KEYWORDS[name])
    limit = float(value) if name == "pixel-ratio" else length(value)
    return {"min-": _MEDIA[name] >= limit, "max-": _MEDIA[name] <= limit, "": _MEDIA[name] == limit}[bound]


def _rules_in(sheet: str) -> Iterator[tuple[str, str, bool]]:
    """The selectors and the block of each rule that may be in force, and whether it surely is."""
    selectors, skipped = None, 0
    certainty = [True]  # of the sheet, and of each group of rules that is open
    for text, brace in map(re.Match.groups, _UP_TO_BRACE.finditer(without_comments(sheet))):
        if skipped:
            skipped += 1 if brace == "{" else -1
        elif selectors is not None:
            yield selectors, text, certainty[-1] and brace != "{"
            selectors, skipped = None, 2 if brace == "{" else 0  # a nested rule ends what is read of the block
        elif brace == "{":
            prelude = _BEFORE_RULE.sub("", text, count=1)
            if not prelude.startswith("@"):
                selectors = prelude
            elif (group := prelude.lower()).startswith("@media") and is_for_window(group.removeprefix("@media")):
                certainty.append(certainty[-1])
            elif group.startswith(_GROUPS_IN_DOUBT):
                certainty.append(False)
            else:
                skipped = 1
        elif len(certainty) > 1:
            certainty.pop()


def _check_size(selectors: str) -> None:
    """To compile a list of selectors, the library takes 4 KB for each, and 100 bytes a character."""
    if len(selectors) > _MAX_LIST_LENGTH or selectors.count(",") > _MAX_LIST_SELECTORS:
        raise TooCostlyError


def _read_selectors(text: str) -> list[Selector]:
    """A browser drops the whole rule if one of its selectors is wrong. Those of pseudo-elements match no element."""
    _check_size(text)
    selectors = [each.strip() for each in _SELECTOR.findall(text) if not _PSEUDO_ELEMENT.search(each)]
    try:
        _ANY_ELEMENT.matches(",".join(selectors))
    except (SelectorSyntaxError, RecursionError):
        return []
    if max(map(len, selectors)) > _MAX_SELECTOR:
        raise TooCostlyError
    return list(map(_read_selector, selectors))


def _read_selector(text: str) -> Selector:
    if _SIMPLE.fullmatch(text):
        weight = {"#": (1, 0, 0), ".": (0, 1, 0)}.get(text[0])
        return Selector(text, text if weight else text.lower(), True, weight or (0, 0, 1), 0, 0, 0)
    kinds = [piece[0] for piece in _PIECE.findall(_NO_WEIGHT.sub(" ", text))]
    ids, classes = kinds.count("#"), sum(map(kinds.count, ".:["))
    compounds = _COMBINATOR.split(_BRACKETED.sub("*", text))
    names = [] if "\\" in text else _SIMPLE.findall(compounds[-1].partition(":")[0])
    key = min(names, default="")  # an id before a class, and that before a tag
    key = key if key.startswith(("#", ".")) else key.lower()
    specificity = ids, classes, len(kinds) - ids - classes
    return Selector(
        text, key, False, specificity, len(compounds) - 1, len(_SEARCH.findall(text)), text.lower().count(":has(")
    )


_QUERIES = Memo(_query_holds, 100_000)
_SELECTORS = Memo(_read_selectors, 1_000_000)
SHEETS = {quirks: Memo(partial(Sheet, has_quirks=quirks), 1_000_000) for quirks in (False, True)}
"""`SHEETS[has_quirks][css]`"""
