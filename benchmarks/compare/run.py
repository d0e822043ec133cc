"""The order of a run. One filter works at a time, and every scan comes before any further lesson."""

import asyncio
import json
import sys
from collections import defaultdict
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from benchmarks.compare import measure, scripts
from benchmarks.compare.filters import LABELS, REPORTER, Bayesd, Bogofilter, Rspamd, Running, SpamAssassin
from benchmarks.compare.load import Failure, flat_out, paced
from benchmarks.compare.mail import CORPUS, Corpus, Labelled, save
from benchmarks.compare.measure import Command, Cost, Processes
from benchmarks.compare.results import JOBS, SCANS, Case, Results

ROWS = (*SCANS, *JOBS, "half-load")
PEERS = ("rspamd", "bogofilter", "spamassassin")

_CONNECTIONS_A_WORKER = 4
_WARM_UP = 50
_SLOW_PEER_STRIDE = 16  # SpamAssassin would take minutes over every message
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

    async def all(self) -> Results:
        await self._bayesd()
        if "bogofilter" in self._plan.peers:
            self._bogofilter()
        if "rspamd" in self._plan.peers and self._wants(*SCANS, "lesson"):
            await self._rspamd()
        if "spamassassin" in self._plan.peers and self._wants("spamd", "lesson", "bulk-learn"):
            await self._spamassassin()
        return self._results

    async def _bayesd(self) -> None:
        bayesd = Bayesd(self._folder / "bayesd")
        self._learn_in_bulk("bayesd", bayesd)
        self._score_by_command("bayesd", bayesd)
        for workers in self._plan.workers:
            for protocol, rows in (("smtp", set(SCANS) - {"lmtp"}), ("lmtp", {"lmtp"})):
                if self._wants(*rows):
                    async with bayesd.serve(workers, protocol) as running:
                        await self._scan("bayesd", running, workers)
        if self._wants("filter", "lesson", "half-load"):
            async with bayesd.serve(1) as running:
                self._filter("bayesd-daemon", bayesd, running.processes)
                await self._teach("bayesd", running)
                if self._wants("half-load"):
                    await self._half_load(bayesd, running)

    def _bogofilter(self) -> None:
        bogofilter = Bogofilter(self._folder / "bogofilter")
        self._learn_in_bulk("bogofilter", bogofilter)
        self._score_by_command("bogofilter", bogofilter)
        self._command("bogofilter", "lesson", [bogofilter.lesson(*each) for each in self._lessons], len(self._lessons))

    async def _rspamd(self) -> None:
        rspamd = Rspamd(self._folder / "rspamd")
        with rspamd.redis():
            for turn, workers in enumerate(self._plan.workers, 1):
                async with rspamd.serve(workers) as running:
                    if turn == 1:
                        await flat_out(running.lessons["spam"], _lesson_steps(running, self._corpus.learned), 1)
                    await self._prove_trained(running)
                    await self._scan("rspamd", running, workers)
                    if turn == len(self._plan.workers):
                        await self._teach("rspamd", running)

    async def _spamassassin(self) -> None:
        spamassassin = SpamAssassin(self._folder / "spamassassin")
        self._learn_in_bulk("spamassassin", spamassassin)
        for turn, workers in enumerate(self._plan.workers, 1):
            async with spamassassin.serve(workers) as running:
                await self._prove_trained(running)
                await self._scan("spamassassin", running, workers, _SLOW_PEER_STRIDE)
                if turn == len(self._plan.workers):
                    await self._teach("spamassassin", running, _SLOW_PEER_STRIDE // 4)

    def _learn_in_bulk(self, name: str, program: Bayesd | Bogofilter | SpamAssassin) -> None:
        commands = [program.learn(label, folder) for label, folder in self._learned_files.items()]
        self._note(name, Case("bulk-learn"), measure.of_commands(commands, len(self._corpus.learned)))

    def _score_by_command(self, name: str, program: Bayesd | Bogofilter) -> None:
        self._command(name, "bulk-score", [program.score(self._scanned_files)], len(self._corpus.scanned))
        self._filter(name, program, Processes())

    def _filter(self, name: str, program: Bayesd | Bogofilter, daemon: Processes) -> None:
        if self._wants("filter"):
            commands = [program.filter(message) for _, message in self._corpus.scanned[::_FILTER_STRIDE]]
            before = daemon.cpu_seconds()
            cost = measure.of_commands(commands, len(commands))
            cost.cpu_seconds += daemon.cpu_seconds() - before
            self._note(name, Case("filter"), cost)

    def _command(self, name: str, row: str, commands: list[Command], messages: int) -> None:
        if self._wants(row):
            self._note(name, Case(row), measure.of_commands(commands, messages))

    async def _prove_trained(self, running: Running) -> None:
        """A peer that has learned nothing skips its classifier, and would look cheap."""
        symbols = scripts.spamd(running.scans["spamd"].address, "SYMBOLS")
        for message in _having("spam", self._corpus.learned)[:50]:
            [step] = symbols.message(message)
            with suppress(Failure):
                await flat_out(symbols, [[step._replace(proof=b"BAYES_SPAM")]], 1)
                return
        raise Failure("a peer knows none of the spam that it was taught")

    async def _scan(self, name: str, running: Running, workers: int, stride: int = 1) -> None:
        """Generated mail goes to the first number of workers only. It comes last: large mail leaves memory behind."""
        connections = _CONNECTIONS_A_WORKER * workers
        # rspamd's HTTP stands in for the protocols that it lacks.
        rows = [row for row in running.scans if self._wants(row) or (name, row) == ("rspamd", "http")]
        for row in rows:
            warm_up = [running.scans[row].message(message) for _, message in self._corpus.learned[:_WARM_UP:stride]]
            await flat_out(running.scans[row], warm_up, connections)
        await running.processes.come_to_rest()
        for kind, messages in self._mail.items():
            for row in rows if kind == CORPUS or workers == self._plan.workers[0] else ():
                script = running.scans[row]
                steps = [script.message(message) for message in messages[::stride]]
                cost = await measure.of_daemon(running.processes, script, steps, min(connections, len(steps)))
                self._note(name, Case(row, kind, workers), cost)
                if (kind, workers) == (CORPUS, 1):
                    self._results.memory[name] = max(self._results.memory.get(name, 0), cost.memory or 0)

    async def _teach(self, name: str, running: Running, stride: int = 1) -> None:
        if self._wants("lesson"):
            steps = _lesson_steps(running, self._lessons[::stride])
            await running.processes.come_to_rest()
            self._note(
                name, Case("lesson"), await measure.of_daemon(running.processes, running.lessons["spam"], steps, 1)
            )

    async def _half_load(self, bayesd: Bayesd, running: Running) -> None:
        script = running.scans["smtp"]
        steps = [script.message(message) for message in self._corpus.messages(CORPUS)]
        full = await measure.of_daemon(running.processes, script, steps, _CONNECTIONS_A_WORKER)
        unlearned = [each for index, each in enumerate(self._corpus.scanned) if index % _LESSON_STRIDE]
        spam_files = save(_having("spam", unlearned), self._folder / "more-spam")

        async def during(name: str, other_work: Awaitable[object]) -> None:
            latencies = await paced(script, steps, full.rate / 2, other_work)
            self._results.half_load[name] = (full.rate / 2, latencies)
            self._say(f"bayesd half-load {name}")
            await running.processes.come_to_rest()

        await during("nothing else", asyncio.sleep(2 * full.seconds))
        await during("a bulk learn", _settled(bayesd, bayesd.learn("spam", spam_files)))
        await during("lessons and their checkpoint", _checkpoint(bayesd, running, self._corpus.learned))
        await during("an undo", _settled(bayesd, bayesd.command("undo", "--user", REPORTER, "--yes")))

    def _wants(self, *rows: str) -> bool:
        return any(row in self._plan.rows for row in rows)

    def _note(self, name: str, case: Case, cost: Cost) -> None:
        if self._wants(case.row) or case.row in SCANS:
            self._results.costs[case][name] = cost
        self._say(f"{name} {case.row} {case.mail} x{case.workers}: {cost.cpu * 1e6:,.0f} us of CPU a message")

    def _say(self, text: str) -> None:
        print(f"{perf_counter() - self._started:4.0f} s  {text}", file=sys.stderr)


def _having(label: str, mail: Labelled) -> list[bytes]:
    return [message for its_label, message in mail if its_label == label]


def _lesson_steps(running: Running, mail: Labelled) -> list[list[scripts.Step]]:
    return [running.lessons[label].message(message) for label, message in mail]


async def _settled(bayesd: Bayesd, command: Command) -> None:
    """Run a command, and wait until the model is exact again."""
    await asyncio.to_thread(measure.run, command)
    while not json.loads(await asyncio.to_thread(measure.run, bayesd.command("status", "--json")))["settled"]:
        await asyncio.sleep(0.5)
    await asyncio.sleep(0.5)  # for the worker to take up the checkpoint


async def _checkpoint(bayesd: Bayesd, running: Running, mail: Labelled) -> None:
    """Give 50 new lessons a second until the daemon has written a checkpoint."""
    file = bayesd.data / "checkpoint.mdb"
    before = file.stat().st_mtime_ns
    for number in range(3000):
        label, message = mail[number % len(mail)]
        steps = _lesson_steps(running, [(label, b"%bCopy %d\r\n" % (message, number))])
        await asyncio.gather(flat_out(running.lessons[label], steps, 1), asyncio.sleep(0.02))
        if file.stat().st_mtime_ns != before:
            await asyncio.sleep(0.5)
            return
    raise Failure("bayesd wrote no checkpoint")
