"""How each filter is trained, started and spoken to. Each has its own folder, and listens on loopback."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template

from bayesd.verdict import Label
from benchmarks.support import scripts
from benchmarks.support.load import Failure, flat_out, sink
from benchmarks.support.mail import Labelled
from benchmarks.support.measure import Command, Processes
from benchmarks.support.scripts import USER, Script, Step
from tests.support.daemon import BAYESD, Daemon, free_port

LOOPBACK = "127.0.0.1"
LABELS: tuple[Label, Label] = ("spam", "ham")
REPORTER = "sales@example.com"
_HERE = Path(__file__).parent
_HELLO = b"Subject: Hello\r\n\r\nAre you there?\r\n"


@dataclass
class Running:
    processes: Processes
    scans: dict[str, Script]
    """By the name of the row."""
    lessons: dict[Label, Script]

    def lesson_steps(self, mail: Labelled) -> list[list[Step]]:
        return [self.lessons[label].message(message) for label, message in mail]


class Bayesd:
    """With default settings."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.data = Daemon(folder).data

    def command(self, *arguments: object, stdin: bytes = b"") -> Command:
        return [*BAYESD, *arguments, "--config", self._folder / "bayesd.toml", "--data", self.data], stdin

    def learn(self, label: Label, folder: Path) -> Command:
        return self.command("learn", label, folder)

    def score(self, folder: Path) -> Command:
        return self.command("score", folder)

    def filter(self, message: bytes) -> Command:
        return self.command("filter", stdin=message)

    @asynccontextmanager
    async def serve(self, workers: int, protocol: str = "smtp") -> AsyncIterator[Running]:
        async with AsyncExitStack() as stack:
            relay = await stack.enter_async_context(sink(protocol))
            flags = ("--workers", workers, "--protocol", protocol, "--relay", relay)
            daemon = Daemon(self._folder, *flags, "--milter", f"{LOOPBACK}:0", "--spamd", f"{LOOPBACK}:0")
            await asyncio.to_thread(daemon.start)
            stack.push_async_callback(asyncio.to_thread, daemon.stop)
            proxy, web, token = daemon.address("proxy"), daemon.address("http"), f"Authorization: Bearer {daemon.token}"
            scans = {
                "smtp": scripts.smtp(proxy),
                "smtp-once": scripts.smtp(proxy, kept_open=False),
                "milter": scripts.milter_session(daemon.address("milter")),
                "spamd": scripts.spamd(daemon.address("spamd")),
                "http": scripts.http(web, f"/api/score?user={USER}", token),
            }
            yield Running(
                Processes(daemon.process.pid),
                scans if protocol == "smtp" else {"lmtp": scripts.smtp(proxy, hello="LHLO")},
                {label: scripts.http(web, f"/api/learn?label={label}&user={REPORTER}", token) for label in LABELS},
            )
            if unscored := daemon.metric("bayesd_messages_total", verdict="unscored"):
                raise Failure(f"bayesd left {unscored:.0f} messages unscored")


class Bogofilter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._start = ("bogofilter", "-C", "-d", folder)

    def learn(self, label: Label, folder: Path) -> Command:
        return [*self._start, "-b", "-s" if label == "spam" else "-n"], _listing(folder)

    def score(self, folder: Path) -> Command:
        return [*self._start, "-b", "-T"], _listing(folder)

    def filter(self, message: bytes) -> Command:
        return [*self._start, "-p", "-e"], message

    def lesson(self, label: Label, message: bytes) -> Command:
        return [*self._start, "-s" if label == "spam" else "-n"], message


class Rspamd:
    """Its Bayes classifier alone. What it has learned lasts as long as `redis` does."""

    def __init__(self, folder: Path) -> None:
        self._folder = _open_folder(folder)
        self._redis_port = free_port()

    @contextmanager
    def redis(self) -> Iterator[None]:
        flags = ["--bind", LOOPBACK, "--port", self._redis_port, "--save", "", "--dir", self._folder]
        with _started(["redis-server", *flags], self._folder / "redis.log") as self._redis:
            yield

    @asynccontextmanager
    async def serve(self, workers: int) -> AsyncIterator[Running]:
        ports = {name: free_port() for name in ("scan", "learn", "milter", "dns")}
        values = {**ports, "redis": self._redis_port, "workers": workers, "folder": self._folder}
        config = _fill("rspamd.conf", self._folder, values)
        account = ["-u", "_rspamd", "-g", "_rspamd"] if os.getuid() == 0 else []
        folders = [f"--var={name}={self._folder}" for name in ("DBDIR", "RUNDIR")]
        with _started(["rspamd", "-f", "-c", config, *account, *folders], self._folder / "rspamd.log") as process:
            scan, learn = (LOOPBACK, ports["scan"]), (LOOPBACK, ports["learn"])
            scans = {"http": scripts.http(scan, "/checkv2", f"Rcpt: {USER}"), "spamd": scripts.spamd(scan)}
            # It answers with an error for a message that it has learned already, or that has too few words.
            lessons = {label: scripts.http(learn, f"/learn{label}", proof=b"HTTP/1.1 ") for label in LABELS}
            await _answers(scans["http"], process, self._folder / "rspamd.log")
            scans["milter"] = scripts.milter_session((LOOPBACK, ports["milter"]))
            yield Running(Processes(process.pid, self._redis.pid), scans, lessons)


class SpamAssassin:
    """Its Bayes plugin alone, with no network tests."""

    def __init__(self, folder: Path) -> None:
        self._folder = _open_folder(folder)
        self._rules = _open_folder(folder / "rules")
        _fill("spamassassin.cf", self._rules, {"folder": folder})
        (self._rules / "plugins.pre").write_text(
            "".join(f"loadplugin Mail::SpamAssassin::Plugin::{name}\n" for name in ("Check", "Bayes"))
        )
        self._flags = ["--local", f"--configpath={self._rules}", f"--siteconfigpath={_open_folder(folder / 'site')}"]

    def learn(self, label: Label, folder: Path) -> Command:
        return ["sa-learn", *self._flags, f"--prefspath={self._folder / 'prefs'}", f"--{label}", folder], b""

    @asynccontextmanager
    async def serve(self, workers: int) -> AsyncIterator[Running]:
        address, log = (LOOPBACK, free_port()), self._folder / "spamd.log"
        flags = ["--listen={}:{}".format(*address), "--nouser-config", "--allow-tell", "--syslog=stderr"]
        flags += ["--round-robin", f"--max-children={workers}", *(["--username=nobody"] if os.getuid() == 0 else [])]
        with _started(["/usr/sbin/spamd", *self._flags, *flags], log) as process:
            scan = scripts.spamd(address)
            await _answers(scan, process, log)
            lessons = {
                label: scripts.spamd(address, "TELL", f"Message-class: {label}", "Set: local") for label in LABELS
            }
            yield Running(Processes(process.pid), {"spamd": scan}, lessons)


def _listing(folder: Path) -> bytes:
    return b"".join(bytes(file) + b"\n" for file in sorted(folder.iterdir()))


def _open_folder(folder: Path) -> Path:
    """Started by root, the peers work as other users."""
    folder.mkdir()
    folder.chmod(0o777 if os.getuid() == 0 else 0o700)
    return folder


def _fill(template: str, folder: Path, values: dict[str, object]) -> Path:
    (folder / template).write_text(Template((_HERE / template).read_text()).substitute(values))
    return folder / template


@contextmanager
def _started(command: list[object], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("ab") as output:
        process = subprocess.Popen([*map(str, command)], stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


async def _answers(script: Script, process: subprocess.Popen[bytes], log: Path) -> None:
    while process.poll() is None:
        with suppress(ConnectionError):
            await flat_out(script, [script.message(_HELLO)], 1)
            return
        await asyncio.sleep(0.1)
    raise Failure(f"a peer did not start: {log.read_text()[-1000:]}")
