"""The daemon's place on this host, and the servers that must hear of a change."""

import os
import pwd
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from bayesd.config import SYSTEM_FILE, Config
from bayesd.doctor.doveconf import read_dovecot
from bayesd.doctor.postconf import read_postfix
from bayesd.doctor.programs import find_program
from bayesd.errors import BayesdError, UsageError
from bayesd.setup.commands import run
from bayesd.setup.plan import Plan
from bayesd.setup.recipes import recipe
from bayesd.setup.servers import is_dovecot_running, is_postfix_running
from bayesd.store.presence import running

SYSTEM_DATA = Path("/var/lib/bayesd")
UNIT = Path("/etc/systemd/system/bayesd.service")
_ACCOUNT = "bayesd"
_UNIT_FOLDERS = (UNIT.parent, Path("/lib/systemd/system"), Path("/usr/lib/systemd/system"))
_PATIENCE_SECONDS = 120


class Host(msgspec.Struct, frozen=True):
    config_file: Path
    data: Path
    postfix: Path | None
    dovecot: Path | None
    """The folders of their settings. None means the usual one."""

    @property
    def account(self) -> str:
        """Who runs the daemon. For a store in another place than the usual, that is whoever owns the place."""
        if self.data == SYSTEM_DATA:
            return _ACCOUNT
        return next(folder for folder in (self.data, *self.data.parents) if folder.exists()).owner()

    @property
    def has_account(self) -> bool:
        with suppress(KeyError):
            return bool(pwd.getpwnam(self.account))
        return False

    @property
    def uses_unit(self) -> bool:
        """The unit knows only the usual places."""
        return (self.config_file, self.data) == (SYSTEM_FILE, SYSTEM_DATA) and Path("/run/systemd/system").is_dir()

    def plan_service(self, plan: Plan) -> None:
        if not self.has_account:
            plan.reasons.append(f"The account {self.account} is made, to run the daemon and own its store.")
        if not self.data.exists():
            plan.reasons.append(f"The store is made in {self.data}.")
        elif self.data.owner() != self.account:
            plan.reasons.append(f"The store in {self.data} passes to the account {self.account}.")
        if self.uses_unit and not running(self.data):
            plan.reasons.append(f"The unit {UNIT.name} is enabled and started.")
        if self.uses_unit and not any((folder / UNIT.name).exists() for folder in _UNIT_FOLDERS):
            command = {"/usr/bin/env bayesd": f"{shlex.quote(sys.executable)} -m bayesd"}
            plan.write(UNIT, recipe("systemd/bayesd.service", command))
        if not (self.uses_unit or running(self.data)):
            plan.left_alone.append(
                f"The daemon starts as {self.account}, with its log in {self.data}/log, but no unit starts it at boot: "
                f"that takes systemd, {SYSTEM_FILE} and {SYSTEM_DATA}. Have your service manager run:\n\n"
                + shlex.join(self._serve())
            )

    def make_account(self) -> None:
        shell = find_program("nologin") or "/bin/false"
        run(
            "useradd",
            "--system",
            "--user-group",
            "--no-create-home",
            "--home-dir",
            self.data,
            "--shell",
            shell,
            self.account,
        )

    def make_store_folder(self) -> None:
        """A store that root has begun in the usual place passes to the daemon's account."""
        self.data.mkdir(0o700, parents=True, exist_ok=True)
        account = pwd.getpwnam(self.account)
        if self.data.stat().st_uid != account.pw_uid:
            run("chown", "-R", f"{account.pw_uid}:{account.pw_gid}", self.data)

    def start_daemon(self) -> None:
        if self.uses_unit:
            run("systemctl", "daemon-reload")
            run("systemctl", "enable", "--now", UNIT.name)
            return
        account, log = pwd.getpwnam(self.account), self.data / "log"
        with os.fdopen(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb") as output:
            os.fchown(output.fileno(), account.pw_uid, account.pw_gid)
            process = subprocess.Popen(
                self._serve(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                user=account.pw_uid,
                group=account.pw_gid,
                extra_groups=[],
            )
        if not _wait(lambda: running(self.data) or process.poll() is not None) or process.poll() is not None:
            process.terminate()
            raise BayesdError(f"the daemon did not start: {log.read_text(errors='replace').strip()}")

    def reload_daemon(self) -> None:
        """Returns once it has announced itself again, which it does only if it takes the new settings."""
        if daemon := running(self.data):
            presence = self.data / "daemon.json"
            earlier = presence.stat().st_mtime_ns
            os.kill(daemon.pid, signal.SIGHUP)
            if not _wait(lambda: presence.stat().st_mtime_ns != earlier):
                raise BayesdError("the daemon has not taken the new settings; its log says why")

    def stop_daemon(self) -> None:
        if self.uses_unit:
            with suppress(BayesdError):  # a failed setup may not have got as far as the unit
                run("systemctl", "disable", "--now", UNIT.name)
        if daemon := running(self.data):
            os.kill(daemon.pid, signal.SIGTERM)
            _wait(lambda: not running(self.data))

    def stopped_servers(self) -> list[str]:
        """Those that are installed, but do not run with these settings."""
        postfix, dovecot = read_postfix(self.postfix), read_dovecot(self.dovecot)
        is_stopped = {
            "Postfix": postfix and not is_postfix_running(postfix),
            "Dovecot": dovecot and not is_dovecot_running(dovecot),
        }
        return [name for name in is_stopped if is_stopped[name]]

    def postfix_files(self) -> set[Path]:
        """Those that setup may write. A link may lead to a file of any name."""
        folder = self.postfix or (postfix.folder if (postfix := read_postfix(None)) else Path("/etc/postfix"))
        return {(folder / name).resolve() for name in ("main.cf", "master.cf", "bayesd-accounts")}

    def reload_postfix(self) -> None:
        if (postfix := read_postfix(self.postfix)) and is_postfix_running(postfix):
            run("postfix", *(["-c", self.postfix] if self.postfix else []), "reload")

    def reload_dovecot(self) -> None:
        if (dovecot := read_dovecot(self.dovecot)) and is_dovecot_running(dovecot):
            self.run_dovecot("doveadm", "reload")

    def run_dovecot(self, program: str, *arguments: object) -> None:
        """Without -c, the program would ask the running Dovecot, which has the old settings."""
        if dovecot := read_dovecot(self.dovecot):
            run(program, "-c", dovecot.file, *arguments)

    def _serve(self) -> list[str]:
        return [sys.executable, "-m", "bayesd", "serve", "--config", str(self.config_file)]


def find_host(config: Config, config_file: Path | None, postfix: Path | None, dovecot: Path | None) -> Host:
    data = SYSTEM_DATA if config.data == Config().data else config.data_dir
    postfix, dovecot = postfix and postfix.absolute(), dovecot and dovecot.absolute()
    for folder in filter(None, (data, postfix, dovecot)):
        if odd := re.search(r"[\s\"'\\#$%{},;]", str(folder)):
            raise UsageError(f"the mail servers' settings cannot name {folder}, because of its {odd[0]!r}")
    return Host((config_file or SYSTEM_FILE).absolute(), data, postfix, dovecot)


def _wait(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
