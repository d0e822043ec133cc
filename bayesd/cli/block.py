"""Always junk mail that has this sender in From or in the envelope."""

import argparse

from bayesd.cli.rule_arguments import add_senders, set_for_senders
from bayesd.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_senders(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    return set_for_senders("block", args, config)
