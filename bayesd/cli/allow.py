"""Never junk mail from a sender, so long as the site's mail server has found that it really is from them."""

import argparse

from bayesd.cli.rule_arguments import add_senders, add_unverified, set_for_senders
from bayesd.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_senders(parser)
    add_unverified(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    return set_for_senders("allow", args, config)
