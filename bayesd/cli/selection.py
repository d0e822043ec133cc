"""Choosing lessons and rules on the command line, and listing them."""

import argparse
import heapq
import re
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import get_args

from bayesd.cli.output import printable
from bayesd.engine.engine import Engine
from bayesd.engine.history import Selection
from bayesd.store.records import Lesson, Route, Rule

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def add_selection(parser: argparse.ArgumentParser) -> None:
    times = "2027-01-31, 2027-01-31T14:30 (local time, unless it has a zone), or an age such as 90m, 12h or 7d"
    parser.add_argument("--user", metavar="ADDRESS", help="only this user's lessons, and the rules for them")
    parser.add_argument("--since", metavar="TIME", type=parse_time, help=f"only from this time on: {times}")
    parser.add_argument("--until", metavar="TIME", type=parse_time, help="only before this time")
    parser.add_argument(
        "--route",
        choices=get_args(Route),
        type=str.lower,
        help="only those that came this way; auto is the filter's own",
    )


def read_selection(args: argparse.Namespace, engine: Engine) -> Selection:
    return Selection(None if args.user is None else engine.users.name(args.user), args.route, args.since, args.until)


def parse_time(text: str) -> float:
    if re.fullmatch(r"[\d.]+ ?M", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} may mean minutes or months: write 30m for minutes, or 30d for days")
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(age[1]) * _UNITS[age[2]]
    if re.fullmatch(r"@?\d{9,11}(\.\d+)?", text):
        return float(text.lstrip("@"))
    try:
        return datetime.fromisoformat(text.strip().upper()).timestamp()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time like 2027-01-31T14:30, or an age like 12h") from None


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).isoformat(timespec="seconds")


def selected(engine: Engine, selection: Selection) -> Iterator[Lesson | Rule]:
    """Newest first."""
    return heapq.merge(
        engine.history(selection), engine.rules.history(selection), key=attrgetter("stamp"), reverse=True
    )


def label_and_subject(engine: Engine, entry: Lesson | Rule) -> tuple[str, str]:
    if isinstance(entry, Rule):
        return "rule", f"{entry.effect}, for {entry.scope_name}"
    extract = engine.extract_of(entry.stamp)
    return entry.label or "forget", extract.subject.decode(errors="replace") if extract else ""


def print_entries(engine: Engine, entries: Iterable[Lesson | Rule]) -> None:
    for entry in entries:
        who = entry.user or ("(the filter)" if entry.route == "auto" else "(operator)")
        label, subject = label_and_subject(engine, entry)
        print(printable(f"{format_time(entry.time)}  {label:<6}  {entry.route:<9}  {who:<24}  {subject[:100]}"))
