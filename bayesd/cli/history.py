"""List lessons, newest first: when, which label, by which route, who, and the message's subject."""

import argparse
import os

import msgspec

from bayesd.cli.selection import add_selection, print_lessons, read_selection, subject_of
from bayesd.cli.store import open_engine
from bayesd.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--limit", metavar="N", type=int, default=0, help="list at most this many (default: all)")
    parser.add_argument("--json", action="store_true", help="a JSON object a line")


def run(args: argparse.Namespace, config: Config) -> int:
    engine = open_engine(config)
    lessons = engine.history(read_selection(args, engine), max(args.limit, 0) or None)
    if not args.json:
        print_lessons(engine, lessons)
        return os.EX_OK
    for lesson in lessons:
        fields = {
            "time": lesson.time,
            "user": lesson.user or None,
            "route": lesson.route,
            "label": lesson.label or "forget",
            "identity": lesson.identity.hex(),
            "subject": subject_of(engine, lesson),
        }
        print(msgspec.json.encode(fields).decode())
    return os.EX_OK
