"""Attach bayesd to this host's Postfix and Dovecot. It says which way it chooses and why, shows the changes, and asks.
Then it starts the daemon, reloads the mail servers and runs the doctor. If a step fails, everything is put back.
"""

import argparse
import json
import os
import signal
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bayesd.cli.doctor import add_mail_server_arguments, show
from bayesd.cli.output import confirm, warn
from bayesd.config import SYSTEM_FILE, Config, load_config
from bayesd.errors import BayesdError, UsageError

if TYPE_CHECKING:
    from bayesd.setup.host import Host

_START_IT = "Start it after setup, and then run `bayesd doctor`."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_mail_server_arguments(parser)
    parser.add_argument("--dry-run", action="store_true", help="only show what would change")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument("--switch", action="store_true", help="end shadow mode, and begin to file spam")
    parser.add_argument("--undo", action="store_true", help="put back every file that setup changed; the store stays")
    parser.set_defaults(makes_config=True)


def run(args: argparse.Namespace, config: Config) -> int:
    from bayesd.setup.apply import carry_out
    from bayesd.setup.host import find_host
    from bayesd.setup.record import read_record, record_folder
    from bayesd.setup.survey import make_plan
    from bayesd.store.presence import running

    if args.undo and args.switch:
        raise UsageError("give --undo or --switch, not both")
    if os.geteuid() != 0 and not args.dry_run:
        raise UsageError("setup changes the mail servers' settings, so run it as root")
    if args.undo:
        return _undo(args)
    record = read_record(args.config or SYSTEM_FILE)
    postfix, dovecot = (record.host.postfix, record.host.dovecot) if record else (None, None)
    host = find_host(config, args.config, args.postfix or postfix, args.dovecot or dovecot)
    if record and record.host != host:
        raise UsageError("setup was run with other folders; give the same, or run `bayesd setup --undo` first")
    plan, stopped = make_plan(host, config, args.switch), host.stopped_servers()
    if plan.files:
        plan.reasons.append(f"Each file is kept as it was, in {record_folder(host.config_file)}.")
        plan.reasons.append("The mail servers that run with these settings are reloaded.")
    plan.left_alone += [f"{name} is not running with these settings. {_START_IT}" for name in stopped]
    can_prove = "Dovecot" not in stopped  # the doctor only reads Postfix's settings, but it talks to Dovecot
    _paragraph(f"- {reason}" for reason in plan.reasons)
    _paragraph(
        f"{name} = {json.dumps(value)}" for name, value in plan.settings.items() if not host.config_file.exists()
    )
    _paragraph(plan.differences())
    _paragraph(f"Left to you: {text}\n" for text in plan.left_alone)
    if not plan.files and running(host.data):
        print("There is nothing to change.\n")
        return _examine(host) if can_prove and not args.dry_run else os.EX_OK
    if args.dry_run or not confirm("Make these changes?", args.yes):
        return os.EX_OK

    def prove() -> None:
        if can_prove and _examine(host):
            raise BayesdError("the doctor found a fault")

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # so that these put everything back, as Ctrl-C does
    try:
        carry_out(host, plan, prove)
    except (BayesdError, OSError) as error:
        raise BayesdError(f"setup failed, and has put everything back: {error}") from None
    print("\nbayesd is attached. `bayesd learn mailboxes` teaches it, and `bayesd setup --undo` takes it out again.")
    return os.EX_OK


def _examine(host: "Host") -> int:
    from bayesd.doctor.examine import examine

    return show(examine(load_config(host.config_file, {}), host.postfix, host.dovecot), as_json=False)


def _undo(args: argparse.Namespace) -> int:
    from bayesd.setup.apply import undo
    from bayesd.setup.record import read_record

    record = read_record(args.config or SYSTEM_FILE)
    if record is None:
        print(f"There is nothing to undo: setup has not been run with {args.config or SYSTEM_FILE}.")
        return os.EX_OK
    for given, used in ((args.postfix, record.host.postfix), (args.dovecot, record.host.dovecot)):
        if given and not (
            given.absolute() == used or any(file.is_relative_to(given.resolve()) for file in record.files)
        ):
            raise UsageError(f"the setup in {record.folder} was not that of {given}; name its settings with --config")
    _paragraph(f"{'Remove' if old is None else 'Restore'}: {path}" for path, old in record.undone().items())
    _paragraph(f"Keep, since it has been edited: {path}" for path in record.files if record.is_kept(path))
    if not args.dry_run and confirm("Undo the setup?", args.yes):
        for problem in undo(record):
            warn(problem)
        print(f"The setup is undone. The store in {record.host.data}, and the account that owns it, are kept.")
    return os.EX_OK


def _paragraph(lines: Iterable[str]) -> None:
    if text := "\n".join(lines).rstrip():
        print(text.encode(errors="replace").decode(), end="\n\n", flush=True)
