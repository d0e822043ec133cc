"""Show the selected lessons and rules and then, once confirmed, leave everything as if they had never been given."""

import argparse
import os

from msgspec.structs import replace

from bayesd.cli.output import confirm, counted
from bayesd.cli.selection import add_selection, print_entries, read_selection, selected
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.engine.history import Selection
from bayesd.errors import UsageError
from bayesd.store.presence import yield_to_mail
from bayesd.store.records import Rule

_PREVIEWED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def run(args: argparse.Namespace, config: Config) -> int:
    engine = open_engine(config)
    selection = read_selection(args, engine)
    if selection == Selection():
        raise UsageError("say which lessons to undo, with --user, --route, --since or --until")
    selection = replace(selection, with_automatic=True)
    yield_to_mail(config.data_dir)
    is_rule = {entry.stamp: isinstance(entry, Rule) for entry in selected(engine, selection)}
    if not is_rule:
        print("No lesson matches.")
        return os.EX_OK
    stamps, rules = [*is_rule], sum(is_rule.values())
    counts = {"lesson": len(stamps) - rules, "rule": rules}
    what = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    print(f"{what} to undo{', the latest being' if len(stamps) > _PREVIEWED else ''}:")
    print_entries(engine, selected(engine, Selection(stamps=frozenset(stamps[:_PREVIEWED]))))
    if confirm("Undo them?", args.yes):
        with engine.rewriting():
            engine.undo(stamps)
        print(f"Undid {what} in {config.data_dir}.")
    return os.EX_OK
