"""List lessons and changes of rules, newest first: when, which label, by which route, who, and the subject."""

import argparse
import os
from itertools import islice

import msgspec

from bayesd.cli.selection import add_selection, label_and_subject, print_entries, read_selection, selected
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.store.records import Rule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--limit", metavar="N", type=int, default=0, help="list at most this many (default: all)")
    parser.add_argument("--json", action="store_true", help="a JSON object a line")


def run(args: argparse.Namespace, config: Config) -> int:
    engine = open_engine(config)
    entries = islice(selected(engine, read_selection(args, engine)), max(args.limit, 0) or None)
    if not args.json:
        print_entries(engine, entries)
        return os.EX_OK
    for entry in entries:
        label, subject = label_and_subject(engine, entry)
        fields = {
            "stamp": entry.stamp.hex(),
            "time": entry.time,
            "user": entry.user or None,
            "route": entry.route,
            "label": label,
            "subject": subject,
            **({"rule": entry.describe()} if isinstance(entry, Rule) else {"identity": entry.identity.hex()}),
        }
        print(msgspec.json.encode(fields).decode())
    return os.EX_OK
