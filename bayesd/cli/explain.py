"""Say what decided a verdict, and show the evidence."""

import argparse
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

import msgspec

from bayesd.cli.arguments import add_paths, path_items, receipt_id
from bayesd.cli.output import printable
from bayesd.cli.reading import Readings
from bayesd.cli.selection import format_time
from bayesd.cli.store import open_for_scoring
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.engine.explain import PERSONAL, Explanation, explain
from bayesd.errors import InputError
from bayesd.mail.extract import Extract, extract_all
from bayesd.store.receipts import Receipt, parse_id
from bayesd.store.records import unpack_extract
from bayesd.verdict import OPERATOR

_TEXT_WIDTH = 80
_MODEL = "the site's model"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "; or the id in a message's X-Bayesd header")
    parser.add_argument("--user", metavar="ADDRESS", help="explain this user's verdict, not the site's")
    parser.add_argument("--json", action="store_true", help="print one JSON object a message")


def run(args: argparse.Namespace, config: Config) -> int:
    ids = [found for path in args.paths if parse_id(found := receipt_id(path)) and not os.path.lexists(path)]
    args.paths = [path for path in args.paths if receipt_id(path) not in ids]
    items = ((item, item.source) for item in path_items(args, config))
    readings, explained = Readings(lambda raws: extract_all(raws, config.senders.authserv_ids), items), 0
    with closing(open_for_scoring(config)) as engine:
        scanned = (_find_scanned(engine, each) for each in ids)
        for extracted, source, receipt in chain(scanned, ((*each, None) for each in readings)):
            only_recipient = receipt.users[0] if receipt and len(receipt.users) == 1 else OPERATOR
            user = only_recipient if args.user is None else engine.users.name(args.user)
            explanation = explain(engine, extracted, user)
            if args.json:
                print(_as_json(source, explanation, receipt))
            else:
                lines = _lines(source, explanation, engine.current_model().missing())
                print("\n" * bool(explained) + "\n".join(chain(_as_scanned(receipt) if receipt else (), lines)))
            explained += 1
    if not (explained or readings.skipped):
        raise InputError(f"there are no messages in {printable(', '.join(args.paths))}")
    return readings.exit_code


def _find_scanned(engine: Engine, wanted: str) -> tuple[Extract, str, Receipt]:
    if not (stored := engine.receipts.get(wanted)):
        raise InputError(
            f"there is no receipt with the id {wanted}: it has expired, or another node scanned the message; "
            "give the message as a file"
        )
    return unpack_extract(stored[1].packed_extract), wanted, stored[0]


def _verdicts(receipt: Receipt) -> list[dict[str, str | None]]:
    """What each recipient's copy said."""
    verdicts = []
    for user in receipt.users or [OPERATOR]:
        verdict, own = receipt.verdict_for(user), receipt.judgement(user)
        by = own.by if own.verdict == verdict else "another recipient's verdict on the copy that they shared"
        verdicts.append({"user": user or None, "verdict": verdict, "by": by or None})
    return verdicts


def _as_json(source: str, explanation: Explanation, receipt: Receipt | None) -> str:
    source, cutoff = source.encode(errors="replace").decode(), explanation.score.cutoff
    scanned = {"scanned": _verdicts(receipt)} if receipt else {}
    return msgspec.json.encode({"source": source, **explanation.describe(), "cutoff": cutoff, **scanned}).decode()


def _as_scanned(receipt: Receipt) -> Iterator[str]:
    yield printable(f"Scanned at {format_time(receipt.time_ns / 1e9)}, from {receipt.sender}: {receipt.subject}")
    for each in _verdicts(receipt):
        yield printable(f"    {each['user'] or 'the site'}: {each['verdict']}, by {each['by'] or _MODEL}")
    yield "\nAs it would be judged now:"


def _lines(source: str, explanation: Explanation, missing: str | None) -> Iterator[str]:
    score = explanation.score
    yield f"{printable(source)}: {score.verdict}, probability {score.probability:.4f}"
    yield f"Decided by: {printable(score.by) or _MODEL}"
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
