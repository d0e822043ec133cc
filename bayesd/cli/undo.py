"""Show the selected lessons and then, once confirmed, leave the model as if they had never been given."""

import argparse
import os

from bayesd.cli.output import confirm, counted
from bayesd.cli.selection import add_selection, print_lessons, read_selection
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.engine.history import Selection
from bayesd.errors import UsageError
from bayesd.store.presence import yield_to_mail

_PREVIEWED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def run(args: argparse.Namespace, config: Config) -> int:
    engine = open_engine(config)
    selection = read_selection(args, engine)
    if selection == Selection():
        raise UsageError("say which lessons to undo, with --user, --route, --since or --until")
    yield_to_mail(config.data_dir)
    stamps = [lesson.stamp for lesson in engine.history(selection)]
    if not stamps:
        print("No lesson matches.")
        return os.EX_OK
    print(f"{counted(len(stamps), 'lesson')} to undo{', the latest being' if len(stamps) > _PREVIEWED else ''}:")
    print_lessons(engine, engine.history(Selection(stamps=frozenset(stamps[:_PREVIEWED]))))
    if confirm("Undo them?", args.yes):
        with engine.rewriting():
            undone = engine.undo(stamps)
        print(f"Undid {counted(undone, 'lesson')} in {config.data_dir}.")
    return os.EX_OK
