"""Remove what the store holds of a user: their lessons, the operator's lessons on their mail, and receipts."""

import argparse
import os

from bayesd.cli.output import confirm, counted
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.engine.history import Selection
from bayesd.store.presence import yield_to_mail


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="ADDRESS", required=True, help="whom to erase")
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def run(args: argparse.Namespace, config: Config) -> int:
    engine = open_engine(config)
    user = engine.users.name(args.user)
    yield_to_mail(config.data_dir)
    given = {lesson.stamp for lesson in engine.history(Selection(user))}
    held = {lesson.stamp for lesson in engine.history(Selection(person=user))} | engine.taught_from_mail_of(user)
    imported = (
        f", and {len(held - given):,} of the operator's and the filter's lessons hold their mail"
        if held - given
        else ""
    )
    print(f"{user} has given {counted(len(given), 'lesson')}{imported}.")
    if confirm("Erase them, and that user's receipts?", args.yes):
        with engine.rewriting():
            lessons, receipts = engine.erase(user)
        print(f"Erased {counted(lessons, 'lesson')} and {counted(receipts, 'receipt')} from {config.data_dir}.")
    return os.EX_OK
