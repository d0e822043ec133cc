"""A cache for what is worked out from a sender's text, bounded by the length of that text."""

from collections.abc import Callable
from typing import TypeVar

_Value = TypeVar("_Value")
_ENTRY_SIZE = 200


class Memo(dict[str, _Value]):
    """`memo[text]` is `compute(text)`. Mail is made from templates, so the same styles come again and again."""

    def __init__(self, compute: Callable[[str], _Value], capacity: int) -> None:
        self._compute, self._capacity, self._used = compute, capacity, 0

    def __missing__(self, text: str) -> _Value:
        value, size = self._compute(text), len(text) + _ENTRY_SIZE
        if size <= self._capacity:
            if self._used + size > self._capacity:
                self.clear()
                self._used = 0
            self[text] = value
            self._used += size
        return value
