"""Set the label of each message. With `mailbox`, PATH is one account: a Maildir tree, a mail client's folders, Google
Takeout's mbox or imaps://USER@HOST. Its folders give the labels: Junk is spam; Inbox, Archive and Sent are ham. Trash,
unread ham, and mail that is still where bayesd filed it are left out. What is already known is left as it is.
With `mailboxes`, every account's newest mail is learned under its own name. PATH is then a pattern such as
'/var/vmail/{domain}/{user}/Maildir'; with none, the accounts and their mail come from Dovecot.
"""

import argparse
import os
from contextlib import ExitStack

from bayesd.cli.arguments import add_paths
from bayesd.cli.output import printable
from bayesd.cli.teaching import Word, teach
from bayesd.config import Config
from bayesd.engine.users import UserNames
from bayesd.errors import UsageError
from bayesd.mail.accounts import Folder, account_folders
from bayesd.mail.evidence import LABELLED_OTHERWISE, UNREAD, Sifter
from bayesd.mail.mailboxes import items
from bayesd.mail.owners import owner_of
from bayesd.verdict import Label

_ADVICE = {
    UNREAD: "If unread mail is known to be wanted, teach its folder with `bayesd learn ham`.",
    LABELLED_OTHERWISE: "`bayesd learn mailbox` learns Google Takeout's mail by its labels.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("label", choices=("spam", "ham", "mailbox", "mailboxes"), type=str.lower)
    add_paths(parser, required=False)
    whose = parser.add_mutually_exclusive_group()
    whose.add_argument("--user", metavar="ADDRESS", help="whose word this is (default: the operator's)")
    whose.add_argument("--owner", metavar="ADDRESS", help="whose mail the operator is teaching, for `bayesd erase`")
    parser.add_argument(
        "--per-account", metavar="N", type=int, help="with mailboxes: the most spam, and ham, to learn from one account"
    )
    parser.add_argument(
        "--except", dest="excepted", metavar="ACCOUNT", action="append", default=[], help="with mailboxes: leave it out"
    )


def run(args: argparse.Namespace, config: Config) -> int:
    sifter = Sifter(config.folders)
    if args.label == "mailboxes":
        if args.user is not None or args.owner is not None:
            raise UsageError("mailboxes learns each account under its own name, and takes no --user or --owner")
        if args.per_account is not None and args.per_account < 1:
            raise UsageError("--per-account must be 1 or more")
        from bayesd.cli.learn_mailboxes import learn_mailboxes

        code = learn_mailboxes(config, args.paths, args.excepted, args.per_account, sifter)
    elif args.per_account is not None or args.excepted:
        raise UsageError("--per-account and --except go with `bayesd learn mailboxes`")
    elif not args.paths:
        raise UsageError("name a PATH to learn from (see `bayesd learn --help`)")
    else:
        code = _learn_paths(args, config, sifter)
    if sifter.left_out:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sifter.left_out.most_common())
        print(f"Left out: {reasons}.", *(_ADVICE[reason] for reason in _ADVICE if reason in sifter.left_out))
    return code


def _learn_paths(args: argparse.Namespace, config: Config, sifter: Sifter) -> int:
    """A path that does not exist is an error before any message is read."""
    named = args.owner is not None and UserNames(config.users).name(args.owner)
    owners = set[str]()

    def word(label: Label, found: str) -> Word:
        owners.add(owner := "" if args.user is not None else named or found)
        return Word(label, owner)

    with ExitStack() as connections:
        if args.label == "mailbox":
            folders = [each for path in args.paths for each in _folders(path, config, connections)]
            words = ((item, word(folder.label, folder.owner)) for item, folder in sifter.by_folder(folders))
        else:
            sources = [(items(path, config.limits.message_size), owner_of(path) or "") for path in args.paths]
            words = (
                (item, word(args.label, owner))
                for mail, owner in sources
                for item in sifter.with_label(args.label, mail)
            )
        code = teach(config, words, args.user, create=True, by_folder=args.label == "mailbox")
    if len(owners) == 1 and "@" in (owner := owners.pop()):
        print(printable(f"This is {owner}'s mail: erasing that user will remove it."))
    return code


def _folders(path: str, config: Config, connections: ExitStack) -> list[Folder]:
    if path.lower().startswith(("imap://", "imaps://")):
        from bayesd.protocols.imap import imap_folders

        return connections.enter_context(imap_folders(path, config.folders, config.limits.message_size))
    # Where the path names no owner, it still keeps this account's lessons apart from the others'.
    owner = owner_of(path) or os.path.realpath(path)
    return [each._replace(owner=owner) for each in account_folders(path, config.folders, config.limits.message_size)]
