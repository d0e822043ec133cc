"""Print a line for each message: its verdict, its probability of being spam, and where it is."""

import argparse
import io
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice

import msgspec

from bayesd.chunks import BULK_SIZE, chunked
from bayesd.cli.arguments import add_paths, path_items
from bayesd.cli.ask import ask_daemon
from bayesd.cli.output import printable, progress
from bayesd.config import Config
from bayesd.errors import InputError
from bayesd.mail.mailboxes import Item
from bayesd.protocols.control_codec import Question
from bayesd.verdict import Score


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--user", metavar="ADDRESS", help="give this user's verdict (default: the site's)")
    parser.add_argument("--json", action="store_true", help="a JSON object a line")


def run(args: argparse.Namespace, config: Config) -> int:
    items = path_items(args, config)
    first = list(islice(items, 2))
    if len(first) == 1:
        with suppress(InputError):
            if answer := ask_daemon(config, Question(first[0].read(), args.user, is_delivery=False)):
                _print(first[0].source, answer.score, args.json)
                return os.EX_OK
    return _score_here(chain(first, items), args, config)


def _score_here(items: Iterable[Item], args: argparse.Namespace, config: Config) -> int:
    from bayesd.cli.reading import Readings
    from bayesd.mail.extract import extract_all

    tagged = ((item, item.source) for item in items)
    readings = Readings(lambda raws: extract_all(raws, config.senders.authserv_ids), tagged)

    from bayesd.cli.store import open_for_scoring

    engine = open_for_scoring(config)
    user = engine.users.name(args.user)
    is_watched = sys.stdout.isatty()
    if not is_watched and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(write_through=False)  # containers set PYTHONUNBUFFERED, which costs a write a line
    for bundle in chunked(readings if is_watched else progress(readings, None, "scoring"), BULK_SIZE):
        scores = engine.score_all([reading for reading, _ in bundle], [[user]] * len(bundle))
        for (_, source), [score] in zip(bundle, scores, strict=True):
            _print(source, score, args.json)
    return readings.exit_code


def _print(source: str, score: Score, as_json: bool) -> None:
    source = printable(source)
    if as_json:
        sys.stdout.write(msgspec.json.encode({"source": source, **score.describe()}).decode() + "\n")
    else:
        sys.stdout.write(f"{score.verdict:<6} {score.probability:.4f} {source}\n")
