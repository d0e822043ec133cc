"""The settings, the data folder and the model."""

import os
import pwd
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bayesd.config import MB
from bayesd.doctor.findings import Finding, fault, ok, warning
from bayesd.doctor.site import Site
from bayesd.engine.engine import Engine
from bayesd.engine.users import UserNames
from bayesd.errors import ConfigError

_LITTLE_SPACE = 200 * MB


def check_settings(site: Site) -> Iterator[Finding]:
    config, daemon = site.config, site.daemon
    try:
        UserNames(config.users)
    except ConfigError as error:
        yield fault(str(error), "mend that file, or the setting users.alias_file")
    else:
        yield ok("the settings are valid")
    for section in ("scoring", "users"):
        if daemon and getattr(daemon, section) != getattr(config, section):
            yield warning(
                f"the daemon runs with other [{section}] settings than commands read",
                f"give both the same --config; after a change, reload the daemon: kill -HUP {daemon.pid}",
            )
    if config.headers.shadow:
        yield warning(
            "shadow mode is on, so no mail is flagged as spam", "when the trial is over, unset headers.shadow"
        )


def check_access(folder: Path) -> Finding | None:
    """Without access to the data folder, a running daemon would seem to be down."""
    try:
        next(folder.iterdir(), None)
    except PermissionError:
        return fault(f"{folder} is closed to this user", "run the doctor as the daemon's user, or as root")
    except OSError:
        pass  # opening the store says what is wrong
    return None


def check_permissions(folder: Path) -> Iterator[Finding]:
    if not folder.is_dir():
        return  # opening the store says what to do
    owner, quoted = folder.stat().st_uid, shlex.quote(str(folder))
    name = _user_name(owner)
    entries = {"the folder": folder.stat(), **dict(_files(folder))}
    # A folder that others may list gives nothing away, so long as its files are closed to them.
    exposed = [entry for entry, found in entries.items() if found.st_mode & (0o022 if entry == "the folder" else 0o066)]
    strangers = [entry for entry, found in entries.items() if owner not in (found.st_uid, 0)]
    read_only = [
        entry for entry, found in entries.items() if not found.st_mode & stat.S_IWUSR and not entry.endswith("token")
    ]
    problems = [
        (exposed, "the store holds private mail, but other users have access to", f"chmod -R go= {quoted}"),
        (strangers, f"{name} owns the store, but not", f"chown -R {name} {quoted}"),
        (read_only, "its owner cannot write to", f"chmod -R u+w {quoted}"),
    ]
    for names, text, fix in problems:
        if names:
            yield fault(f"{text} {', '.join(names)}", fix)
    if not any(names for names, _, _ in problems):
        yield ok(f"{folder} is private to {name}")


def check_model(engine: Engine) -> Iterator[Finding]:
    state = engine.status()
    if state.free_bytes < _LITTLE_SPACE:
        report = warning if state.free_bytes > _LITTLE_SPACE // 20 else fault
        yield report(
            f"the store's disk has {state.free_bytes // MB} MB free, and feedback is deferred once it is full",
            "free some space, or lower store.receipt_mb",
        )
    if state.advice:
        yield warning(f"every verdict is unsure, with {state.spam:,} spam and {state.ham:,} ham taught", state.advice)
    else:
        yield ok(f"the model has learned {state.spam:,} spam and {state.ham:,} ham")


def _files(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    for path in sorted(folder.iterdir()):
        with suppress(FileNotFoundError):  # a draft, renamed meanwhile
            if path.is_file():
                yield path.name, path.stat()


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
