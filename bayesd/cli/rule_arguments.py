"""What `allow`, `block`, `level` and `rules` share: whom a rule is for, and recording rules with a report."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path

from bayesd.cli.output import counted, printable, warn
from bayesd.cli.rule_lists import Entry, read_list
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.errors import InputError, UsageError
from bayesd.store.records import Action, Rule


def add_scope(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--user", metavar="ADDRESS", help="for this user's mail (default: the whole site's)")
    scope.add_argument("--domain", metavar="DOMAIN", help="for the mail of every user in this domain")


def add_unverified(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--unverified", action="store_true", help="allow also mail whose From address may be forged")


def add_senders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("senders", metavar="SENDER", nargs="*", help="an address, or a domain with its subdomains")
    parser.add_argument("--import", dest="file", metavar="FILE", type=Path, help="a list of senders, one a line")
    add_scope(parser)


def set_for_senders(action: Action, args: argparse.Namespace, config: Config) -> int:
    if not (args.senders or args.file):
        raise UsageError("name a sender, or a list of them with --import")
    listed = read_list(args.file, action) if args.file else []
    return set_rules([*(Entry(action, sender) for sender in args.senders), *listed], args, config)


def set_rules(entries: Iterable[Entry], args: argparse.Namespace, config: Config) -> int:
    """A fault on the command line changes nothing. A file's faulty lines are named, and its others are taken."""
    rules, is_unverified = open_engine(config, create=True).rules, getattr(args, "unverified", False)
    drafts: dict[str, Rule] = {}
    faults: dict[str, str] = {}
    skipped = 0
    rules.draft(None, None, args.user, args.domain)  # a wrong scope is no fault of any line
    for action, sender, place in entries:
        try:
            draft = rules.draft(action, sender, args.user, args.domain, is_unverified)
            drafts[draft.sender] = draft
        except InputError as error:
            if not place:
                raise
            skipped += 1
            faults.setdefault(str(error), place)
    changed = len(rules.set(drafts.values(), "cli"))
    for fault, place in faults.items():
        warn(f"{place}: {fault}")
    if len(drafts) == 1 and not skipped:
        print(printable(_outcome(draft, bool(changed))))
    else:
        print(f"{counted(changed, 'rule')} set, {len(drafts) - changed:,} unchanged, {skipped:,} skipped.")
    return os.EX_DATAERR if skipped else os.EX_OK


def _outcome(rule: Rule, changed: bool) -> str:
    if rule.action:
        return f"{'From now on' if changed else 'As before'}: {rule.effect} for {rule.scope_name}."
    if not changed:
        raise InputError(f"{rule.scope_name} has no {rule.subject}; `bayesd rules` lists whom each rule is for")
    return f"Removed the {rule.subject} of {rule.scope_name}."
