"""From the weights of hashed features back to the words, header fields and links that they lie in."""

import re
from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from bayesd.mail.extract import Extract
from bayesd.model.features import FACT_PAIRS, Features, Span, describe_facts, locate
from bayesd.model.model import Model

OPERATORS_LABEL = "the operator's label on this very message"
GOOD_SIGNS = "the benefit of the doubt, since it is sent openly"
_NAMED_FACTS = 3

# Scripts that are written without spaces (Thai, kana, Han) are cut into short phrases.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    rf"\w+://\S+|[{_UNSPACED}]{{1,6}}|(?:[$€£]|[^\W{_UNSPACED}])(?:[-'.,@]?[^\W{_UNSPACED}])*%?|[^\w\s]{{3,}}"
)
_LINE = re.compile(r".+")
_UNITS = {"subject": _WORD, "text": _WORD, "markup": re.compile(r"<[^<\n]*|[^<\n]+")}


class Evidence(msgspec.Struct):
    """A word, header field, link or tag, with the weight of all its occurrences."""

    field: str
    text: str
    start: int
    end: int
    """Its first occurrence is `getattr(extract, field).decode()[start:end]`."""
    weight: float
    """In log-odds: positive speaks for spam."""
    spam: int
    ham: int
    """How many learned spams and hams held the word or, if it is not one word, its most telling part."""


def gather(model: Model, extract: Extract, features: Features) -> tuple[list[Evidence], list[tuple[str, float]]]:
    """All the evidence, strongest first, and the parts of the site's score that lie in no one place."""
    named: list[tuple[str, float]] = []
    if model.settings.scorer == "linear":
        keys, weights = features.keys, model.weigh(features).astype(np.float64)
        unknown = model.score(msgspec.structs.replace(features, fingerprint=0))
        named.append((OPERATORS_LABEL, model.score(features).log_odds - unknown.log_odds))
        unsigned = model.score(msgspec.structs.replace(features, fingerprint=0, good_signs=0))
        named.append((GOOD_SIGNS, unknown.log_odds - unsigned.log_odds))
        facts = _weigh_facts(extract, features, weights)
    else:
        keys, (weights, named), facts = features.words, model.classic.weigh(features), []
    rows = {key: row for row, key in enumerate(keys.tolist())}
    places: dict[str, list[Span]] = defaultdict(list)
    occurrences = np.zeros(len(keys))
    for span in locate(extract):
        if span.key in rows:
            places[span.field].append(span)
            occurrences[rows[span.key]] += 1
    counts = np.ceil(model.counts(features)[features.keys.searchsorted(keys)]).astype(int)
    known = _Known(rows, weights / np.maximum(occurrences, 1), counts, np.isin(keys, features.words))
    evidence = [each for field, spans in places.items() for each in _in_field(field, extract, spans, known)]
    evidence.sort(key=lambda each: -abs(each.weight))
    unplaced = weights.sum() - sum(each.weight for each in evidence) - sum(weight for _, weight in facts)
    return evidence, [*named, *facts, ("shape and punctuation", unplaced)]


def _weigh_facts(extract: Extract, features: Features, weights: NDArray[np.float64]) -> list[tuple[str, float]]:
    """The strongest facts by name, and the others together. Each of a pair gets half of the pair's weight."""
    facts, keys = describe_facts(extract)
    halves = weights[features.keys.searchsorted(keys)] / 2
    totals = np.bincount(FACT_PAIRS[0], halves) + np.bincount(FACT_PAIRS[1], halves)
    ranked = sorted(zip(facts, totals.tolist(), strict=True), key=lambda fact: -abs(fact[1]))
    return [*ranked[:_NAMED_FACTS], ("other facts", sum(weight for _, weight in ranked[_NAMED_FACTS:]))]


class _Known(msgspec.Struct):
    """What the model knows of the message's features, a row for each key."""

    rows: dict[int, int]
    shares: NDArray[np.float64]
    """A feature counts once however often it occurs, so its occurrences share its weight."""
    counts: NDArray[np.int_]
    is_word: NDArray[np.bool_]

    def telling_counts(self, rows: list[int], weight: float) -> tuple[int, int]:
        """The counts of the feature that pulls hardest the way of `weight`. A known word goes before its fragments."""
        if not rows:
            return 0, 0
        words = [row for row in rows if self.is_word[row] and self.counts[row].any()]
        spam, ham = self.counts[max(words or rows, key=lambda row: self.shares[row] * weight)].tolist()
        return spam, ham


def _in_field(field: str, extract: Extract, spans: list[Span], known: _Known) -> Iterator[Evidence]:
    data: bytes = getattr(extract, field)
    units = list(_UNITS.get(field, _LINE).finditer(data.decode()))
    owners = _owners(data, units)
    weights = [0.0] * len(units)
    inside: dict[int, list[int]] = defaultdict(list)
    for span in spans:
        row = known.rows[span.key]
        if covered := [index for index in owners[span.start : span.end] if index >= 0]:
            inside[covered[len(covered) // 2]].append(row)
            share = float(known.shares[row]) / len(covered)
            for index in covered:
                weights[index] += share
    alike: dict[str, list[int]] = defaultdict(list)
    for index, unit in enumerate(units):
        alike[unit[0].lower()].append(index)
    for indices in alike.values():
        if weight := sum(weights[index] for index in indices):
            first, rows = units[indices[0]], [row for index in indices for row in inside[index]]
            yield Evidence(field, first[0], first.start(), first.end(), weight, *known.telling_counts(rows, weight))


def _owners(data: bytes, units: list[re.Match[str]]) -> list[int]:
    """For each byte of UTF-8 text, the index of the unit that it lies in, or -1."""
    starts_character = np.frombuffer(data, np.uint8) & 0xC0 != 0x80
    owners = np.full(len(data), -1)
    for index, unit in enumerate(units):
        owners[unit.start() : unit.end()] = index
    by_byte: list[int] = owners[starts_character.cumsum() - 1].tolist()
    return by_byte
