"""Set the label of each message. With `mailbox`, PATH is a Maildir tree or imaps://USER@HOST, whose folders give
the labels: Junk is spam; Inbox, Archive and Sent are ham; Trash is ignored. What is already known is left as it is.
"""

import argparse
from collections.abc import Iterator
from itertools import chain

from bayesd.cli.arguments import add_paths, path_items
from bayesd.cli.teaching import teach
from bayesd.config import Config
from bayesd.mail.mailboxes import Item
from bayesd.verdict import Label


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("label", choices=("spam", "ham", "mailbox"), type=str.lower)
    add_paths(parser)
    parser.add_argument("--user", metavar="ADDRESS", help="whose word this is (default: the operator's)")


def run(args: argparse.Namespace, config: Config) -> int:
    labelled: Iterator[tuple[Item, Label]]
    if args.label == "mailbox":
        labelled = chain.from_iterable([_mailbox(path, config) for path in args.paths])
    else:
        labelled = ((item, args.label) for item in path_items(args, config))
    return teach(config, labelled, args.user, create=True)


def _mailbox(path: str, config: Config) -> Iterator[tuple[Item, Label]]:
    if path.lower().startswith(("imap://", "imaps://")):
        from bayesd.protocols.imap import imap_items

        return imap_items(path, config.folders, config.limits.message_size)
    from bayesd.mail.accounts import labelled_items

    return labelled_items(path, config.folders, config.limits.message_size)
