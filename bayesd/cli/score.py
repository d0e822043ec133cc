"""Print a line for each message: its verdict, its probability of being spam, and where it is."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import msgspec

from bayesd.cli.arguments import add_paths, path_items
from bayesd.cli.ask import ask_daemon
from bayesd.cli.output import printable, progress, warn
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
    results: Iterable[tuple[str, Score] | str] = _scores(path_items(args, config), config, args.user)
    if not sys.stdout.isatty():  # else the lines are progress enough
        results = progress(results, None, "scoring")
    code = os.EX_OK
    for result in results:
        if isinstance(result, str):
            warn(f"skipped {result}")
            code = os.EX_DATAERR
        else:
            sys.stdout.write(_line(*result, args.json))
    return code


def _scores(items: Iterator[Item], config: Config, user: str | None) -> Iterator[tuple[str, Score] | str]:
    first = list(islice(items, 2))
    if len(first) == 1:
        with suppress(InputError):
            if answer := ask_daemon(config, Question(first[0].read(), user, is_delivery=False)):
                return iter([(first[0].source, answer.score)])
    from bayesd.cli.scoring import score_items

    return score_items(chain(first, items), config, user)


def _line(source: str, score: Score, as_json: bool) -> str:
    source = printable(source)
    if not as_json:
        return f"{score.verdict:<6} {score.probability:.4f} {source}\n"
    fields = {"source": source, "verdict": score.verdict, "probability": score.probability, "log_odds": score.log_odds}
    return msgspec.json.encode(fields).decode() + "\n"
