"""What is worked out from extracts. A message that is scored, learned and scored again pays for each once."""

from collections import deque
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


def _remembering_the_last(count: int, function: Callable[[T], R]) -> Callable[[T], R]:
    """As `lru_cache`, but it compares extracts, which ends at their first difference, instead of hashing them."""
    recent: deque[tuple[T, R]] = deque(maxlen=count)

    def remembering(argument: T) -> R:
        for known, result in tuple(recent):  # a copy, since another thread may add to it
            if known == argument:
                return result
        recent.appendleft((argument, result := function(argument)))
        return result

    return remembering


bundle_of = _remembering_the_last(1, featurize_all)
sketch_of = _remembering_the_last(32, sketch)  # for a verdict, and some messages later for its receipt


def unpack_features(packed_extracts: list[bytes]) -> Bundle:
    try:
        return bundle_of(list(map(unpack_extract, packed_extracts)))
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise StoreError("a lesson in the ledger is damaged; restore the store from a backup") from None


def features_of(extract: Extract) -> Features:
    return next(iter(bundle_of([extract])))
