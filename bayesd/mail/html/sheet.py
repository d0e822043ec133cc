"""A page's style sheets: which of their rules apply to an element, in the order of the cascade."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from turbohtml import Element, SelectorSyntaxError

from bayesd.mail.html.css import BLOCKS, STRING, URL, Declarations, without_comments
from bayesd.mail.html.memo import Memo
from bayesd.mail.html.values import WINDOW_HEIGHT, WINDOW_WIDTH, length

_MAX_SELECTOR = 500
_TEST_COST = 50
"""Of matching an ordinary selector. The unit is a visit to one element."""

_UP_TO_BRACE = re.compile(rf"""(?s)((?:[^{{}}"'(\\]++|(?<=url){URL[3:]}|\(|\\.?|{STRING})*+)([{{}}]|\Z)""")
_BEFORE_RULE = re.compile(r"""(?:\s++|<!--|-->|@(?:[^;"'(]++|"[^"]*+"|'[^']*+'|\([^)]*+\))*+;)*+""")
_SELECTOR = re.compile(r"(?:[^,(\[]++|\((?:[^()]++|\([^()]*+\))*+\)?|\[[^]]*+]?)++")
_NAME = r"-?[^\W\d][\w-]*+"
_SIMPLE = re.compile(rf"[.#]?{_NAME}")
_PIECE = re.compile(r"[.#:]?(?:[\w-]++|\\.)++|\[[^]]*+]?")
_NO_WEIGHT = re.compile(r":where\([^()]*+\)|:(?:not|is|has)\(|(?<=child|-type)\([^()]*+\)")
_BRACKETED = re.compile(r"\((?:[^()]++|\([^()]*+\))*+\)?|\[[^]]*+]?")
_LAST_COMPOUND = re.compile(r"[^\s>+~]*+$")
_PSEUDO_ELEMENT = re.compile(r"(?i)::|:(?:before|after|first-l)")
_SEARCH = re.compile(r"(?i)~(?!=)|:has\(|:nth-|-of-type|:(?:not|is|where)\([^)]*?[\s>+]")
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
    """Matching a page's selectors would take more than a bounded time."""


class _Rule(NamedTuple):
    specificity: tuple[int, int, int]
    order: int
    selector: str
    """Empty if the name under which the rule is filed is all of its selector."""
    searches: int
    """How many of the selector's terms may each look at every element of the page."""
    declarations: Declarations


class Cascade:
    """The rules of one page."""

    def __init__(self, css: str, has_quirks: bool, elements: int, allowance: int) -> None:
        self.rules = _SHEETS[has_quirks][css]
        self._has_quirks, self._elements, self._allowance = has_quirks, elements, allowance
        self._candidates: dict[tuple[str, str | None, str | None], list[_Rule]] = {}

    def matching(self, element: Element, tag: str) -> tuple[Declarations, ...]:
        """The weakest first."""
        names = tag, element.attr("class"), element.attr("id")
        rules = self._candidates.get(names)
        if rules is None:
            rules = self._candidates[names] = self._filed_under(*names)
        if not rules:
            return ()
        self._spend(len(rules) * _TEST_COST)
        return tuple([rule.declarations for rule in rules if not rule.selector or self._matches(element, rule)])

    def _filed_under(self, tag: str, classes: str | None, name: str | None) -> list[_Rule]:
        keys = ["", tag.lower(), *[f".{each}" for each in (classes or "").split()], f"#{name or ''}"]
        distinct = set(map(str.lower, keys) if self._has_quirks else keys)
        return sorted([rule for key in distinct for rule in self.rules.get(key, ())])

    def _matches(self, element: Element, rule: _Rule) -> bool:
        self._spend(len(rule.selector) * self._elements**rule.searches)
        try:
            return element.matches(rule.selector)
        except SelectorSyntaxError:
            return False

    def _spend(self, cost: int) -> None:
        self._allowance -= cost
        if self._allowance < 0:
            raise TooCostlyError


def is_for_window(media: str) -> bool:
    """Whether a list of media queries holds for the reader's window."""
    return not media.strip() or any(map(_query_holds, media.lower().split(",")))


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


def _read_sheets(css: str, has_quirks: bool) -> dict[str, list[_Rule]]:
    """Each rule is filed under an id, class or tag that its elements must have, or else under the empty name."""
    filed: dict[str, list[_Rule]] = {}
    order = 0
    for sheet in css.split("\0"):
        for selectors, block in _rules_in(sheet):
            if declarations := BLOCKS[has_quirks][block]:
                for selector in map(str.strip, _SELECTOR.findall(selectors)):
                    if selector and not _PSEUDO_ELEMENT.search(selector):
                        order += 1
                        key, specificity, test, searches = _SELECTORS[selector]
                        rule = _Rule(specificity, order, test, searches, declarations)
                        filed.setdefault(key.lower() if has_quirks else key, []).append(rule)
    return filed


def _rules_in(sheet: str) -> Iterator[tuple[str, str]]:
    """The selectors and the block of each rule that is in force."""
    selectors, groups, skipped = None, 0, 0
    for text, brace in map(re.Match.groups, _UP_TO_BRACE.finditer(without_comments(sheet))):
        if skipped:
            skipped += 1 if brace == "{" else -1
        elif selectors is not None:
            yield selectors, text
            selectors, skipped = None, 2 if brace == "{" else 0  # a nested rule ends what is read of the block
        elif brace == "{":
            prelude = _BEFORE_RULE.sub("", text, count=1)
            if not prelude.startswith("@"):
                selectors = prelude
            elif _is_in_force(prelude.lower()):
                groups += 1
            else:
                skipped = 1
        elif groups:
            groups -= 1


def _is_in_force(group: str) -> bool:
    if group.startswith("@media"):
        return is_for_window(group.removeprefix("@media"))
    return group.startswith(("@supports", "@layer")) and "not" not in group.split()


def _read_selector(selector: str) -> tuple[str, tuple[int, int, int], str, int]:
    if len(selector) > _MAX_SELECTOR:
        raise TooCostlyError
    kinds = [piece[0] for piece in _PIECE.findall(_NO_WEIGHT.sub(" ", selector))]
    ids, classes = kinds.count("#"), sum(map(kinds.count, ".:["))
    last = _LAST_COMPOUND.findall(_BRACKETED.sub("", selector.replace("[", "*[")))[0].partition(":")[0]
    names = [] if "\\" in selector else _SIMPLE.findall(last)
    key = min(names, default="")  # an id before a class, and that before a tag
    test = "" if key == selector else selector
    key = key if key.startswith(("#", ".")) else key.lower()
    return key, (ids, classes, len(kinds) - ids - classes), test, len(_SEARCH.findall(selector))


_SELECTORS = Memo(_read_selector, 500_000)
_SHEETS = {quirks: Memo(partial(_read_sheets, has_quirks=quirks), 1_000_000) for quirks in (False, True)}
