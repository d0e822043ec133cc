"""How each filter is trained, started and spoken to. Each has its own folder, and listens on loopback."""

import asyncio
import os
import shutil
import subprocess
import sys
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
_ENTER = """
mount --rbind /dev "$0/dev"; mount -t proc proc "$0/proc"; mount -t tmpfs tmpfs "$0/tmp"
mkdir -p "$0$1"; mount --bind "$1" "$0$1"
shift; exec chroot "$0" "$@"
"""
_HELLO = b"Subject: Hello\r\n\r\nAre you there?\r\n"


@dataclass
class Running:
    processes: Processes
    scans: dict[str, Script]
    """By protocol."""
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
    async def serve(self) -> AsyncIterator[Running]:
        async with AsyncExitStack() as stack:
            relay = await stack.enter_async_context(sink())
            daemon = Daemon(self._folder, "--relay", relay, "--milter", f"{LOOPBACK}:0", "--spamd", f"{LOOPBACK}:0")
            await asyncio.to_thread(daemon.start)
            stack.push_async_callback(asyncio.to_thread, daemon.stop)
            proxy, web, token = daemon.address("proxy"), daemon.address("http"), f"Authorization: Bearer {daemon.token}"
            scans = {
                "smtp": scripts.smtp(proxy, kept_open=False),
                "milter": scripts.milter_session(daemon.address("milter")),
                "spamd": scripts.spamd(daemon.address("spamd")),
                "http": scripts.http(web, f"/api/score?user={USER}", token),
            }
            yield Running(
                Processes(daemon.process.pid),
                scans,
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


class Rspamd:
    """Its Bayes classifier alone. What it has learned lasts as long as `redis` does."""

    def __init__(self, folder: Path, root: Path | None) -> None:
        """`root` holds another system, whose rspamd and Redis are used. It sees our folder under the same name."""
        self._folder, self._redis_port = folder, free_port()
        folder.mkdir()
        folder.chmod(0o777 if os.getuid() == 0 else 0o700)  # started by root, it works as another user
        self._start = ["unshare", "--mount", "sh", "-ec", _ENTER, root, folder] if root else []

    def version(self) -> str:
        return subprocess.check_output([*self._start, "rspamd", "--version"], text=True).split()[3]

    @contextmanager
    def redis(self) -> Iterator[None]:
        flags = ["--bind", LOOPBACK, "--port", self._redis_port, "--save", "", "--dir", self._folder]
        with _started([*self._start, "redis-server", *flags], self._folder / "redis.log") as self._redis:
            yield

    @asynccontextmanager
    async def serve(self) -> AsyncIterator[Running]:
        ports = {name: free_port() for name in ("scan", "learn", "milter", "dns")}
        values = {**ports, "redis": self._redis_port, "folder": self._folder}
        config, log = self._folder / "rspamd.conf", self._folder / "rspamd.log"
        config.write_text(Template((_HERE / "rspamd.conf").read_text()).substitute(values))
        shutil.copy("/usr/share/rspamd/effective_tld_names.dat", self._folder)  # a bare Debian 13 lacks it
        account = ["-u", "_rspamd", "-g", "_rspamd"] if os.getuid() == 0 else []
        folders = [f"--var={name}={self._folder}" for name in ("DBDIR", "RUNDIR")]
        with _started([*self._start, "rspamd", "-f", "-c", config, *account, *folders], log) as process:
            scan, learn = (LOOPBACK, ports["scan"]), (LOOPBACK, ports["learn"])
            scans = {"http": scripts.http(scan, "/checkv2", f"Rcpt: {USER}"), "spamd": scripts.spamd(scan)}
            # It answers with an error for a message that it has learned already, or that has too few words.
            lessons = {label: scripts.http(learn, f"/learn{label}", proof=b"HTTP/1.1 ") for label in LABELS}
            await _answers(scans["http"], process, log)
            scans["milter"] = scripts.milter_session((LOOPBACK, ports["milter"]))
            scans["smtp"] = scans["http"]  # which stands in for the protocol that it lacks
            yield Running(Processes(process.pid, self._redis.pid), scans, lessons)


def build_debian_13(root: Path) -> None:
    if not (root / "usr/bin/rspamd").exists():
        command = ["debootstrap", "--variant=minbase", "--include=rspamd,redis-server", "trixie", root]
        subprocess.run(command, stdout=sys.stderr, check=True)


def _listing(folder: Path) -> bytes:
    return b"".join(bytes(file) + b"\n" for file in sorted(folder.iterdir()))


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
