"""Arguments that several commands take."""

import argparse
from collections.abc import Iterator
from itertools import chain

from bayesd.config import Config
from bayesd.mail.mailboxes import Item, items


def add_paths(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="+" if required else "*",
        help="a message, an mbox, a Maildir, a folder of messages, or - for standard input",
    )


def path_items(args: argparse.Namespace, config: Config) -> Iterator[Item]:
    """A path that does not exist is an error before any message is read."""
    return chain.from_iterable([items(path, config.limits.message_size) for path in args.paths])
