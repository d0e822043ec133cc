"""A process that the supervisor starts, and starts again when it dies or freezes."""

import logging
import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from bayesd.daemon.heartbeat import FROZEN_SECONDS, Heartbeat
from bayesd.daemon.runtime import take_slot
from bayesd.errors import BayesdError
from bayesd.processes import follow_parent

log = logging.getLogger(__name__)

Job = Callable[[Callable[[], None]], None]
"""Runs until SIGTERM. It calls its argument once it is at work."""

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}
RENEW = signal.SIGUSR1
"""Asks the supervisor for new children with the same settings."""
HANDLED_SIGNALS = {*STOP_SIGNALS, signal.SIGHUP, RENEW}

_context = multiprocessing.get_context("fork")


class Child:
    def __init__(self, role: str, job: Job, slot: int, unwanted: Iterable[socket.socket]) -> None:
        """No two living children may have the same `slot`."""
        self.role, self.job, self.slot = role, job, slot
        self.started = time.monotonic()
        self._heartbeat = Heartbeat()
        self.news, self._teller = _context.Pipe(duplex=False)
        self.process = _context.Process(target=self._run, args=(os.getpid(), unwanted), name=role)
        signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED_SIGNALS)  # until the child has put aside our handlers
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)
            self._teller.close()

    def fault(self) -> BayesdError | None:
        """Once `news` is readable: why the child could not start or has died, or None if it has started."""
        try:
            fault: BayesdError | None = self.news.recv()
        except EOFError:
            self.process.join()
            return BayesdError(f"the {self.role} process ended with code {self.process.exitcode}")
        return fault

    def kill_if_frozen(self) -> None:
        if self._heartbeat.has_stopped() and self.process.is_alive():
            log.error("%s %d has been frozen for %d s; killing it", self.role, self.process.pid, FROZEN_SECONDS)
            self.process.kill()

    def _ready(self) -> None:
        self._heartbeat.move_to_loop()
        self._teller.send(None)

    def _run(self, parent: int, unwanted: Iterable[socket.socket]) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(RENEW, signal.SIG_IGN)
        follow_parent(parent)
        take_slot(self.slot)
        with suppress(OSError):
            Path("/proc/self/comm").write_text(f"bayesd-{self.role}")  # for ps and top
        signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)
        for sock in unwanted:
            sock.close()
        self._heartbeat.start()
        try:
            self.job(self._ready)
        except BayesdError as error:
            with suppress(OSError):
                self._teller.send(error)
            raise SystemExit(error.exit_code) from None
