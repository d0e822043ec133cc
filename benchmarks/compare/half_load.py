"""Latency at half of one worker's full rate, while the store is busy with other work."""

import asyncio
import gc
import itertools
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from benchmarks.compare.filters import REPORTER, Bayesd, Running
from benchmarks.support import measure
from benchmarks.support.load import CONNECTIONS_A_WORKER, Failure, flat_out, paced
from benchmarks.support.mail import CORPUS, Corpus, Labelled
from benchmarks.support.measure import Command

_PASSES = 4  # a short sample of the full rate may fall in a fast moment of a shared machine
_MOST_TICKS = 3000


async def half_load(
    bayesd: Bayesd, running: Running, corpus: Corpus, new_spam: Path
) -> AsyncIterator[tuple[str, float, list[float]]]:
    """What else was going on, the messages a second, and their latencies."""
    script = running.scans["smtp"]
    steps = [script.message(message) for message in corpus.messages(CORPUS)]
    os.sync()  # or the kernel would write out the benchmark's own files meanwhile, on the same cores
    gc.freeze()  # a pause of the load generator would count as latency
    full = await measure.of_daemon(running.processes, script, steps * _PASSES, CONNECTIONS_A_WORKER)
    other_work: dict[str, Callable[[], Awaitable[object]]] = {
        "nothing else": lambda: asyncio.sleep(full.seconds),
        "a bulk learn": lambda: _settled(bayesd, bayesd.learn("spam", new_spam)),
        "a correction and its checkpoint": lambda: _until_checkpoint(bayesd, running, _correction(corpus.learned)),
        "50 lessons a second": lambda: _until_checkpoint(bayesd, running, _new_lessons(corpus.learned)),
        "an undo": lambda: _settled(bayesd, bayesd.command("undo", "--user", REPORTER, "--yes")),
    }
    for name, work in other_work.items():
        yield name, full.rate / 2, await paced(script, steps, full.rate / 2, work())
        await running.processes.come_to_rest()


async def _settled(bayesd: Bayesd, command: Command) -> None:
    """Run a command, and wait until the model is exact again."""
    await asyncio.to_thread(measure.run, command)
    status, _ = bayesd.command("status", "--json")
    while not json.loads(await asyncio.to_thread(measure.run, (["nice", "-19", *status], b"")))["settled"]:
        await asyncio.sleep(0.5)
    await asyncio.sleep(0.5)  # for the worker to take up the checkpoint


def _correction(mail: Labelled) -> Labelled:
    _, message = mail[0]
    return [("spam", message), ("ham", message)]


def _new_lessons(mail: Labelled) -> Labelled:
    numbered = zip(range(_MOST_TICKS), itertools.cycle(mail))
    return [(label, b"%bCopy %d\r\n" % (message, number)) for number, (label, message) in numbered]


async def _until_checkpoint(bayesd: Bayesd, running: Running, lessons: Labelled) -> None:
    """Give the lessons, 50 a second, until the daemon has written a checkpoint."""
    file = bayesd.data / "checkpoint.mdb"
    before = file.stat().st_mtime_ns
    for tick in range(_MOST_TICKS):
        steps = running.lesson_steps(lessons[tick : tick + 1])
        await asyncio.gather(flat_out(running.lessons["spam"], steps, 1), asyncio.sleep(0.02))
        if file.stat().st_mtime_ns != before:
            await asyncio.sleep(0.5)
            return
    raise Failure("bayesd wrote no checkpoint")
