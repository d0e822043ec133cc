"""Show who has a message or its near-copies and then, once confirmed, move those copies to Junk through doveadm.
Nothing is deleted, and --undo puts them back. They are learned as spam, as the operator's word.
"""

import argparse
import os

from bayesd.cli.arguments import receipt_id
from bayesd.cli.output import confirm, counted, printable, warn
from bayesd.cli.store import after_teaching, open_engine
from bayesd.config import Config
from bayesd.errors import UsageError
from bayesd.protocols.recall import Copy, Findings, Recall


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", type=receipt_id, help="from the X-Bayesd header, the log or the dashboard")
    parser.add_argument(
        "--except",
        dest="excepted",
        metavar="ID",
        type=receipt_id,
        action="append",
        default=[],
        help="leave a near-copy alone",
    )
    parser.add_argument("--undo", action="store_true", help="put recalled copies back, and withdraw the lessons")
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def run(args: argparse.Namespace, config: Config) -> int:
    if args.id in args.excepted:
        raise UsageError("--except is for near-copies, not for the message itself")
    engine = open_engine(config)
    recall = Recall(engine)
    findings = recall.find(args.id, engine.current_model().boilerplate, args.excepted)
    _show(findings)
    faults = findings.faults
    due = sum(copy.is_recalled if args.undo else copy.can_recall for copy in findings.copies)
    if not due:
        print("There is no copy to move.")
    elif confirm(f"Put {_copies(due)} back?" if args.undo else f"Move {_copies(due)} to Junk, as spam?", args.yes):
        moves = recall.put_back(findings) if args.undo else recall.move_to_junk(findings)
        faults = faults + moves.faults
        if args.undo:
            print(f"Put {_copies(len(moves.moved))} back.")
        else:
            print(f"Moved {_copies(len(moves.moved))} to Junk. To put them back: bayesd recall {args.id} --undo")
        recall.teach(moves, None if args.undo else "spam", "cli")
        after_teaching(engine)
    for fault in faults:
        warn(fault)
    return os.EX_TEMPFAIL if faults else os.EX_OK


def _show(findings: Findings) -> None:
    for message in findings.messages:
        print(printable(f"{message.id}  {message.sender[:60]}: {message.subject[:80]}"))
        for copy in (each for each in findings.copies if each.id == message.id):
            print(
                printable(f"    {copy.account:<32} {_state(copy):<9} {copy.folder}{' (recalled)' * copy.is_recalled}")
            )
    accounts = {copy.account for copy in findings.copies}
    print(f"Found {_copies(len(findings.copies))} in {counted(len(accounts), 'account')}.")
    for heading, names in (
        ("Already read by", {copy.account for copy in findings.copies if copy.is_read}),
        ("Answered or forwarded by", {copy.account for copy in findings.copies if copy.is_answered}),
        ("No copy was found for", set(findings.not_found)),
    ):
        if names:
            print(printable(f"{heading}: {', '.join(sorted(names))}"))


def _state(copy: Copy) -> str:
    return "answered" if copy.is_answered else "read" if copy.is_read else "unread"


def _copies(number: int) -> str:
    return "1 copy" if number == 1 else f"{number:,} copies"
