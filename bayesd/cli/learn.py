"""Set the label of each message. With `mailbox`, PATH is one account: a Maildir tree, a mail client's folders, Google
Takeout's mbox or imaps://USER@HOST. Its folders give the labels: Junk is spam; Inbox, Archive and Sent are ham. Trash,
unread ham, and mail that is still where bayesd filed it are left out. What is already known is left as it is.
"""

import argparse
from contextlib import ExitStack

from bayesd.cli.arguments import add_paths, path_items
from bayesd.cli.teaching import teach
from bayesd.config import Config
from bayesd.mail.accounts import Folder, account_folders
from bayesd.mail.evidence import LABELLED_OTHERWISE, UNREAD, Sifter

_ADVICE = {
    UNREAD: "If unread mail is known to be wanted, teach its folder with `bayesd learn ham`.",
    LABELLED_OTHERWISE: "`bayesd learn mailbox` learns Google Takeout's mail by its labels.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("label", choices=("spam", "ham", "mailbox"), type=str.lower)
    add_paths(parser)
    parser.add_argument("--user", metavar="ADDRESS", help="whose word this is (default: the operator's)")


def run(args: argparse.Namespace, config: Config) -> int:
    sifter = Sifter(config.folders)
    with ExitStack() as connections:
        if args.label == "mailbox":
            labelled = sifter.by_folder([each for path in args.paths for each in _folders(path, config, connections)])
        else:
            labelled = ((item, args.label) for item in sifter.with_label(args.label, path_items(args, config)))
        code = teach(config, labelled, args.user, create=True)
    if sifter.left_out:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sifter.left_out.most_common())
        print(f"Left out: {reasons}.", *(_ADVICE[reason] for reason in _ADVICE if reason in sifter.left_out))
    return code


def _folders(path: str, config: Config, connections: ExitStack) -> list[Folder]:
    if path.lower().startswith(("imap://", "imaps://")):
        from bayesd.protocols.imap import imap_folders

        return connections.enter_context(imap_folders(path, config.folders, config.limits.message_size))
    return account_folders(path, config.folders, config.limits.message_size)
