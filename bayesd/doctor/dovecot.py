"""That a move in an IMAP client reaches the daemon: Dovecot's settings, its Sieve scripts, and a probe.

The probe runs the program of Dovecot's report service, as that service's user. It asks to forget a message that has
never existed, so it takes a real report's way and changes nothing.
"""

import os
import pwd
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

from bayesd.doctor.clients import cause
from bayesd.doctor.doveconf import Block, DovecotConfig, read_dovecot
from bayesd.doctor.feedback import PROBER, probe_message
from bayesd.doctor.findings import Finding, fault, ok, warning
from bayesd.doctor.programs import find_program
from bayesd.doctor.site import Site
from bayesd.errors import ConfigError
from bayesd.store.files import SPOOL_FOLDER

SERVICE, HOLD_SERVICE = "bayesd-report", "bayesd-hold"
FILING_SCRIPTS = ("hold-spam.sieve", "file-spam.sieve")
_REINSTALL = "install the files of config/dovecot again, as docs/recipes.md says"
_PATIENCE_SECONDS = 20


def check_dovecot(site: Site, folder: Path | None) -> Generator[Finding, None, bool]:
    """Returns whether Dovecot is set up to report moves, well or badly."""
    try:
        dovecot = read_dovecot(folder)
    except ConfigError as error:
        yield (fault if folder else warning)(
            str(error), "run the doctor as root, and name the folder of dovecot.conf with --dovecot"
        )
        return False
    service = dovecot.root.named("service").get(SERVICE) if dovecot else None
    if not (dovecot and service):
        return False
    findings = [*_check_sieve(dovecot), *_check_socket(dovecot, service), *_check_program(site, service)]
    yield from findings
    if site.daemon and all(finding.level != "fault" for finding in findings):
        yield _probe(site, service)
    yield from _check_hold(dovecot)
    return True


def _broken(why: str, fix: str = _REINSTALL) -> Finding:
    return fault(f"a move in Dovecot teaches nothing: {why}", fix)


def _check_sieve(dovecot: DovecotConfig) -> Iterator[Finding]:
    if not dovecot.has_plugin("imap", "imap_sieve"):
        yield _broken("the plugin imap_sieve is not loaded", "add it to the mail_plugins of `protocol imap`")
    for plugin in ("sieve_imapsieve", "sieve_extprograms"):
        if plugin not in dovecot.sieve.words("sieve_plugins"):
            yield _broken(f"the plugin {plugin} is not loaded", "add it to sieve_plugins")
    if not _has_extension(dovecot, "vnd.dovecot.pipe"):
        yield _broken("Sieve scripts may not pipe", "add +vnd.dovecot.pipe to sieve_global_extensions")
    scripts = {script.name: script for script in dovecot.scripts()}
    if "report-move.sieve" not in scripts:
        yield _broken("no rule runs report-move.sieve, or Dovecot stops at a gap in the rules' numbers before it")
    for name in ("report-move.sieve", *FILING_SCRIPTS):
        if name in scripts and (error := _compile(dovecot, scripts[name])):
            yield fault(f"Dovecot cannot run {scripts[name]}: {error}", _REINSTALL)


def _has_extension(dovecot: DovecotConfig, name: str) -> bool:
    listed = dovecot.sieve.words("sieve_global_extensions") + dovecot.sieve.words("sieve_extensions")
    return name in (word.lstrip("+") for word in listed)


def _check_hold(dovecot: DovecotConfig) -> Iterator[Finding]:
    """That users' rules see spam, and cannot answer it."""
    service = dovecot.root.named("service").get(HOLD_SERVICE, Block())
    socket = dovecot.socket(dovecot.sieve.get("sieve_filter_socket_dir")) / HOLD_SERVICE
    unseen = "spam goes to Junk before users' own Sieve rules see it"
    if not _has_extension(dovecot, "vnd.dovecot.filter"):
        yield warning(unseen, "add +vnd.dovecot.filter to sieve_global_extensions")
    elif socket not in map(dovecot.socket, service.named("unix_listener")):
        yield warning(unseen, f"give the service {HOLD_SERVICE} a unix_listener in sieve_filter_socket_dir")
    elif os.geteuid() == 0:
        command, user = _command(service), service.get("user") or "root"
        groups = [f"--supp-group={group}" for group in service.words("extra_groups")]
        as_user = [find_program("runuser") or "runuser", "-u", user, *groups, "--", *command, PROBER]
        done = subprocess.run(as_user, input="", capture_output=True, text=True, errors="replace", cwd="/")
        if done.returncode:
            yield fault(f"Dovecot defers all spam: {done.stderr.strip()}", f"let {user} run {' '.join(command)}")


def _compile(dovecot: DovecotConfig, script: Path) -> str | None:
    """The compiler's complaint, if any."""
    sievec = find_program("sievec")
    if sievec is None:
        return "Dovecot's Sieve package is not installed"
    with tempfile.TemporaryDirectory() as scratch:
        command = [sievec, "-c", str(dovecot.file), str(script), f"{scratch}/compiled"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.stderr.strip().partition("\n")[0] if done.returncode else None


def _check_socket(dovecot: DovecotConfig, service: Block) -> Iterator[Finding]:
    folder = dovecot.sieve.get("sieve_pipe_socket_dir")
    wanted = dovecot.socket(folder) / SERVICE
    listeners = {dovecot.socket(name): block for name, block in service.named("unix_listener").items()}
    if not folder or wanted not in listeners:
        yield _broken(
            f"its service {SERVICE} has no socket in sieve_pipe_socket_dir",
            f"set sieve_pipe_socket_dir, and name the service's unix_listener {folder or 'THAT_FOLDER'}/{SERVICE}",
        )
    elif not wanted.is_socket():
        yield _broken(f"{wanted} does not exist", "start or reload Dovecot")
    groups = dovecot.root.block("service imap").words("extra_groups")
    for path, listener in listeners.items():
        own_group = listener.get("group") == dovecot.root.get("default_internal_group")
        if (
            own_group
            and groups
            and not any(each == listener.get("group") or "default_internal" in each for each in groups)
        ):
            yield _broken(
                f"IMAP processes cannot write to {path}",
                f"add {listener.get('group')} to the extra_groups of `service imap`",
            )
        if int(listener.get("mode") or "600", 8) & 0o002:
            yield fault(f"any local account can write to {path}, and so teach in any user's name", _REINSTALL)


def _command(service: Block) -> list[str]:
    """What Dovecot's `script` program runs, without its own options."""
    words = service.get("executable").split()[1:]
    return words[2:] if words[:1] == ["-e"] else words


def _check_program(site: Site, service: Block) -> Iterator[Finding]:
    spool = site.config.data_dir / SPOOL_FOLDER
    match _command(service):
        case [_, folder] if Path(folder).resolve() != spool.resolve():
            yield _broken(f"reports go to {folder}, but this daemon reads {spool}", f"mend that path in {SERVICE}")
        case [_, _, token, *rest] if rest or Path(token).name == "token":
            yield warning("Dovecot holds the token that reads mail, and loses moves while bayesd is down", _REINSTALL)


def _probe(site: Site, service: Block) -> Finding:
    command, message = [*_command(service)[:3], "forget", PROBER], probe_message().encode()
    user, groups = service.get("user") or "root", service.words("extra_groups")
    try:
        account = pwd.getpwnam(user)
        if os.geteuid() not in (0, account.pw_uid):
            return warning(f"Dovecot's reports were not tested, as {user} makes them", "run the doctor as root")
        identity = (
            {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups} if os.geteuid() == 0 else {}
        )
        done = subprocess.run(command, input=message, capture_output=True, env={"USER": PROBER}, cwd="/", **identity)  # type: ignore[call-overload]
    except KeyError:
        return _broken(f"its service {SERVICE} runs as {user}, and there is no such account")
    except OSError as error:
        return _broken(
            f"{user} cannot run {command[0]}: {cause(error)}", f"let {user} run it, and enter the folders above it"
        )
    if done.returncode:
        return _broken(done.stderr.decode(errors="replace").strip())
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _is_waiting(message, site.config.data_dir / SPOOL_FOLDER):
        if time.monotonic() > deadline:
            return _broken("the daemon does not read its spool", "see the daemon's log; restart it after an upgrade")
        time.sleep(0.05)
    return ok("a move in Dovecot reaches the daemon's ledger")


def _is_waiting(message: bytes, spool: Path) -> bool:
    for file in spool.glob("*.report"):
        with suppress(FileNotFoundError):
            if file.stat().st_size < 2 * len(message) and file.read_bytes().endswith(message):
                return True
    return False
