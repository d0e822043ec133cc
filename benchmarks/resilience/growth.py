"""What a long ledger costs. Each step runs in a process of its own, so that its CPU time and memory are its own."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import msgspec

from bayesd.config import MB, load_config
from bayesd.engine.check import ledger_faults
from bayesd.engine.engine import Engine
from bayesd.engine.fold import fold_oldest
from bayesd.engine.history import Selection, history
from bayesd.engine.replay import LONG_TAIL
from bayesd.engine.samples import read_sample
from bayesd.store.environment import LEDGER_FILE
from bayesd.store.records import unpack_extract
from benchmarks.resilience.site import Figures, own_memory, require
from benchmarks.support.mail import Labelled

_USERS = 1000
_A_COMMIT = 500
_LATECOMER = "latecomer@example.com"


class Ledgers:
    """Lessons are the given mail over and over, each time under a new identity, from 1,000 users in turn."""

    def __init__(self, folder: Path, mail: Labelled, size: int) -> None:
        self._config = load_config(None, {"data": str(folder), "store.max_lessons": size})
        self._samples = [(read_sample(message), label) for label, message in mail]
        self._size = size

    def measure(self) -> Figures:
        self._apart(self._fill)
        yield "Ledger on disk", f"{(self._config.data_dir / LEDGER_FILE).stat().st_size / MB:,.0f} MB"
        yield "Replay of the whole ledger", self._apart(lambda engine: engine.replayer.settle())
        yield "Start-up: loading the model", self._apart(lambda engine: engine.model and None)
        yield "Scoring an extract for a user", self._apart(self._score)
        yield "One lesson, synced", self._apart(self._teach_singly)
        yield f"The checkpoint after {LONG_TAIL} lessons", self._apart(lambda engine: engine.replayer.settle())
        yield f"Undo of those {LONG_TAIL} lessons", self._apart(self._undo)
        yield "`check`, without its replay", self._apart(self._check)
        yield "A fold, without its replay", self._apart(self._fold)

    def _apart(self, step: Callable[[Engine], str | None]) -> str:
        """The step's own figure, or else its CPU time and the most memory that it added, mapped files left out."""
        context = get_context("fork")
        results = context.SimpleQueue()

        def run() -> None:
            with closing(Engine(self._config, create=True, durable=step != self._fill)) as engine:
                results.put(step(engine) or time.process_time())

        process, before, most = context.Process(target=run), own_memory(os.getpid()), 0
        process.start()
        while process.is_alive():
            most = max(most, own_memory(process.pid) - before)
            process.join(0.01)
        require(process.exitcode == 0, "a step failed")
        result = results.get()
        return result if isinstance(result, str) else f"{result:,.2f} s, {most / MB:,.0f} MB"

    def _lessons(self, start: int, count: int) -> Iterator[tuple]:
        for number in range(start, start + count):
            sample, label = self._samples[number % len(self._samples)]
            identity = hashlib.shake_128(b"%d" % number).digest(len(sample.identity))
            yield msgspec.structs.replace(sample, identity=identity), label

    def _fill(self, engine: Engine) -> None:
        for start in range(0, self._size, _A_COMMIT):
            user = f"user{start // _A_COMMIT % _USERS}@example.com"
            engine.learn([*self._lessons(start, min(_A_COMMIT, self._size - start))], user, "api")

    def _score(self, engine: Engine) -> str:
        extracts = [unpack_extract(sample.packed_extract) for sample, _ in self._samples[:500]]
        return _median_cpu(lambda extract: engine.score(extract, "user0@example.com"), extracts)

    def _teach_singly(self, engine: Engine) -> str:
        lessons = [*self._lessons(self._size, LONG_TAIL)]
        return _median_cpu(lambda lesson: engine.learn([lesson], _LATECOMER, "api"), lessons)

    def _undo(self, engine: Engine) -> None:
        engine.ledger.undo([lesson.stamp for lesson in history(engine, Selection(_LATECOMER))])
        engine.replayer.settle()
        require(engine.replayer.checkpoint.header().lessons == self._size, "the undo left lessons behind")

    def _check(self, engine: Engine) -> None:
        with engine.ledger.read() as snapshot:
            faults = [*ledger_faults(snapshot)]
        require(not faults, f"the ledger is not sound: {faults}")

    def _fold(self, engine: Engine) -> None:
        folded, head = fold_oldest(engine), engine.ledger.head()
        require((folded, head.spam + head.ham) == (self._size // 10, self._size), "the fold did not keep every label")


def _median_cpu(action: Callable, inputs: list) -> str:
    times = []
    for each in inputs:
        started = time.process_time()
        action(each)
        times.append(time.process_time() - started)
    return f"{median(times) * 1000:.2f} ms"
