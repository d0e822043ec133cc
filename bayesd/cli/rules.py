"""List the allow and block rules and the levels, remove a rule, or import SpamAssassin's."""

import argparse
import os
from pathlib import Path

import msgspec

from bayesd.cli.output import printable
from bayesd.cli.rule_arguments import add_scope, add_unverified, set_rules
from bayesd.cli.rule_lists import Entry, read_list
from bayesd.cli.selection import format_time
from bayesd.cli.store import open_engine
from bayesd.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--json", action="store_true", help="list them as a JSON object a line")
    task.add_argument("--remove", metavar="SENDER", help="remove the rule for this sender")
    task.add_argument(
        "--import", dest="file", metavar="FILE", type=Path, help="take the welcomelist and blocklist lines of this file"
    )
    add_scope(parser)
    add_unverified(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    if args.remove is not None:
        return set_rules([Entry(None, args.remove)], args, config)
    if args.file:
        return set_rules(read_list(args.file, None), args, config)
    rules = open_engine(config).rules
    scope = rules.draft(None, None, args.user, args.domain).scope
    listed = [rule for rule in rules.in_force() if scope in ("", rule.scope)]
    for rule in listed:
        if args.json:
            print(msgspec.json.encode(rule.describe()).decode())
        else:
            print(printable(f"{format_time(rule.time)}  {rule.scope_name:<32}  {rule.effect}"))
    if not (listed or args.json):
        print("There are no rules.")
    return os.EX_OK
