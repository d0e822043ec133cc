"""Spreading work on many messages over the cores.

Importing and starting a process pool would take a tenth of the time that scoring 4,000 messages does. Instead,
children are forked for each round of items, which they inherit, and they send their results down a pipe each. A round
is cut into turns. Whoever is free draws the next one's ticket from a shared pipe, and so does the parent when it would
otherwise wait.
"""

import fcntl
import os
import pickle
import select
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from typing import BinaryIO, NoReturn, TypeVar

from bayesd.chunks import BUNDLE_SIZE, chunked
from bayesd.errors import BayesdError, TemporaryError

T = TypeVar("T")
R = TypeVar("R")

_ROUND_ITEMS = 256 * BUNDLE_SIZE  # a turn is a bundle, and a byte numbers the turns of a round
_WORTH_FORKING = 200  # items
_MOST_CHILDREN = 4  # more would only wait for the parent
_PIPE_BYTES = 1 << 20

_Work = Callable[[list[T]], Iterable[R]]
_Done = tuple[int, Iterable[R] | BayesdError]
"""The number of a turn, and what came of it."""


def in_parallel(function: _Work[T, R], items: Iterable[T], weigh: Callable[[T], int]) -> Iterator[R]:
    """What the function gives for each bundle of the items, in order. It must not use LMDB.

    The work begins at once, so the caller can get ready meanwhile.
    """
    children = min(len(os.sched_getaffinity(0)) - 1, _MOST_CHILDREN)
    rounds = (_start_round(function, chunk, children) for chunk in chunked(items, _ROUND_ITEMS, weigh))

    def results(current: Iterable[R]) -> Iterator[R]:
        for following in rounds:  # started before the current round ends, so that no core waits
            yield from current
            current = following
        yield from current

    return results(next(rounds, ()))


def _start_round(function: _Work[T, R], items: list[T], children: int) -> Iterator[R]:
    turns = list(chunked(items, BUNDLE_SIZE))
    if not children or len(items) < _WORTH_FORKING:
        return chain.from_iterable(map(function, turns))
    tickets, issuer = os.pipe()
    os.write(issuer, bytes(range(len(turns))))
    os.close(issuer)

    def take_turns() -> Iterator[_Done[R]]:
        while ticket := os.read(tickets, 1):
            try:
                yield ticket[0], function(turns[ticket[0]])
            except BayesdError as error:
                yield ticket[0], error

    return _collect(take_turns(), dict(_fork(take_turns(), tickets) for _ in range(children)), len(turns), tickets)


def _fork(work: Iterator[_Done[R]], tickets: int) -> tuple[BinaryIO, int]:
    reading, writing = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    if (pid := os.fork()) == 0:
        _work(work, tickets, writing)
    os.close(writing)
    return os.fdopen(reading, "rb", buffering=2), pid  # a buffer would hide a whole result from `poll`


def _work(work: Iterator[_Done[R]], tickets: int, pipe: int) -> NoReturn:
    """A child holds no other pipe open, so if the parent goes, its next write ends it."""
    try:
        os.dup2(pipe, 1)
        os.closerange(3, tickets)
        os.closerange(max(tickets + 1, 3), os.sysconf("SC_OPEN_MAX"))
        _send((pickle.dumps(done, pickle.HIGHEST_PROTOCOL) for done in work), 1)
    except BrokenPipeError:
        pass
    except Exception:
        import traceback

        traceback.print_exc()
    finally:
        os._exit(0)


def _send(pieces: Iterable[bytes], pipe: int) -> None:
    """A full pipe does not stop the work: the parent reads nothing until it has loaded numpy and the model."""
    backlog = bytearray()
    os.set_blocking(pipe, False)
    for piece in pieces:
        backlog += piece
        with suppress(BlockingIOError):
            del backlog[: os.write(pipe, backlog)]
    os.set_blocking(pipe, True)
    with os.fdopen(pipe, "wb") as sink:
        sink.write(backlog)


def _collect(own_work: Iterator[_Done[R]], children: dict[BinaryIO, int], turns: int, tickets: int) -> Iterator[R]:
    with ExitStack() as stack:
        stack.callback(os.close, tickets)
        for pipe, pid in children.items():
            stack.callback(os.waitpid, pid, 0)
            stack.enter_context(pipe)
        arrivals, early = _arrivals(own_work, list(children)), dict[int, Iterable[R] | BayesdError]()
        for turn in range(turns):
            while turn not in early:
                early.update([next(arrivals)])
            if isinstance(results := early.pop(turn), BayesdError):
                raise results
            yield from results


def _arrivals(own_work: Iterator[_Done[R]], pipes: list[BinaryIO]) -> Iterator[_Done[R]]:
    """Turns as they are done. To ask for more than there are means that one was lost."""
    while pipes:
        ready = _readable(pipes, wait=False)
        if not ready and (done := next(own_work, None)):
            yield done
            continue
        for pipe in ready or _readable(pipes, wait=True):
            try:
                yield pickle.load(pipe)
            except (EOFError, pickle.UnpicklingError):
                pipes.remove(pipe)
    yield from own_work
    raise TemporaryError("a process that was reading messages died; run the command again")


def _readable(pipes: list[BinaryIO], *, wait: bool) -> list[BinaryIO]:
    poll = select.poll()  # select(2) takes no descriptor from 1,024 on
    for pipe in pipes:
        poll.register(pipe, select.POLLIN)
    ready = dict(poll.poll(None if wait else 0))
    return [pipe for pipe in pipes if pipe.fileno() in ready]
