"""What is measured, and in which order. One filter works at a time, and every scan comes before any further lesson.

A shared machine's speed changes from one minute to the next, so the filters take turns, each with a part of its work.
"""

import itertools
import shutil
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, TypeVar

from bayesd.config import MB
from benchmarks.compare.filters import LABELS, Bayesd, Bogofilter, Rspamd, Running
from benchmarks.support import measure, scripts
from benchmarks.support.load import CONNECTIONS_A_WORKER, Failure, flat_out
from benchmarks.support.mail import Corpus, save, with_attachment
from benchmarks.support.measure import Cost
from benchmarks.support.tables import table

T = TypeVar("T")


class Row(NamedTuple):
    title: str
    peer: str
    target: float | None = None
    """How many times less bayesd should take."""


SCANS = {
    "milter": Row("Milter", "rspamd", 3),
    "spamd": Row("spamd", "rspamd", 3),
    "http": Row("HTTP", "rspamd", 3),
    "smtp": Row("SMTP, with the relay", "rspamd by HTTP", 2),
}
LARGE_SCANS = {
    "milter": Row("Milter, 5 MB attached", "rspamd", 1.5),
    "smtp": Row("SMTP, 5 MB attached", "rspamd by HTTP", 1.5),
}
LESSON = Row("One lesson by HTTP", "rspamd")
BULK_SCORE = Row("`bayesd score`, in bulk", "Bogofilter", 1)
BULK_LEARN = Row("`bayesd learn`, in bulk", "Bogofilter")
FILTER = Row("`bayesd filter`, with the daemon", "Bogofilter")

_TURNS, _BULK_TURNS = 8, 3
_WARM_UP = 50
_LARGE_SIZE = 5 * MB
_ONE_LARGE_IN, _ONE_LESSON_IN, _ONE_FILTER_IN = 25, 10, 100


class Comparison:
    def __init__(self, corpus: Corpus, count: int, folder: Path, rspamd: Rspamd) -> None:
        """The scanned half of the corpus is repeated until there are `count` messages."""
        self._corpus, self._folder, self._rspamd, self._started = corpus, folder, rspamd, perf_counter()
        self._mail = [*itertools.islice(itertools.cycle(message for _, message in corpus.scanned), count)]
        # By row and filter: with one message at a time, and at full load
        self._alone: dict[tuple[Row, str], Cost] = defaultdict(Cost)
        self._loaded: dict[tuple[Row, str], Cost] = defaultdict(Cost)

    async def table(self) -> str:
        bayesd, bogofilter = self._work_in_bulk()
        with self._rspamd.redis():
            async with self._rspamd.serve() as peer:  # it is smaller after a restart
                await flat_out(peer.lessons["spam"], peer.lesson_steps(self._corpus.learned), 1)
            async with self._rspamd.serve() as peer, bayesd.serve() as ours:
                await self._prove_trained(peer)
                daemons = {"bayesd": ours, "peer": peer}
                await self._scan(daemons, SCANS, self._mail)
                memory = [each.processes.memory() / MB for each in daemons.values()]
                large = [with_attachment(each, _LARGE_SIZE) for each in self._mail[::_ONE_LARGE_IN]]
                await self._scan(daemons, LARGE_SCANS, large)
                self._filter(bayesd, ours, bogofilter)
                await self._teach(daemons)
        headings = ["Job", "Peer", "bayesd's CPU, µs", "Peer's CPU, µs", "Ratio", "Target"]
        rows = [*SCANS.values(), *LARGE_SCANS.values(), LESSON, BULK_SCORE, BULK_LEARN, FILTER]
        return table(
            [*headings, "bayesd at full load, a second", "Peer at full load"], map(self._cells, rows)
        ) + "\nMemory after the scans of ordinary mail: bayesd {:.0f} MB, rspamd with Redis {:.0f} MB.\n".format(
            *memory
        )

    def _work_in_bulk(self) -> tuple[Bayesd, Bogofilter]:
        """Learn and score, each turn on new stores."""
        learned, stores = self._corpus.learned, self._folder / "stores"
        folders = {label: save([m for its, m in learned if its == label], self._folder / label) for label in LABELS}
        scanned = save(2 * self._mail, self._folder / "scanned")
        for _ in range(_BULK_TURNS):
            shutil.rmtree(stores, ignore_errors=True)
            stores.mkdir()
            programs = Bayesd(stores / "bayesd"), Bogofilter(stores / "bogofilter")
            for name, program in zip(("bayesd", "peer"), programs, strict=True):
                learning = measure.of_commands([program.learn(*each) for each in folders.items()], len(learned))
                scoring = measure.of_commands([program.score(scanned)], 2 * len(self._mail))
                for row, cost in ((BULK_LEARN, learning), (BULK_SCORE, scoring)):
                    self._note(self._alone, row, name, cost)
                    self._loaded[row, name] += cost
        return programs

    async def _prove_trained(self, rspamd: Running) -> None:
        """If it had learned nothing it would skip its classifier, and look cheap."""
        symbols = scripts.spamd(rspamd.scans["spamd"].address, "SYMBOLS")
        for message in [message for label, message in self._corpus.learned if label == "spam"][:50]:
            [step] = symbols.message(message)
            with suppress(Failure):
                await flat_out(symbols, [[step._replace(proof=b"BAYES_SPAM")]], 1)
                return
        raise Failure("rspamd knows none of the spam that it was taught")

    async def _scan(self, daemons: dict[str, Running], rows: dict[str, Row], mail: list[bytes]) -> None:
        """Half of the mail comes one message at a time, and half at full load."""
        ways = [
            (row, name, each.processes, each.scans[way]) for way, row in rows.items() for name, each in daemons.items()
        ]
        for _, _, processes, script in ways:
            await flat_out(script, [script.message(message) for _, message in self._corpus.learned[:_WARM_UP]], 1)
            await processes.come_to_rest()
        half = len(mail) // 2 + len(mail) % 2
        for costs, connections, share in (
            (self._alone, 1, mail[:half]),
            (self._loaded, CONNECTIONS_A_WORKER, mail[-half:]),
        ):
            for part, (row, name, processes, script) in itertools.product(_in_turns(share), ways):
                steps = [script.message(message) for message in part]
                self._note(costs, row, name, await measure.of_daemon(processes, script, steps, connections))

    def _filter(self, bayesd: Bayesd, daemon: Running, bogofilter: Bogofilter) -> None:
        for message in self._mail[::_ONE_FILTER_IN]:
            before = daemon.processes.cpu_seconds()
            cost = measure.of_commands([bayesd.filter(message)], 1)
            cost.cpu_seconds += daemon.processes.cpu_seconds() - before
            self._alone[FILTER, "bayesd"] += cost
            self._alone[FILTER, "peer"] += measure.of_commands([bogofilter.filter(message)], 1)

    async def _teach(self, daemons: dict[str, Running]) -> None:
        for each in daemons.values():
            await each.processes.come_to_rest()
        for part in _in_turns(self._corpus.scanned[: 1 + len(self._mail) // _ONE_LESSON_IN]):
            for name, each in daemons.items():
                cost = await measure.of_daemon(each.processes, each.lessons["spam"], each.lesson_steps(part), 1)
                self._note(self._alone, LESSON, name, cost)

    def _note(self, costs: dict[tuple[Row, str], Cost], row: Row, name: str, cost: Cost) -> None:
        costs[row, name] += cost
        print(
            f"{perf_counter() - self._started:4.0f} s  {row.title}, {name}: {cost.cpu * 1e6:,.0f} µs", file=sys.stderr
        )

    def _cells(self, row: Row) -> list[str]:
        ours, theirs = (self._alone[row, name].cpu * 1e6 for name in ("bayesd", "peer"))
        ratio = f"**{theirs / ours:.2f}**" if theirs / ours < (row.target or 0) else f"{theirs / ours:.2f}"
        rates = [f"{cost.rate:,.0f}" if (cost := self._loaded.get((row, name))) else "" for name in ("bayesd", "peer")]
        return [row.title, row.peer, f"{ours:,.0f}", f"{theirs:,.0f}", ratio, str(row.target or ""), *rates]


def _in_turns(mail: list[T]) -> list[list[T]]:
    turns = max(min(len(mail) // 10, _TURNS), 1)
    return [mail[turn * len(mail) // turns : (turn + 1) * len(mail) // turns] for turn in range(turns)]
