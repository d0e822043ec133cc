"""From extracts to features: hashed words, word pairs and 4-grams, in several views of the message.

The fields of several extracts are joined in one buffer, which is hashed whole, with no Python loop over tokens: for one
message alone, half of numpy's time would go on its calls. A view is a run of one kind of token. A key holds its view in
its high bits, so one sort groups and deduplicates all of a message's views.
"""

import string
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from bayesd.mail.content import MAX_TEXT
from bayesd.mail.extract import MAX_LINE, Extract
from bayesd.mail.fields import MAX_FIELDS
from bayesd.mail.signals import MAX_SIGNALS
from bayesd.mail.strings import find, translate
from bayesd.model.facts import NAMES, facts_of
from bayesd.model.good_signs import good_signs
from bayesd.model.lookalikes import fold

VERSION = 10
Keys = NDArray[np.uint32]


class View(NamedTuple):
    name: str
    weight: float
    is_whole_text: bool = False
    """Such a view is diluted by whatever a sender appends. These views come last."""
    is_of_sender: bool = False
    """Whether it tells who sent the message and how, rather than what it says."""


VIEWS = (
    View("signals", 0.35, is_of_sender=True),
    View("facts", 0.7, is_of_sender=True),
    View("opening grams", 0.55),
    View("headline grams", 0.5),
    View("headline shapes", 0.5),
    View("opening words", 0.45),
    View("link grams", 0.6),
    View("part words", 0.25),
    View("header pairs", 1.0, is_of_sender=True),
    View("header words", 0.6, is_of_sender=True),
    View("text words", 1.0, is_whole_text=True),
    View("text pairs", 0.65, is_whole_text=True),
    View("closing words", 0.4, is_whole_text=True),
    View("text shapes", 0.6, is_whole_text=True),
)
SIGNALS = 0
"""The view that older lessons lack. It comes first, so that it is easy to leave out."""
_HEADER_WORDS, TEXT_WORDS = map([view.name for view in VIEWS].index, ("header words", "text words"))

_FIELDS = ("sender", "subject", "text", "headers", "markup", "signals", "links")
_MESSAGE_ID = b"message-id:"
_GRAM, _GRAM_TYPE = 4, np.dtype("<u4")
_SHAPE_BYTES = 1000
_PAIR_BYTES = 1500
_CLOSING_BYTES = 300
_OPENING_BYTES = 200
_PART_BYTES = 400
_LINK_BYTES = 300

_HASH_BITS = 28
_HASH = np.array((1 << _HASH_BITS) - 1, np.uint32)
_MIX = np.array(0x9E3779B1, np.uint32)
_HALF_WORD = np.array(16, np.uint32)
_NUMBERS = np.arange(len(VIEWS), dtype=np.uint32)
_TAGS = _NUMBERS << _HASH_BITS | (_NUMBERS * _MIX & _HASH)  # salted, so that views share no slots

_LETTERS = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"$'-" else 0 for byte in range(256)).lower()
# A shape keeps case, digits, punctuation and layout. Other scripts keep their bytes, which serves those without spaces.
_SHAPES = bytes.maketrans((string.digits + string.ascii_letters).encode(), b"0" * 10 + b"a" * 26 + b"A" * 26)
_BASE = 0x2C9277B5

FACT_PAIRS = np.triu_indices(len(NAMES))
"""For each feature of the view "facts", its two facts. A fact paired with itself stands alone."""


class Features(msgspec.Struct, frozen=True):
    """A message's distinct keys, sorted and so grouped by view, and its numeric traits."""

    keys: Keys
    bounds: list[int]
    """View `v` is `keys[bounds[v]:bounds[v + 1]]`."""
    traits: tuple[int, int, int]
    """Size, links and recipients."""
    fingerprint: int
    """Of the sender, Message-ID, subject and text, which no relay changes. 0 for a fragment that has no sender."""
    is_bounce: bool
    domain: int
    good_signs: int
    """These two are what the function `good_signs` gives."""

    @property
    def text_words(self) -> Keys:
        return self.keys[self.bounds[TEXT_WORDS] : self.bounds[TEXT_WORDS + 1]]

    @property
    def words(self) -> Keys:
        """The keys of the header words and the text words, which the classic scorers use."""
        return self.keys[self.bounds[_HEADER_WORDS] : self.bounds[TEXT_WORDS + 1]]

    def only(self, is_kept: NDArray[np.bool_]) -> "Features":
        (kept,) = is_kept.nonzero()
        return msgspec.structs.replace(self, keys=self.keys[kept], bounds=kept.searchsorted(self.bounds).tolist())

    def alone(self) -> "Bundle":
        return Bundle(self.keys, self.bounds, [msgspec.structs.astuple(self)[2:]])


class Bundle(msgspec.Struct, frozen=True):
    """The features of several messages, end to end."""

    keys: Keys
    bounds: list[int]
    """Where each view of each message starts, and where the last ends."""
    others: list[tuple[Any, ...]]
    """For each message, the other fields of its `Features`."""

    def __iter__(self) -> Iterator[Features]:
        for index, others in enumerate(self.others):
            bounds = self.bounds[index * len(VIEWS) : (index + 1) * len(VIEWS) + 1]
            start = bounds[0]
            yield Features(self.keys[start : bounds[-1]], [bound - start for bound in bounds], *others)


class Span(NamedTuple):
    """Where a feature came from: `getattr(extract, field)[start:end]`."""

    key: int
    field: str
    start: int
    end: int


def featurize_all(extracts: Sequence[Extract]) -> Bundle:
    """Of one extract or more."""
    tokens = _Tokens(extracts)
    keys, sizes = tokens.keys()
    edges = list(accumulate(sizes, initial=0))
    for start, end in pairwise(edges[:: len(VIEWS)]):
        keys[start:end].sort()
    is_new, starts = np.empty(len(keys) + 1, np.bool_), np.array(edges)
    np.not_equal(keys[1:], keys[:-1], is_new[1:-1])
    is_new[starts] = True
    (distinct,) = is_new.nonzero()
    others = [
        ((each.size, each.link_count, each.recipient_count), _fingerprint(each), each.is_bounce, *signs)
        for each, signs in zip(extracts, tokens.signs, strict=True)
    ]
    return Bundle(keys.take(distinct[:-1]), distinct.searchsorted(starts).tolist(), others)


def locate(extract: Extract) -> list[Span]:
    """Every occurrence of every feature but the facts. One that runs over the end of a field is cut there."""
    tokens = _Tokens([extract])
    grams = np.arange(len(tokens.buffer))
    word_starts = tokens.gaps[:-1] + 1
    word_ends = np.flatnonzero(tokens.in_word[:-1] > tokens.in_word[1:]) + 1
    nowhere = np.zeros((1, len(FACT_PAIRS[0])), np.intp)
    starts = np.concatenate(tokens.by_view(nowhere, grams, grams, word_starts, word_starts[:-1]))
    ends = np.concatenate(tokens.by_view(nowhere, grams + _GRAM, grams + _GRAM, word_ends, word_ends[1:]))
    (keys, _), spans = tokens.keys(), []
    for name, field, before in zip(_FIELDS, tokens.fields, tokens.offsets, strict=False):
        offset = before + 1
        unfolded = _unfolded_offsets(field, getattr(extract, name))
        here = (starts >= offset) & (starts <= offset + len(field))
        places = (unfolded.take(edges[here] - offset, mode="clip").tolist() for edges in (starts, ends))
        spans += [Span(key, name, start, end) for key, start, end in zip(keys[here].tolist(), *places, strict=True)]
    return spans


def describe_facts(extract: Extract) -> tuple[list[str], Keys]:
    """Each fact in words, and the key of each of FACT_PAIRS."""
    tokens = _Tokens([extract])
    facts = [f"{name}: {value.decode() or 'none'}" for name, value in zip(NAMES, tokens.facts, strict=True)]
    keys, sizes = tokens.keys()
    return facts, keys[sizes[0] : sizes[0] + sizes[1]]


def _fingerprint(extract: Extract) -> int:
    if not extract.sender:
        return 0
    start = find(extract.headers, _MESSAGE_ID)
    message_id = extract.headers[start + len(_MESSAGE_ID) :].partition(b"\n")[0] if start >= 0 else b""
    return zlib.crc32(extract.text, zlib.crc32(extract.sender + extract.subject + message_id))


class _Tokens:
    """Extracts as one buffer, cut into words."""

    __slots__ = ("buffer", "facts", "fields", "gaps", "in_word", "letters", "offsets", "signs")

    def __init__(self, extracts: Sequence[Extract]) -> None:
        self.fields: list[bytes] = []
        self.facts: list[bytes] = []
        self.signs = list(map(good_signs, extracts))
        for extract, (_, signs) in zip(extracts, self.signs, strict=True):
            shown = fold(extract.sender[:MAX_LINE]), fold(extract.subject[:MAX_LINE]), fold(extract.text[:MAX_TEXT])
            self.fields += shown
            self.fields += extract.headers[:MAX_FIELDS], extract.markup[:_PART_BYTES].partition(b"\n<")[0]
            self.fields += extract.signals[:MAX_SIGNALS], extract.links[:_LINK_BYTES]
            self.facts += facts_of(extract, *shown, signs)
        self.offsets = list(accumulate([len(field) + 1 for field in self.fields], initial=0))
        """For each field, the offset of the byte before it."""
        # A last word, which is in no view, gives every real word a successor.
        self.buffer = b"\n".join([b"", *self.fields, b"x"])
        self.letters = np.frombuffer(translate(self.buffer, _LETTERS), np.uint8)
        self.in_word = self.letters.astype(np.bool_)
        self.gaps = (self.in_word[1:] > self.in_word[:-1]).nonzero()[0]
        """For each word, the offset of the byte before it."""

    def keys(self) -> tuple[Keys, list[int]]:
        """A key for each token of each view, and how many each view has."""
        # A word's polynomial hash is a difference of running sums, shifted back to the word's start.
        powers, inverse_powers = _powers(len(self.buffer).bit_length())
        terms = self.letters.astype(np.uint32)
        terms *= powers[: len(terms)]
        sums = np.add.accumulate(terms, dtype=np.uint32).take(self.gaps)
        words = (sums[1:] - sums[:-1]) * inverse_powers.take(self.gaps[:-1])
        shapes = translate(self.buffer, _SHAPES)
        facts = np.array(list(map(zlib.crc32, self.facts)), np.uint32).reshape(-1, len(NAMES)) @ _fact_pairing()
        views = self.by_view(facts, _grams(self.buffer), _grams(shapes), words, words[:-1] * _MIX + words[1:])
        keys: Keys = np.concatenate(views)
        sizes = list(map(len, views))
        keys *= _MIX
        keys ^= keys >> _HALF_WORD
        keys &= _HASH
        keys ^= _tags(len(sizes)).repeat(sizes)
        return keys, sizes

    def by_view(
        self, facts: NDArray[Any], grams: NDArray[Any], shapes: NDArray[Any], words: NDArray[Any], pairs: NDArray[Any]
    ) -> list[NDArray[Any]]:
        """For each extract, the run that each of VIEWS takes from these arrays.

        The first has a row for each extract. The others have an item for each offset, word or pair of words.
        """
        marks: list[int] = []
        places = []
        for first in range(0, len(self.fields), len(_FIELDS)):
            sender, subject, text, headers, parts, signals, links, end = self.offsets[first : first + len(_FIELDS) + 1]
            marks += subject, min(subject + 1 + _OPENING_BYTES, headers), min(subject + _PAIR_BYTES, headers)
            marks += max(headers - _CLOSING_BYTES, text), headers, parts, signals, links
            headline, link_grams = slice(sender + 1, max(text + 1 - _GRAM, 0)), slice(links + 1, end + 1 - _GRAM)
            places.append((headline, link_grams, subject + 1, max(headers + 1 - _GRAM, 0)))
        counts = self.gaps.searchsorted(marks).reshape(len(places), -1).tolist()
        views: list[NDArray[Any]] = []
        for index, (headline, link_grams, gram_start, gram_end) in enumerate(places):
            subject, opening_end, pairs_end, closing, headers, parts, signals, links = counts[index]  # now in words
            views += (
                words[signals:links],
                facts[index],
                grams[gram_start : min(gram_end, gram_start + _OPENING_BYTES)],
                grams[headline],
                shapes[headline],
                words[subject:opening_end],
                grams[link_grams],
                words[parts:signals],
                pairs[headers : max(parts - 1, 0)],
                words[headers:parts],
                words[subject:headers],
                pairs[subject : max(pairs_end - 1, 0)],
                words[closing:headers],
                shapes[gram_start : min(gram_end, gram_start + _SHAPE_BYTES)],
            )
        return views


@cache
def _powers(bits: int) -> tuple[Keys, Keys]:
    """Of the base and of its inverse, for a buffer whose length has this many bits."""
    powers, inverse_powers = (np.full(1 << bits, pow(_BASE, sign, 1 << 32), np.uint32) for sign in (1, -1))
    return powers.cumprod(dtype=np.uint32), inverse_powers.cumprod(dtype=np.uint32)


@cache
def _fact_pairing() -> Keys:
    """A column for each pair of facts. It has factors of its own for those two, and zero for the others."""
    pairs = np.arange(len(FACT_PAIRS[0]))
    factors, pairing = _powers(10)[0], np.zeros((len(NAMES), len(pairs)), np.uint32)
    pairing[FACT_PAIRS[0], pairs], pairing[FACT_PAIRS[1], pairs] = factors[2 * pairs], factors[2 * pairs + 1]
    return pairing


@cache
def _tags(count: int) -> Keys:
    return np.resize(_TAGS, count)


def _grams(data: bytes) -> Keys:
    return np.ndarray(len(data) - _GRAM + 1, _GRAM_TYPE, data, 0, (1,))


def _unfolded_offsets(folded: bytes, original: bytes) -> NDArray[np.intp]:
    """For each offset in the folded text, and its end, where that character starts in the original."""
    folded_starts, original_starts = (
        np.frombuffer(text + b" ", np.uint8) & 0xC0 != 0x80 for text in (folded, original)
    )
    offsets: NDArray[np.intp] = np.flatnonzero(original_starts)[folded_starts.cumsum() - 1]
    return offsets
