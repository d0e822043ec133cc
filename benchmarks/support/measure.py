"""CPU, time and memory, of a daemon's whole process tree or of a command."""

import asyncio
import resource
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import clock_gettime, perf_counter

import psutil

from benchmarks.support.load import Failure, flat_out
from benchmarks.support.scripts import Script, Step

Command = tuple[Sequence[object], bytes]
"""Arguments, and standard input."""

_QUIET_SECONDS = 0.25


@dataclass
class Cost:
    messages: int = 0
    cpu_seconds: float = 0
    seconds: float = 0

    def __add__(self, later: "Cost") -> "Cost":
        return Cost(self.messages + later.messages, self.cpu_seconds + later.cpu_seconds, self.seconds + later.seconds)

    @property
    def cpu(self) -> float:
        """Seconds a message."""
        return self.cpu_seconds / self.messages

    @property
    def rate(self) -> float:
        return self.messages / self.seconds


def percentile(latencies: list[float], share: float) -> float:
    return sorted(latencies)[int(share * len(latencies))]


class Processes:
    """Some processes and all their descendants."""

    def __init__(self, *pids: int) -> None:
        self._roots = [psutil.Process(pid) for pid in pids]

    def __iter__(self) -> Iterator[psutil.Process]:
        for root in self._roots:
            yield from (root, *root.children(recursive=True))

    def cpu_seconds(self) -> float:
        """User and system time, with that of children that have ended."""
        total = 0.0
        for process in self:
            with suppress(psutil.NoSuchProcess, OSError):
                times = process.cpu_times()
                # What clock_getcpuclockid(3) returns: it counts nanoseconds, where /proc counts hundredths.
                total += clock_gettime(~process.pid << 3 | 2) + times.children_user + times.children_system
        return total

    def memory(self) -> int:
        """Proportional set size: a page that several processes share counts once."""
        total = 0
        for process in self:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total

    async def come_to_rest(self) -> float:
        """Wait for work that a daemon put off, which is part of the cost, and return the CPU seconds then."""
        before = self.cpu_seconds()
        for _ in range(100):
            await asyncio.sleep(_QUIET_SECONDS)
            if (now := self.cpu_seconds()) - before < _QUIET_SECONDS / 10:
                break
            before = now
        return now


async def of_daemon(processes: Processes, script: Script, messages: list[list[Step]], connections: int) -> Cost:
    cpu_before, started = processes.cpu_seconds(), perf_counter()
    latencies = await flat_out(script, messages, connections)
    seconds = perf_counter() - started
    return Cost(len(latencies), await processes.come_to_rest() - cpu_before, seconds)


def of_commands(commands: list[Command], messages: int) -> Cost:
    """Run them in turn."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), perf_counter()
    for command in commands:
        run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(messages, cpu_seconds, perf_counter() - started)


def run(command: Command) -> bytes:
    arguments = [*map(str, command[0])]
    done = subprocess.run(arguments, input=command[1], capture_output=True)
    if done.returncode > (2 if arguments[0] == "bogofilter" else 0) or done.returncode < 0:  # its verdicts are 0 to 2
        raise Failure(f"{' '.join(arguments)}: exit code {done.returncode}: {done.stderr.decode()[-500:]}")
    return done.stdout
