"""Withdraw the label that a user, or the operator, gave each message. Other people's labels on it stay."""

import argparse

from bayesd.cli.arguments import add_paths, path_items
from bayesd.cli.teaching import Word, teach
from bayesd.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--user", metavar="ADDRESS", help="whose label to withdraw (default: the operator's)")


def run(args: argparse.Namespace, config: Config) -> int:
    return teach(config, ((item, Word(None)) for item in path_items(args, config)), args.user, create=False)
