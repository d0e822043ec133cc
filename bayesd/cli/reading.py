"""Reading many messages on all cores. It needs no numpy, so it can begin while the engine is still being imported."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from bayesd.cli.bulk import in_parallel
from bayesd.cli.output import warn
from bayesd.errors import InputError
from bayesd.mail.mailboxes import Item

T = TypeVar("T")
R = TypeVar("R")


class Readings(Generic[R, T]):
    """What a reader makes of each message, with the tag that came with it. An unreadable one is named and skipped."""

    def __init__(self, reader: Callable[[bytes], R], tagged: Iterable[tuple[Item, T]]) -> None:
        def read(pair: tuple[Item, T]) -> tuple[R, T] | str:
            item, tag = pair
            try:
                return reader(item.read()), tag
            except InputError as error:
                return f"{item.source}: {error}"

        self._results = in_parallel(lambda pairs: list(map(read, pairs)), tagged, weigh=lambda pair: len(pair[0].data))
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
