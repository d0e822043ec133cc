"""The first process: it holds the sockets, keeps its children running, and answers signals. It never touches mail.

Settings never change inside a child. A reload starts new children, and only then stops the old.
"""

import gc
import logging
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from multiprocessing.connection import wait
from pathlib import Path

from bayesd.address import format_address
from bayesd.config import Config
from bayesd.daemon.child import HANDLED_SIGNALS, RENEW, STOP_SIGNALS, Child, Job
from bayesd.daemon.runtime import allow_many_connections, notify_systemd, runtime_folder
from bayesd.daemon.sockets import Sockets, addresses, bind, bind_listeners, close_all, set_modes
from bayesd.engine.engine import Engine
from bayesd.errors import BayesdError, ConfigError, StoreError
from bayesd.log import start_log
from bayesd.protocols.control_codec import SOCKET_NAME
from bayesd.store.files import TEACH_TOKEN, make_token
from bayesd.store.presence import Presence, announce, claim

log = logging.getLogger(__name__)

_RESTART_SECONDS = 1.0


def run_daemon(config: Config, read_config: Callable[[], Config], config_file: Path | None) -> None:
    os.umask(0o077)
    allow_many_connections()
    start_log()
    sockets, folder = bind_listeners(config, {}), config.data_dir
    try:
        engine = Engine(config, create=True, watched=True)
        engine.close()  # LMDB must be opened after a fork, not carried across
        with claim(folder) as name, runtime_folder(name) as runtime:
            make_token(folder)
            with suppress(OSError):  # mail must be scored on a full or read-only disk too
                make_token(folder, TEACH_TOKEN)
            if engine.is_read_only:
                log.error("%s is on a read-only disk: mail is scored, but feedback is deferred", folder)
            Supervisor(config, read_config, sockets, runtime, config_file).run(new_store=engine.is_new)
    except OSError as error:
        raise StoreError(f"cannot start on {folder}: {error}") from None
    finally:
        close_all(sockets)


class Supervisor:
    def __init__(
        self,
        config: Config,
        read_config: Callable[[], Config],
        sockets: Sockets,
        runtime: Path,
        config_file: Path | None,
    ) -> None:
        self._config_file = str(config_file.absolute()) if config_file else ""
        self._config, self._read_config, self._sockets, self._runtime = config, read_config, sockets, runtime
        self._control = bind("control", str(runtime / SOCKET_NAME), 0o600)
        self._children: list[Child] = []
        self._retiring: list[Child] = []
        self._slots: dict[int, Child] = {}
        self._signals: set[int] = set()
        self._unannounced: Presence | None = None
        self._alarm, self._bell = socket.socketpair()

    def run(self, new_store: bool) -> None:
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno())
        for number in HANDLED_SIGNALS:
            signal.signal(number, lambda number, _frame: self._signals.add(number))
        try:
            self._children = self._start_children(self._config, self._sockets)
            log.info("%s the store in %s", "created" if new_store else "opened", self._config.data_dir)
            self._announce()
            while not self._stopping:
                self._sleep(_RESTART_SECONDS)
                if signal.SIGHUP in self._signals:
                    self._signals.remove(signal.SIGHUP)
                    self._reload(self._read_config)
                elif RENEW in self._signals:
                    self._reload(lambda: self._config)
                    self._signals.remove(RENEW)  # only now, as several of the old children may ask
                if not self._stopping:
                    self._replace_dead()
                with suppress(OSError):
                    self._write_presence()
            log.info("stopping once the transactions in progress have finished")
        except InterruptedError:
            log.info("stopped while starting")
        finally:
            self._stop()

    @property
    def _stopping(self) -> bool:
        return bool(self._signals & STOP_SIGNALS)

    def _sleep(self, seconds: float, *starting: Child) -> None:
        """Until a signal comes, a child dies, or one that is starting has news."""
        self._retiring = [child for child in self._retiring if child.process.is_alive()]
        for child in [*self._children, *self._retiring, *starting]:
            child.kill_if_frozen()
        alive = [child.process.sentinel for child in self._children + self._retiring if child.process.is_alive()]
        if self._alarm in wait([self._alarm, *alive, *(child.news for child in starting)], seconds):
            self._alarm.recv(4096)

    def _jobs(self, config: Config, sockets: Sockets) -> list[tuple[str, Job]]:
        # Imported only now, since metrics must know the runtime folder first; and here, so that children share them.
        from bayesd.daemon.keeper import keep
        from bayesd.daemon.worker import work

        named = {name: sock for (name, _), sock in sockets.items()} | {"control": self._control}
        jobs: list[tuple[str, Job]] = [("worker", partial(work, config, named))] * config.server.workers
        jobs.append(("keeper", partial(keep, config)))
        if config.cluster.url:
            try:
                from bayesd.cluster.link import run_link
            except ModuleNotFoundError as error:
                raise ConfigError(
                    f"cluster.url needs the {error.name} package; install bayesd's `cluster` extra"
                ) from None
            jobs.append(("link", partial(run_link, config, self._runtime)))
        gc.freeze()
        return jobs

    def _start(self, role: str, job: Job, sockets: Sockets) -> Child:
        wanted = {*sockets.values(), self._control} if role == "worker" else set()
        unwanted = {*self._sockets.values(), *sockets.values(), self._control} - wanted
        slot = next(slot for slot in count(1) if slot not in self._slots or not self._slots[slot].process.is_alive())
        self._slots[slot] = Child(role, job, slot, unwanted)
        return self._slots[slot]

    def _start_children(self, config: Config, sockets: Sockets) -> list[Child]:
        children = [self._start(role, job, sockets) for role, job in self._jobs(config, sockets)]
        try:
            for child in children:
                while not child.news.poll():
                    notify_systemd("EXTEND_TIMEOUT_USEC=30000000")  # relearning a long ledger takes minutes
                    self._sleep(_RESTART_SECONDS, child)
                    if self._stopping:
                        raise InterruptedError
                if fault := child.fault():
                    raise fault
        except BaseException:
            self._retire(children)
            raise
        return children

    def _announce(self) -> None:
        config, listeners, hop = self._config, addresses(self._sockets), self._config.next_hop
        relay = f"maildir:{hop}" if isinstance(hop, Path) else f"{hop.protocol}://{format_address(hop.address)}"
        self._unannounced = Presence(
            os.getpid(),
            listeners,
            relay,
            config.proxy.protocol,
            config.scoring,
            config.users,
            bool(config.cluster.url),
            str(self._runtime),
            self._config_file,
        )
        try:
            self._write_presence()
        except OSError as error:
            log.warning("commands will not find this daemon until it can write: %s", error)
        if "http" in listeners:
            place = listeners["http"] if listeners["http"].startswith("unix:") else f"http://{listeners['http']}/"
            log.info("the dashboard is at %s; log in with the token in %s", place, config.data_dir / "token")
        places = " ".join(f"{name}={address}" for name, address in listeners.items())
        log.info("ready with workers=%d %s relay=%s", config.server.workers, places, relay)
        notify_systemd("READY=1")

    def _write_presence(self) -> None:
        if self._unannounced:
            announce(self._config.data_dir, self._unannounced)
            self._unannounced = None

    def _reload(self, read_config: Callable[[], Config]) -> None:
        notify_systemd(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        sockets = self._sockets
        try:
            config = read_config()
            if config.data_dir != self._config.data_dir:
                raise ConfigError("data: the store can only change with a restart")
            sockets = bind_listeners(config, self._sockets)
            set_modes(sockets, config.server.socket_mode)
            children = self._start_children(config, sockets)
        except (BayesdError, OSError) as error:
            with suppress(ConfigError):
                set_modes(self._sockets, self._config.server.socket_mode)
            close_all(sockets, but=self._sockets)
            log.error("not reloaded, and running as before: %s", error)
            notify_systemd("READY=1")
            return
        self._retire(self._children)
        close_all(self._sockets, but=sockets)
        self._config, self._sockets, self._children = config, sockets, children
        log.info("reloaded")
        self._announce()

    def _replace_dead(self) -> None:
        for index, child in enumerate(self._children):
            if not child.process.is_alive() and time.monotonic() - child.started >= _RESTART_SECONDS:
                cause = child.fault() or child.fault()  # the first news may be that it had started
                log.error("%s %d has died (%s); starting another", child.role, child.process.pid, cause)
                try:
                    self._children[index] = self._start(child.role, child.job, self._sockets)
                except OSError as error:
                    log.error("cannot start a process: %s", error)

    def _retire(self, children: list[Child]) -> None:
        for child in children:
            child.process.terminate()
        self._retiring += children

    def _stop(self) -> None:
        notify_systemd("STOPPING=1")
        self._signals.clear()
        self._retire(self._children)
        self._children = []
        self._control.close()
        close_all(self._sockets)
        while any(child.process.is_alive() for child in self._retiring):
            self._sleep(_RESTART_SECONDS / 10)
            if signal.SIGINT in self._signals:  # Ctrl-C again
                for child in self._retiring:
                    child.process.kill()
