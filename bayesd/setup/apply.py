"""Carrying a plan out, and undoing it.

The daemon is up before Dovecot and Postfix are told of it, and they let go of it before it stops.
"""

import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from bayesd.errors import BayesdError
from bayesd.setup.commands import run
from bayesd.setup.host import UNIT, Host
from bayesd.setup.plan import Plan, as_bytes
from bayesd.setup.record import Contents, Record, content, put, read_record, remove_empty
from bayesd.store.presence import running


def carry_out(host: Host, plan: Plan, prove: Callable[[], None]) -> None:
    """If a step or the proof fails, everything is put back as it was before this call."""
    record = read_record(host.config_file) or Record(host)
    is_running = bool(running(host.data))
    record.started_daemon |= not is_running
    changes: Contents = {path: as_bytes(text) for path, text in plan.files.items()}
    own, dovecot, postfix = _by_server(host, changes)
    with ExitStack() as back:
        _put(record.entering(changes), back)
        if not host.has_account:
            host.make_account()
            back.callback(_try, run, "userdel", host.account)
        if not host.data.exists():
            back.callback(shutil.rmtree, host.data, ignore_errors=True)
        host.make_store_folder()
        if is_running and own:
            back.callback(_try, host.reload_daemon)
        _put(own, back)
        if not is_running:
            back.callback(host.stop_daemon)
            host.start_daemon()
        elif own:
            host.reload_daemon()
        if dovecot:
            back.callback(_try, _reload_dovecot, host, dovecot)
            _put(dovecot, back)
            back.callback(_remove_compiled, dovecot)
            _reload_dovecot(host, dovecot)
        if postfix:
            back.callback(_try, host.reload_postfix)
            _put(postfix, back)
            host.reload_postfix()
        prove()
        back.pop_all()


def undo(record: Record) -> Iterator[str]:
    """Yields what could not be done. A server that is stopped reads the restored files when it starts."""
    host = record.host
    own, dovecot, postfix = _by_server(host, record.undone())
    _remove_compiled(dovecot)
    list(put(postfix | dovecot))
    if postfix:
        yield from _try(host.reload_postfix)
    if dovecot:
        yield from _try(_reload_dovecot, host, dovecot)
    if record.started_daemon:
        host.stop_daemon()
    list(put(own))
    yield from _try(host.reload_daemon)
    if UNIT in own:
        yield from _try(run, "systemctl", "daemon-reload")
    record.remove()


def _by_server(host: Host, changes: Contents) -> tuple[Contents, Contents, Contents]:
    """The daemon's files, Dovecot's and Postfix's."""
    own: Contents = {}
    dovecot: Contents = {}
    postfix: Contents = {}
    postfix_files = host.postfix_files()
    for path, new in changes.items():
        if path in (host.config_file.resolve(), UNIT.resolve()):
            own[path] = new
        else:
            (postfix if path in postfix_files else dovecot)[path] = new
    return own, dovecot, postfix


def _put(changes: Contents, back: ExitStack) -> None:
    earlier, made = {path: content(path) for path in changes}, list[Path]()
    back.callback(remove_empty, made)
    back.callback(lambda: list(put(earlier)))
    made += put(changes)


def _reload_dovecot(host: Host, changed: Collection[Path]) -> None:
    """Mail processes cannot save a compiled script in the settings' folder, so that is done for them."""
    for script in changed:
        if script.suffix == ".sieve" and script.exists():
            host.run_dovecot("sievec", script)
    host.reload_dovecot()


def _remove_compiled(changed: Iterable[Path]) -> None:
    for script in changed:
        if script.suffix == ".sieve":
            script.with_suffix(".svbin").unlink(missing_ok=True)


def _try(step: Callable[..., object], *arguments: object) -> list[str]:
    """For a step on the way back, whose failure must not stop the others. Gives its error, if any."""
    try:
        step(*arguments)
    except BayesdError as error:
        return [str(error)]
    return []
