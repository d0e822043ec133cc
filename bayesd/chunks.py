"""Cutting a stream of work into lists."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

BUNDLE_SIZE = 16
"""Messages that the daemon tokenizes together."""
BULK_SIZE = 64
"""Messages that a command takes through each step together. No sender waits for those."""
_MOST_BYTES = 16 << 20


def chunked(items: Iterable[T], size: int, weigh: Callable[[T], int] = lambda _: 0) -> Iterator[list[T]]:
    """Lists of up to `size` items, cut short if they hold many bytes."""
    chunk, weight = [], 0
    for item in items:
        chunk.append(item)
        weight += weigh(item)
        if len(chunk) == size or weight > _MOST_BYTES:
            yield chunk
            chunk, weight = [], 0
    if chunk:
        yield chunk
