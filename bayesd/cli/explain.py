"""bayesd explain: the evidence for a verdict."""

import argparse
from collections.abc import Iterator
from contextlib import closing

import msgspec

from bayesd.cli.arguments import add_paths, path_items
from bayesd.cli.output import printable
from bayesd.cli.reading import Readings
from bayesd.cli.store import open_for_scoring
from bayesd.config import Config
from bayesd.engine.explain import PERSONAL, Explanation, explain
from bayesd.errors import InputError
from bayesd.mail.extract import extract

_TEXT_WIDTH = 80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--user", metavar="ADDRESS", help="explain this user's verdict, not the site's")
    parser.add_argument("--json", action="store_true", help="print one JSON object a message")


def run(args: argparse.Namespace, config: Config) -> int:
    items = ((item, item.source) for item in path_items(args, config))
    readings, explained = Readings(lambda raw: extract(raw, config.senders.authserv_ids), items), 0
    with closing(open_for_scoring(config)) as engine:
        user = engine.users.name(args.user)
        for reading, source in readings:
            explanation = explain(engine, reading, user)
            if args.json:
                print(_as_json(source, explanation))
            else:
                print("\n" * bool(explained) + "\n".join(_lines(source, explanation, engine.current_model().missing())))
            explained += 1
    if not (explained or readings.skipped):
        raise InputError(f"there are no messages in {printable(', '.join(args.paths))}")
    return readings.exit_code


def _as_json(source: str, explanation: Explanation) -> str:
    source, cutoff = source.encode(errors="replace").decode(), explanation.score.cutoff
    return msgspec.json.encode({"source": source, **explanation.describe(), "cutoff": cutoff}).decode()


def _lines(source: str, explanation: Explanation, missing: str | None) -> Iterator[str]:
    score = explanation.score
    yield f"{printable(source)}: {score.verdict}, probability {score.probability:.4f}"
    if missing:
        yield f"The site's verdicts are unsure until it has learned more {missing}."
    yield f"\n{'weight':>8} {'spams':>7} {'hams':>7}  {'where':<8} evidence"
    for each in explanation.evidence:
        text = each.text if len(each.text) <= _TEXT_WIDTH else each.text[: _TEXT_WIDTH - 3] + "..."
        yield f"{each.weight:+8.2f} {each.spam:7} {each.ham:7}  {each.field:<8} {printable(text)}"
    for name, weight in explanation.rest:
        if abs(weight) >= 0.005 or name == PERSONAL:
            yield f"{weight:+8.2f} {'':16} {name}"
    yield f"{score.log_odds:+8.2f} {'':16} total, in log-odds; spam from {score.cutoff:+.2f}"
