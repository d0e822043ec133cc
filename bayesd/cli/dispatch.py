"""From the command line to a command. Only the chosen one's module is imported, so each starts as quickly as it can."""

import argparse
import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from bayesd import __version__
from bayesd.config import Config, load_config

COMMANDS = {
    "setup": "attach the daemon to this host's Postfix and Dovecot",
    "serve": "run the daemon",
    "demo": "watch the daemon learn, on sample mail and a scratch store",
    "learn": "teach messages as spam or ham, or whole mailboxes by their folders",
    "forget": "withdraw the label of messages",
    "score": "print a verdict for each message",
    "filter": "add our headers to one message, from standard input to standard output",
    "explain": "show the evidence for a verdict",
    "allow": "never junk a sender",
    "block": "always junk a sender",
    "level": "be stricter or more lenient, or junk nothing, for a user or a domain",
    "rules": "list, remove or import rules",
    "status": "say what the store holds, and what the model still needs",
    "history": "list lessons and changes of rules",
    "undo": "withdraw lessons and rules by user, route or time",
    "erase": "remove a user's lessons, rules and receipts",
    "recall": "move a delivered message and its near-copies to Junk",
    "evaluate": "replay labelled mail and measure the accuracy",
    "doctor": "check the whole set-up, and name the fix for each fault",
    "check": "verify that the counts agree with the ledger",
    "backup": "copy the ledger to a file, also while the daemon runs",
    "restore": "make a store from a backup or an export",
    "export": "print the ledger as JSON lines",
}


class _Parser(argparse.ArgumentParser):
    usage_exit_code = os.EX_USAGE

    def error(self, message: str) -> NoReturn:
        self.exit(self.usage_exit_code, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


def run_command(name: str, usage_exit_code: int) -> int:
    if name not in COMMANDS:
        overview, _ = overview_parser()
        overview.parse_args(sys.argv[1:] or ["--help"])
        overview.error("the command comes first")
    command = import_module(f"bayesd.cli.{name}")
    gc.freeze()  # or Python would search and take apart the modules as it exits: a tenth of a short command's time
    parser = _Parser(f"bayesd {name}", allow_abbrev=False)
    parser.usage_exit_code = usage_exit_code
    add_command(parser, command)
    args = parser.parse_intermixed_args(sys.argv[2:])
    code: int = command.run(args, read_config(args))
    return code


def add_command(parser: argparse.ArgumentParser, command: ModuleType) -> None:
    parser.description = command.__doc__
    command.add_arguments(parser)
    parser.add_argument(
        "--config", metavar="FILE", type=Path, help="settings (default: /etc/bayesd/bayesd.toml, if any)"
    )
    parser.add_argument(
        "--data", metavar="DIR", help="the store's folder (default: the setting `data`, or ~/.local/share/bayesd)"
    )


def read_config(args: argparse.Namespace) -> Config:
    """The file's settings, overridden by every flag whose `dest` names one."""
    flags = {name: value for name, value in vars(args).items() if value is not None}
    is_to_be_made = flags.get("makes_config") and args.config and not args.config.exists()
    file = Path(os.devnull) if is_to_be_made else args.config
    return load_config(file, {name: value for name, value in flags.items() if "." in name or name == "data"})


def overview_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """With an empty parser for each command, which the man page fills."""
    parser = _Parser("bayesd", description="A spam filter daemon that learns as mail streams through it.")
    parser.add_argument("--version", action="version", version=f"bayesd {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    return parser, {name: commands.add_parser(name, help=summary) for name, summary in COMMANDS.items()}
