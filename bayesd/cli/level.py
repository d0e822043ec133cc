"""Junk more or less of the doubtful mail, or none at all, for a user, a domain or the site."""

import argparse

from bayesd.cli.rule_arguments import add_scope, set_rules
from bayesd.cli.rule_lists import Entry
from bayesd.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "level",
        choices=("strict", "normal", "lenient", "off", "default"),
        type=str.lower,
        help="`default` removes the level, so that the domain's or the site's holds",
    )
    add_scope(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    return set_rules([Entry(None if args.level == "default" else args.level, None)], args, config)
