"""kill -9, stops and reloads, while mail and feedback flow."""

import fcntl
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import lmdb
import psutil

from bayesd.store.environment import LEDGER_FILE
from bayesd.store.ledger import Ledger
from benchmarks.resilience.site import Figures, Site, open_site, require
from benchmarks.resilience.traffic import PATIENCE_SECONDS, Traffic
from benchmarks.support.mail import save
from tests.support.daemon import BAYESD, is_alive, wait_for
from tests.support.mail import samples
from tests.support.next_hop import NextHop

_WORKERS = 2
_BULK_USER, _BULK = "bulk@example.com", 510  # two commits
_CAP = 800  # a bulk command overfills the ledger, but its own lessons are too new to expire


def kills(folder: Path, count: int, seed: int) -> Figures:
    settings = f"[store]\nmax_lessons = {_CAP}"
    with NextHop() as hop, open_site(folder, hop.url, "--workers", _WORKERS, settings=settings) as site:
        with Traffic(site, hop) as traffic:
            killer = _Killer(site, traffic, random.Random(seed), save(samples("spam", _BULK, 2), folder / "bulk"))
            while killer.victims.total() < count:
                killer.play_round()
            _check_stale_readers_go(site)
        doubled = traffic.verify()
        site.run("check")
        require("Traceback" not in site.log, "the daemon logged a traceback")
        expiries = site.log.count("have expired")
    require(expiries, "no lesson ever expired")
    yield "Kills", f"{killer.victims.total()}: {_listed(killer.victims)}"
    yield "Of those, in the midst of", _listed(killer.moments)
    yield "Transactions cut off, and sent again", len(traffic.cut_off)
    yield "Messages acknowledged, all at the next hop unaltered", f"{len(traffic.mail):,}, of which {doubled} twice"
    lessons = sum(map(len, traffic.lessons.values()))
    yield "Lessons acknowledged, each in the store once", f"{lessons:,}, over {expiries} expiries"


def stops_and_reloads(folder: Path, count: int, seed: int) -> Figures:
    chance = random.Random(seed)
    with NextHop() as hop, open_site(folder, hop.url, "--workers", _WORKERS) as site:
        with Traffic(site, hop) as traffic:
            for number in range(count):
                traffic.await_progress()
                time.sleep(chance.uniform(0, 0.2))
                old = site.children()
                if number % 2:
                    require(site.stop() == 0, "the daemon did not stop cleanly")
                    site.start()
                else:
                    site.process.send_signal(signal.SIGHUP)
                _await_end(old)
        require(not traffic.cut_off, f"{len(traffic.cut_off)} transactions were dropped")
        require(traffic.verify() == 0, "a message arrived twice")
    yield f"Messages through {count} stops and reloads, none cut off or doubled", f"{len(traffic.mail):,}"


class _Killer:
    def __init__(self, site: Site, traffic: Traffic, chance: random.Random, bulk: Path) -> None:
        self._site, self._traffic, self._chance, self._bulk = site, traffic, chance, bulk
        self._seconds = {"learn": 1.0, "undo": 1.0}
        self.victims: Counter[str] = Counter()
        self.moments: Counter[str] = Counter()

    def play_round(self) -> None:
        """Five kills. The keeper has lessons to expire after the first."""
        self._kill_command("learn", "spam", self._bulk, leaves=_BULK)
        for role in self._chance.sample(["worker", "keeper", "parent"], 3):
            self._kill_in_daemon(role)
        wait_for(lambda: not self._is_over_cap(), PATIENCE_SECONDS)
        self._kill_command("undo", "--yes", leaves=0)

    def _kill_in_daemon(self, role: str) -> None:
        site = self._site
        self._traffic.await_progress()
        self._await_moment(0.5, lambda: True)
        children = site.children()
        if role == "parent":
            self._kill(role, psutil.Process(site.process.pid))
            site.process.wait()
            _await_end(children)
            site.start()
        else:
            victim = self._chance.choice(site.children(role))
            self._kill(role, victim)
            _await_end([victim])
            wait_for(lambda: len(site.children()) == _WORKERS + 1)

    def _kill_command(self, name: str, *arguments: object, leaves: int) -> None:
        """Kill it, and run it again as its operator would."""
        site, arguments = self._site, (*arguments, "--user", _BULK_USER)
        self._traffic.await_progress()
        command = [*BAYESD, name, *arguments, "--config", site.config, "--data", site.data]
        started = time.monotonic()
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            self._await_moment(self._seconds[name], lambda: is_alive(process))
            children = process.children()
            if is_alive(process):
                self._kill(name, process)
        _await_end(children)
        require(name != "undo" or self._bulk_lessons() in (0, _BULK), "an undo was left half done")
        site.run(name, *arguments)
        self._seconds[name] = (time.monotonic() - started) / 2
        require(self._bulk_lessons() == leaves, f"`{name}` left {self._bulk_lessons()} lessons, not {leaves}")

    def _await_moment(self, seconds: float, worth_waiting: Callable[[], bool]) -> None:
        """A checkpoint is written too quickly for chance to find it often, so every third moment looks for one."""
        seeks_draft = self._chance.random() < 1 / 3
        deadline = time.monotonic() + (3 * seconds if seeks_draft else self._chance.uniform(0, seconds))
        since = time.time()
        while time.monotonic() < deadline and worth_waiting() and not (seeks_draft and self._has_draft(since)):
            time.sleep(0.002)

    def _kill(self, role: str, process: psutil.Process) -> None:
        is_replaying, had_draft = self._is_replaying(), self._has_draft(time.time() - 1)
        process.kill()
        self.victims[role] += 1
        if role != "worker" and is_replaying:
            self.moments["a replay or a batch"] += 1
            self.moments["writing a checkpoint"] += had_draft
            self.moments["an expiry's turn"] += role in ("keeper", "parent") and self._is_over_cap()

    def _has_draft(self, since: float) -> bool:
        with suppress(FileNotFoundError):
            return (self._site.data / "checkpoint.mdb.draft").stat().st_mtime > since
        return False

    def _is_replaying(self) -> bool:
        with (self._site.data / "checkpoint.lock").open("rb") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def _is_over_cap(self) -> bool:
        with closing(Ledger(self._site.data)) as ledger, ledger.read() as snapshot:
            return snapshot.lesson_count() > _CAP

    def _bulk_lessons(self) -> int:
        with closing(Ledger(self._site.data)) as ledger, ledger.read() as snapshot:
            return sum(lesson.user == _BULK_USER for lesson in snapshot.lessons())


def _check_stale_readers_go(site: Site) -> None:
    """A process that is killed within a read transaction keeps its place in LMDB's table of readers."""
    reading = "import lmdb, sys; txn = lmdb.open(sys.argv[1], subdir=False, readonly=True).begin(); input()"
    with lmdb.Environment(str(site.data / LEDGER_FILE), subdir=False, readonly=True) as environment:
        with psutil.Popen([sys.executable, "-c", reading, site.data / LEDGER_FILE], stdin=subprocess.PIPE) as reader:
            wait_for(lambda: str(reader.pid) in environment.readers().split())
            reader.kill()
        wait_for(lambda: str(reader.pid) not in environment.readers().split())


def _await_end(processes: list[psutil.Process]) -> None:
    wait_for(lambda: not any(map(is_alive, processes)))


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
