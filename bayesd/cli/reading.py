"""Reading many messages on all cores. It needs no numpy, so it can begin while the engine is still being imported."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from bayesd.chunks import chunked
from bayesd.cli.bulk import in_parallel
from bayesd.cli.output import warn
from bayesd.errors import InputError
from bayesd.mail.mailboxes import Item

T = TypeVar("T")
R = TypeVar("R")


class Readings(Generic[R, T]):
    """What a reader makes of each message, with the tag that came with it. An unreadable one is named and skipped.

    The reader is given a bundle of messages at a time.
    """

    def __init__(self, reader: Callable[[list[bytes]], Iterable[R]], tagged: Iterable[tuple[Item, T]]) -> None:
        def read(pairs: list[tuple[Item, T]]) -> Iterator[tuple[R, T] | str]:
            for loaded in chunked(map(_load, pairs), len(pairs), weigh=lambda each: len(each[0])):
                readings = iter(reader([message for message, _ in loaded if isinstance(message, bytes)]))
                for message, tag in loaded:
                    yield message if isinstance(message, str) else (next(readings), tag)

        self._results = in_parallel(read, tagged, weigh=lambda pair: len(pair[0].data))
        self.skipped = 0

    def __iter__(self) -> Iterator[tuple[R, T]]:
        for result in self._results:
            if isinstance(result, str):
                warn(f"skipped {result}")
                self.skipped += 1
            else:
                yield result

    @property
    def exit_code(self) -> int:
        return os.EX_DATAERR if self.skipped else os.EX_OK


def _load(pair: tuple[Item, T]) -> tuple[bytes | str, T]:
    """The message, or a text that says why it cannot be read."""
    item, tag = pair
    try:
        return item.read(), tag
    except InputError as error:
        return f"{item.source}: {error}", tag
