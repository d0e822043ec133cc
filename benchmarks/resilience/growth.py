"""What a long ledger costs. Each step runs in a process of its own, so that its CPU time and memory are its own."""

import hashlib
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import msgspec

from bayesd.config import MB, load_config
from bayesd.engine.engine import Engine
from bayesd.engine.history import Selection
from bayesd.engine.samples import read_sample
from bayesd.engine.sync.upkeep import LONG_TAIL
from bayesd.store.environment import LEDGER_FILE
from bayesd.store.records import unpack_extract
from benchmarks.resilience.site import Figures, own_memory, require
from benchmarks.support.mail import Labelled
from tests.support.client import api
from tests.support.daemon import Daemon, wait_for

_USERS = 1000
_A_COMMIT = 500
_CORRECTIONS = 100
_LATECOMER = "latecomer@example.com"


class Ledgers:
    """Lessons are the given mail over and over, each time under a new identity, from 1,000 users in turn."""

    def __init__(self, folder: Path, mail: Labelled, size: int, correcting_seconds: float = 60) -> None:
        self._config = load_config(None, {"data": str(folder / "data"), "store.max_lessons": 2 * size})
        self._samples = [(read_sample(message), label) for label, message in mail]
        self._folder, self._size, self._correcting_seconds = folder, size, correcting_seconds
        self._corrected = mail[:_CORRECTIONS]

    def measure(self) -> Figures:
        self._apart(self._fill)
        yield "Ledger on disk", f"{(self._config.data_dir / LEDGER_FILE).stat().st_size / MB:,.0f} MB"
        yield "Replay of the whole ledger", self._apart(lambda engine: engine._upkeep.replay())
        yield "Start-up: loading the model", self._apart(lambda engine: engine.current_model() and None)
        yield "Scoring an extract for a user", self._apart(self._score)
        yield "One lesson, synced", self._apart(self._teach_singly)
        yield f"The checkpoint after {LONG_TAIL} lessons", self._apart(lambda engine: engine._upkeep._save(None, 0))
        yield f"Undo of those {LONG_TAIL} lessons", self._apart(self._undo)
        yield "`check`, without its replay", self._apart(self._check)
        yield f"{_CORRECTIONS} corrections of old lessons in a minute, through the daemon", self._correct()
        yield "An expiry, without its replay", self._apart(self._expire)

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
        """The first keep their messages' own identities, so that they can be corrected."""
        for number in range(start, start + count):
            sample, label = self._samples[number % len(self._samples)]
            identity = hashlib.shake_128(b"%d" % number).digest(len(sample.identity))
            yield sample if number < len(self._corrected) else msgspec.structs.replace(sample, identity=identity), label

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
        engine.undo([lesson.stamp for lesson in engine.history(Selection(_LATECOMER))])
        engine.settle()
        require(engine._replayer.checkpoint.header().lessons == self._size, "the undo left lessons behind")

    def _check(self, engine: Engine) -> None:
        faults = engine.ledger_faults()
        require(not faults, f"the ledger is not sound: {faults}")

    def _correct(self) -> str:
        """They come at random moments."""
        chance, other = random.Random(0), {"spam": "ham", "ham": "spam"}
        with Daemon(self._folder, settings=f"[store]\nmax_lessons = {2 * self._size}") as daemon:
            for label, message in self._corrected:
                answer = api(daemon, "learn", message, label=other[label], user="user0@example.com")
                verdict = api(daemon, "score", message, user="user0@example.com")["verdict"]
                require((answer["outcome"], verdict) == ("moved", other[label]), "a correction did not act at once")
                time.sleep(chance.expovariate(_CORRECTIONS / self._correcting_seconds))
            wait_for(lambda: api(daemon, "status")["settled"], 3600)
        return f"{daemon.log.count('replayed')} replays"

    def _expire(self, engine: Engine) -> None:
        keep = self._size * 9 // 10
        engine._ledger.expire(keep)
        require(engine.lesson_count() == keep, "the wrong number of lessons expired")


def _median_cpu(action: Callable, inputs: list) -> str:
    times = []
    for each in inputs:
        started = time.process_time()
        action(each)
        times.append(time.process_time() - started)
    return f"{median(times) * 1000:.2f} ms"
