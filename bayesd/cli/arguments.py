"""Arguments that several commands take."""

import argparse
import re
from collections.abc import Iterator
from itertools import chain

from bayesd.config import Config
from bayesd.mail.mailboxes import Item, items


def add_paths(parser: argparse.ArgumentParser, more_help: str = "", *, required: bool = True) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="+" if required else "*",
        help=f"a message, an mbox, a Maildir, a folder of messages, or - for standard input{more_help}",
    )


def path_items(args: argparse.Namespace, config: Config) -> Iterator[Item]:
    """A path that does not exist is an error before any message is read."""
    return chain.from_iterable([items(path, config.limits.message_size) for path in args.paths])


def receipt_id(text: str) -> str:
    """The id may be pasted with the rest of our header, or of a log line."""
    found = re.search(r"\b[0-9a-f]{48}\b", text.lower())
    return found[0] if found else text
