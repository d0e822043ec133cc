"""From extracts to features: hashed n-grams and words, in several views of the message."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesd.mail.extract import Extract

VERSION = 1
Keys = NDArray[np.uint32]

VIEWS = ("header grams", "text grams", "markup grams", "words")
_VIEW_SHIFT = 29
_VIEW_STARTS = np.arange(len(VIEWS) + 1, dtype=np.uint32) << _VIEW_SHIFT
_MIX = np.uint64(0x9E3779B97F4A7C15)
_IS_LETTER = np.array([byte > 127 or chr(byte).isalnum() or chr(byte) in "$'-" for byte in range(256)])
_MAX_FIELD = 8192
_POWERS = np.cumprod(np.full(_MAX_FIELD, 0x01000193, np.uint32), dtype=np.uint32)
_INVERSES = np.cumprod(np.full(_MAX_FIELD, pow(0x01000193, -1, 2**32), np.uint32), dtype=np.uint32)
_SOURCES = (
    (0, "headers"),
    (1, "subject"),
    (1, "text"),
    (2, "markup"),
    (2, "links"),
    (3, "subject"),
    (3, "text"),
    (3, "headers"),
)


class Features(NamedTuple):
    """A message's distinct feature keys, sorted and so grouped by view, and its numeric traits."""

    keys: Keys
    bounds: NDArray[np.intp]
    """View `v` is `keys[bounds[v]:bounds[v + 1]]`."""
    traits: tuple[int, int, int]
    """Size, links and recipients."""

    @property
    def words(self) -> Keys:
        """The keys of whole words, which the classic scorers use."""
        return self.keys[self.bounds[3] :]


class Span(NamedTuple):
    """Where a feature came from: `getattr(extract, field)[start:end]`."""

    key: int
    field: str
    start: int
    end: int


def featurize(extracts: Sequence[Extract]) -> list[Features]:
    return [_features(extract) for extract in extracts]


def locate(extract: Extract) -> list[Span]:
    """Every occurrence of every feature of the extract."""
    return [
        Span(key, field, start, end)
        for view, field in _SOURCES
        for key, start, end in zip(*(array.tolist() for array in _hash(view, getattr(extract, field))), strict=True)
    ]


def _features(extract: Extract) -> Features:
    keys = np.sort(np.concatenate([_hash(view, getattr(extract, field))[0] for view, field in _SOURCES]))
    keys = np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
    return Features(keys, keys.searchsorted(_VIEW_STARTS), (extract.size, extract.link_count, extract.recipient_count))


def _hash(view: int, data: bytes) -> tuple[Keys, NDArray[np.intp], NDArray[np.intp]]:
    data = data[: _MAX_FIELD - 2].lower()
    if view < 3:
        starts = np.arange(max(len(data) - 3, 0))
        ends = starts + 4
        values: Keys = np.ndarray(len(starts), "<u4", data, strides=1)
    else:
        letters = np.frombuffer(b" " + data + b" ", np.uint8)
        inside = _IS_LETTER[letters]
        edges = np.flatnonzero(inside[1:] != inside[:-1])
        starts, ends = edges[::2], edges[1::2]
        sums = np.cumsum(letters * _POWERS[: len(letters)], dtype=np.uint32)
        values = (sums[ends] - sums[starts]) * _INVERSES[starts]
    mixed = (values + np.uint64(view << 32)) * _MIX >> np.uint64(64 - _VIEW_SHIFT)
    return mixed.astype(np.uint32) | _VIEW_STARTS[view], starts, ends
