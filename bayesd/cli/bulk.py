"""Spreading work on many messages over the cores.

Importing and starting a process pool would take a tenth of the time that scoring 4,000 messages does. Instead,
children are forked for each round of items, which they inherit, and they send their results down a pipe each.
"""

import fcntl
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn, TypeVar

from bayesd.errors import BayesdError, TemporaryError

T = TypeVar("T")
R = TypeVar("R")

_ROUND_ITEMS, _ROUND_BYTES = 4096, 16 << 20
_TURN_ITEMS = 32
_WORTH_FORKING = 200  # items
_MOST_CHILDREN = 4  # more would only wait for the parent
_PIPE_BYTES = 1 << 20


def chunked(items: Iterable[T], size: int, weigh: Callable[[T], int] = lambda _: 0) -> Iterator[list[T]]:
    """Lists of up to `size` items, cut short if they hold many bytes."""
    chunk, weight = [], 0
    for item in items:
        chunk.append(item)
        weight += weigh(item)
        if len(chunk) == size or weight > _ROUND_BYTES:
            yield chunk
            chunk, weight = [], 0
    if chunk:
        yield chunk


def in_parallel(
    function: Callable[[T], R], items: Iterable[T], weigh: Callable[[T], int], *, keep_a_core: bool = False
) -> Iterator[R]:
    """As `map`, but the work begins at once, so the caller can get ready meanwhile. The function must not use LMDB.

    A caller that spends as long on each result as the function does is quicker if it keeps a core for itself.
    """
    cores = len(os.sched_getaffinity(0))
    children = 0 if cores == 1 else min(cores - keep_a_core, _MOST_CHILDREN)
    rounds = (_start_round(function, chunk, children) for chunk in chunked(items, _ROUND_ITEMS, weigh))

    def results(current: Iterable[R]) -> Iterator[R]:
        for following in rounds:  # started before the current round ends, so that no core waits
            yield from current
            current = following
        yield from current

    return results(next(rounds, ()))


def _start_round(function: Callable[[T], R], items: list[T], children: int) -> Iterator[R]:
    if not children or len(items) < _WORTH_FORKING:
        return map(function, items)
    turns = list(chunked(items, _TURN_ITEMS))
    return _collect([_fork(function, turns[index::children]) for index in range(children)], len(turns))


def _fork(function: Callable[[T], R], turns: list[list[T]]) -> tuple[int, BinaryIO]:
    reading, writing = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    if (pid := os.fork()) == 0:
        _work(function, turns, writing)
    os.close(writing)
    return pid, os.fdopen(reading, "rb")


def _work(function: Callable[[T], R], turns: list[list[T]], pipe: int) -> NoReturn:
    """A child holds no other pipe open, so if the parent goes, its next write ends it."""
    try:
        os.dup2(pipe, 1)
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        with os.fdopen(1, "wb") as sink:
            try:
                for turn in turns:
                    sink.write(pickle.dumps([function(item) for item in turn], pickle.HIGHEST_PROTOCOL))
            except BayesdError as error:
                sink.write(pickle.dumps(error))
    except BrokenPipeError:
        pass
    except Exception:
        import traceback

        traceback.print_exc()
    finally:
        os._exit(0)


def _collect(children: list[tuple[int, BinaryIO]], turns: int) -> Iterator[R]:
    with ExitStack() as stack:
        for pid, pipe in children:
            stack.callback(os.waitpid, pid, 0)
            stack.enter_context(pipe)
        for turn in range(turns):
            try:
                results = pickle.load(children[turn % len(children)][1])
            except (EOFError, pickle.UnpicklingError):
                raise TemporaryError("a process that was reading messages died; run the command again") from None
            if isinstance(results, BayesdError):
                raise results
            yield from results
