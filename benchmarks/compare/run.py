"""The order of a run. One filter works at a time, and every scan comes before any further lesson.

A shared machine's speed changes from one minute to the next, so the filters take turns, each with a part of its work.
"""

import shutil
import sys
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TypeVar

from benchmarks.compare.filters import LABELS, Bayesd, Bogofilter, Rspamd, Running, SpamAssassin
from benchmarks.compare.half_load import half_load
from benchmarks.compare.results import JOBS, SCANS, Case, Results
from benchmarks.support import measure, scripts
from benchmarks.support.load import CONNECTIONS_A_WORKER, Failure, flat_out
from benchmarks.support.mail import CORPUS, Corpus, Labelled, save
from benchmarks.support.measure import Cost, Processes

T = TypeVar("T")

ROWS = (*SCANS, *JOBS, "half-load")
PEERS = ("rspamd", "bogofilter", "spamassassin")

_MOST_TURNS, _LEAST_A_TURN = 8, 100
_WARM_UP = 50
_STRIDES = {"spamassassin": 16}  # it would take minutes over every message
_LESSON_STRIDE = 8
_FILTER_STRIDE = 200


@dataclass
class Plan:
    rows: list[str]
    peers: list[str]
    mail: list[str]
    workers: list[int]


class Run:
    def __init__(self, plan: Plan, corpus: Corpus, folder: Path) -> None:
        self._plan, self._corpus, self._folder = plan, corpus, folder
        self._results = Results(defaultdict(dict), {}, {})
        self._started = perf_counter()
        self._mail = {kind: corpus.messages(kind) for kind in plan.mail}
        self._lessons = corpus.scanned[::_LESSON_STRIDE]
        self._scanned_files = save(corpus.messages(CORPUS), folder / "scanned")
        self._learned_files = {label: save(_having(label, corpus.learned), folder / label) for label in LABELS}
        self._servers: dict[str, Rspamd | SpamAssassin] = {}

    async def all(self) -> Results:
        for _ in range(_turns(self._corpus.learned) if self._wants("bulk-learn", "bulk-score") else 1):
            programs = self._work_in_bulk()
        with ExitStack() as stack:
            await self._train_servers(stack)
            for workers in self._plan.workers if self._wants(*SCANS) else ():
                await self._scan_all(programs["bayesd"], workers)
            if self._wants("filter", "lesson", "half-load"):
                await self._one_at_a_time(programs)
        return self._results

    def _work_in_bulk(self) -> dict[str, Bayesd | Bogofilter]:
        """Learn and score, on new stores."""
        folder = self._folder / "stores"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        programs: dict[str, Bayesd | Bogofilter] = {"bayesd": Bayesd(folder / "bayesd")}
        if "bogofilter" in self._plan.peers:
            programs["bogofilter"] = Bogofilter(folder / "bogofilter")
        for name, program in programs.items():
            self._learn_in_bulk(name, program)
        for name, program in programs.items() if self._wants("bulk-score") else ():
            command = program.score(self._scanned_files)
            self._note(name, Case("bulk-score"), measure.of_commands([command], len(self._corpus.scanned)))
        return programs

    def _learn_in_bulk(self, name: str, program: Bayesd | Bogofilter | SpamAssassin) -> None:
        commands = [program.learn(label, folder) for label, folder in self._learned_files.items()]
        self._note(name, Case("bulk-learn"), measure.of_commands(commands, len(self._corpus.learned)))

    async def _train_servers(self, stack: ExitStack) -> None:
        if "rspamd" in self._plan.peers and self._wants(*SCANS, "lesson"):
            rspamd = self._servers["rspamd"] = Rspamd(self._folder / "rspamd")
            stack.enter_context(rspamd.redis())
            async with rspamd.serve(1) as running:
                await flat_out(running.lessons["spam"], running.lesson_steps(self._corpus.learned), 1)
        if "spamassassin" in self._plan.peers and self._wants("spamd", "lesson", "bulk-learn"):
            spamassassin = self._servers["spamassassin"] = SpamAssassin(self._folder / "spamassassin")
            self._learn_in_bulk("spamassassin", spamassassin)

    @asynccontextmanager
    async def _peers(self, workers: int) -> AsyncIterator[dict[str, Running]]:
        async with AsyncExitStack() as stack:
            peers = {name: await stack.enter_async_context(each.serve(workers)) for name, each in self._servers.items()}
            for running in peers.values():
                await self._prove_trained(running)
            yield peers

    async def _prove_trained(self, running: Running) -> None:
        """A peer that has learned nothing skips its classifier, and would look cheap."""
        symbols = scripts.spamd(running.scans["spamd"].address, "SYMBOLS")
        for message in _having("spam", self._corpus.learned)[:50]:
            [step] = symbols.message(message)
            with suppress(Failure):
                await flat_out(symbols, [[step._replace(proof=b"BAYES_SPAM")]], 1)
                return
        raise Failure("a peer knows none of the spam that it was taught")

    async def _scan_all(self, bayesd: Bayesd, workers: int) -> None:
        """rspamd's HTTP stands in for the protocols that it lacks. LMTP needs a start of its own."""
        async with self._peers(workers) as peers:
            if self._wants(*set(SCANS) - {"lmtp"}):
                async with bayesd.serve(workers) as running:
                    await self._scan({"bayesd": running, **peers}, workers)
            if self._wants("lmtp"):
                async with bayesd.serve(workers, "lmtp") as running:
                    daemons = {"bayesd": running}
                    if rspamd := peers.get("rspamd"):
                        daemons["rspamd-http"] = Running(rspamd.processes, {"lmtp": rspamd.scans["http"]}, {})
                    await self._scan(daemons, workers)

    async def _scan(self, daemons: dict[str, Running], workers: int) -> None:
        """Generated mail goes to the first number of workers only. It comes last: large mail leaves memory behind."""
        connections = CONNECTIONS_A_WORKER * workers
        doors = [
            (name, row, running.processes, running.scans[row])
            for row in SCANS
            for name, running in daemons.items()
            if row in running.scans and (self._wants(row) or (name, row) == ("rspamd", "http"))
        ]
        for name, _, processes, script in doors:
            warm_up = self._corpus.learned[: _WARM_UP : _STRIDES.get(name, 1)]
            await flat_out(script, [script.message(message) for _, message in warm_up], connections)
            await processes.come_to_rest()
        for kind, messages in self._mail.items():
            for part in _in_parts(messages) if kind == CORPUS or workers == self._plan.workers[0] else ():
                for name, row, processes, script in doors:
                    steps = [script.message(message) for message in part[:: _STRIDES.get(name, 1)]]
                    cost = await measure.of_daemon(processes, script, steps, min(connections, len(steps)))
                    self._note(name, Case(row, kind, workers), cost)
                    if (kind, workers) == (CORPUS, 1):
                        self._results.memory[name] = max(self._results.memory.get(name, 0), cost.memory or 0)

    async def _one_at_a_time(self, programs: dict[str, Bayesd | Bogofilter]) -> None:
        bayesd = programs["bayesd"]
        for name, program in programs.items():
            self._filter(name, program, Processes())
        async with bayesd.serve(1) as running:
            self._filter("bayesd-daemon", bayesd, running.processes)
            if self._wants("lesson"):
                async with self._peers(1) as peers:
                    await self._teach({"bayesd": running, **peers}, programs.get("bogofilter"))
            if self._wants("half-load"):
                unlearned = [each for index, each in enumerate(self._corpus.scanned) if index % _LESSON_STRIDE]
                new_spam = save(_having("spam", unlearned), self._folder / "new-spam")
                async for during, rate, latencies in half_load(bayesd, running, self._corpus, new_spam):
                    self._results.half_load[during] = rate, latencies
                    self._say(f"bayesd half-load {during}")

    def _filter(self, name: str, program: Bayesd | Bogofilter, daemon: Processes) -> None:
        if self._wants("filter"):
            commands = [program.filter(message) for _, message in self._corpus.scanned[::_FILTER_STRIDE]]
            before = daemon.cpu_seconds()
            cost = measure.of_commands(commands, len(commands))
            cost.cpu_seconds += daemon.cpu_seconds() - before
            self._note(name, Case("filter"), cost)

    async def _teach(self, daemons: dict[str, Running], bogofilter: Bogofilter | None) -> None:
        for running in daemons.values():
            await running.processes.come_to_rest()
        for part in _in_parts(self._lessons):
            for name, running in daemons.items():
                steps = running.lesson_steps(part[:: 4 if name in _STRIDES else 1])
                cost = await measure.of_daemon(running.processes, running.lessons["spam"], steps, 1)
                self._note(name, Case("lesson"), cost)
            if bogofilter:
                commands = [bogofilter.lesson(*each) for each in part]
                self._note("bogofilter", Case("lesson"), measure.of_commands(commands, len(part)))

    def _wants(self, *rows: str) -> bool:
        return any(row in self._plan.rows for row in rows)

    def _note(self, name: str, case: Case, cost: Cost) -> None:
        if self._wants(case.row) or case.row in SCANS:
            costs = self._results.costs[case]
            costs[name] = costs[name] + cost if name in costs else cost
        self._say(f"{name} {case.row} {case.mail} x{case.workers}: {cost.cpu * 1e6:,.0f} us of CPU a message")

    def _say(self, text: str) -> None:
        print(f"{perf_counter() - self._started:4.0f} s  {text}", file=sys.stderr)


def _having(label: str, mail: Labelled) -> list[bytes]:
    return [message for its_label, message in mail if its_label == label]


def _turns(mail: list[T]) -> int:
    return max(min(len(mail) // _LEAST_A_TURN, _MOST_TURNS), 1)


def _in_parts(mail: list[T]) -> list[list[T]]:
    turns = _turns(mail)
    return [mail[turn * len(mail) // turns : (turn + 1) * len(mail) // turns] for turn in range(turns)]
