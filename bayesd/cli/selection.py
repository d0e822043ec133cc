"""Choosing lessons on the command line, and listing them."""

import argparse
import re
import time
from collections.abc import Iterable
from datetime import datetime
from typing import get_args

from bayesd.cli.output import printable
from bayesd.engine.engine import Engine
from bayesd.engine.history import Selection
from bayesd.store.records import Lesson, Route

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def add_selection(parser: argparse.ArgumentParser) -> None:
    times = "2027-01-31, 2027-01-31T14:30 (local time, unless it has a zone), or an age such as 90m, 12h or 7d"
    parser.add_argument("--user", metavar="ADDRESS", help="only this user's lessons")
    parser.add_argument("--since", metavar="TIME", type=parse_time, help=f"only from this time on: {times}")
    parser.add_argument("--until", metavar="TIME", type=parse_time, help="only before this time")
    parser.add_argument("--route", choices=get_args(Route), type=str.lower, help="only those that came this way")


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


def subject_of(engine: Engine, lesson: Lesson) -> str:
    extract = engine.extract_of(lesson.stamp)
    return extract.subject.decode(errors="replace") if extract else ""


def print_lessons(engine: Engine, lessons: Iterable[Lesson]) -> None:
    for lesson in lessons:
        who, subject = lesson.user or "(operator)", subject_of(engine, lesson)[:70]
        print(
            printable(
                f"{format_time(lesson.time)}  {lesson.label or 'forget':<6}  {lesson.route:<9}  {who:<24}  {subject}"
            )
        )
