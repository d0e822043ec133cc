"""What is worked out from an extract. A message that is scored, learned and scored again pays for each once."""

from collections.abc import Callable
from typing import TypeVar

from bayesd.mail.extract import Extract
from bayesd.model.features import featurize
from bayesd.model.personal import sketch

T = TypeVar("T")


def _remembering_the_last(function: Callable[[Extract], T]) -> Callable[[Extract], T]:
    """As `lru_cache(1)`, but it compares extracts, which ends at their first difference, instead of hashing them."""
    last: tuple[Extract, T] | None = None

    def remembering(extract: Extract) -> T:
        nonlocal last
        known = last  # another thread may replace it
        if known is None or known[0] != extract:
            last = known = extract, function(extract)
        return known[1]

    return remembering


features_of = _remembering_the_last(featurize)
sketch_of = _remembering_the_last(sketch)
