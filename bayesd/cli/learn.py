"""Set the label of each message. With `mailbox`, PATH is a Maildir tree or imaps://USER@HOST, whose folders give
the labels: Junk is spam; Inbox, Archive and Sent are ham; Trash is ignored. What is already known is left as it is.
"""

import argparse
from contextlib import ExitStack

from bayesd.cli.arguments import add_paths, path_items
from bayesd.cli.teaching import spam_first, teach
from bayesd.config import Config
from bayesd.mail.mailboxes import Folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("label", choices=("spam", "ham", "mailbox"), type=str.lower)
    add_paths(parser)
    parser.add_argument("--user", metavar="ADDRESS", help="whose word this is (default: the operator's)")


def run(args: argparse.Namespace, config: Config) -> int:
    if args.label != "mailbox":
        return teach(config, ((item, args.label) for item in path_items(args, config)), args.user, create=True)
    with ExitStack() as connections:
        folders = [folder for path in args.paths for folder in _folders(path, config, connections)]
        return teach(config, spam_first(folders), args.user, create=True)


def _folders(path: str, config: Config, connections: ExitStack) -> list[Folder]:
    if path.lower().startswith(("imap://", "imaps://")):
        from bayesd.protocols.imap import imap_folders

        return connections.enter_context(imap_folders(path, config.folders, config.limits.message_size))
    from bayesd.mail.accounts import maildir_folders

    return maildir_folders(path, config.folders, config.limits.message_size)
