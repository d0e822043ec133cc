"""What is worked out from extracts. A message that is scored, learned and scored again pays for each once."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
import zstandard

from bayesd.errors import StoreError
from bayesd.mail.extract import Extract
from bayesd.model.features import Bundle, Features, featurize_all
from bayesd.model.personal import sketch
from bayesd.store.records import unpack_extract

T = TypeVar("T")
R = TypeVar("R")


def _remembering_the_last(function: Callable[[T], R]) -> Callable[[T], R]:
    """As `lru_cache(1)`, but it compares extracts, which ends at their first difference, instead of hashing them."""
    last: tuple[T, R] | None = None

    def remembering(argument: T) -> R:
        nonlocal last
        known = last  # another thread may replace it
        if known is None or known[0] != argument:
            last = known = argument, function(argument)
        return known[1]

    return remembering


bundle_of = _remembering_the_last(featurize_all)
sketch_of = _remembering_the_last(sketch)


def unpack_features(packed_extracts: list[bytes]) -> Bundle:
    try:
        return bundle_of(list(map(unpack_extract, packed_extracts)))
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise StoreError("a lesson in the ledger is damaged; restore the store from a backup") from None


def features_of(extract: Extract) -> Features:
    return next(iter(bundle_of([extract])))
