"""bayesd evaluate: replay labelled mail from an empty model, and measure the mistakes."""

import argparse
import math
import os
import signal
from collections.abc import Iterator
from pathlib import Path

import msgspec

from bayesd.cli.output import printable, progress, warn
from bayesd.config import Config
from bayesd.errors import InputError, UsageError
from bayesd.evaluation.alpha import try_alphas, with_alpha
from bayesd.evaluation.corpus import Entry, from_index, from_mailboxes
from bayesd.evaluation.feedback import REGIMES
from bayesd.evaluation.measures import Results
from bayesd.evaluation.replay import SITE, Plan, replay, split_start
from bayesd.evaluation.report import html_report
from bayesd.evaluation.summary import (
    STANDARD_BUDGET,
    Rows,
    Summary,
    advice,
    best_alpha,
    headlines,
    method,
    summarise,
    tables,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpus", metavar="CORPUS", nargs="?", type=Path, help="an index of `label path` lines, or a folder with one")
    for label in ("ham", "spam"):
        add(
            f"--{label}",
            metavar="PATH",
            nargs="+",
            action="extend",
            default=[],
            help=f"mailboxes of {label}, instead of CORPUS",
        )
    regimes = "; ".join(f"{name}: {text}" for name, text in REGIMES.items()).replace("%", "%%")
    add("--feedback", choices=REGIMES, default="full", help=f"which labels are taught (default: full). {regimes}")
    add("--start", metavar="N", type=_count, help="first teach N hams and N spams, which are not scored (site: 100)")
    add("--users", metavar="N", type=_count, help="spread mail and feedback over N users (site: 20)")
    add("--scorer", dest="scoring.scorer", choices=("linear", "naive-bayes", "fisher"), help="the scorer to measure")
    add("--alpha", dest="scoring.alpha", metavar="NUMBER", type=float, help="naive-bayes' smoothing")
    add("--choose-alpha", action="store_true", help="measure naive-bayes with the alpha that is best on held-out mail")
    add(
        "--budget",
        metavar="PERCENT",
        type=_percent,
        default=STANDARD_BUDGET,
        help="suggest a cutoff that junks at most this much ham (default: 0.1)",
    )
    add("--results", metavar="FILE", type=Path, help="write `label verdict log-odds`, a line a message")
    add("--report", metavar="FILE", type=Path, help="write an HTML report with ROC and learning curves")
    add("--json", action="store_true", help="print the figures as JSON")


def run(args: argparse.Namespace, config: Config) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the scratch store, which holds mail, is removed
    for file in filter(None, (args.results, args.report)):
        _check_writable(file)
    skipped: list[str] = []
    plan, entries = _plan(args), _entries(args, config.limits.message_size, skipped)
    total = len(split_start(entries, plan.start)[1])
    alphas = {}
    if args.choose_alpha:
        if getattr(args, "scoring.scorer") not in (None, "naive-bayes") or getattr(args, "scoring.alpha") is not None:
            raise InputError("--choose-alpha measures naive-bayes, so it cannot go with --alpha or another --scorer")
        alphas = try_alphas(entries, config)
        config = with_alpha(config, best_alpha(alphas))
    replayed = list(progress(replay(entries, plan, config), total, "Replaying"))
    results = Results.of(replayed)
    name = printable(str(args.corpus or ", ".join(args.ham + args.spam)))
    summary = summarise(results, name, config.scoring.scorer, plan, args.budget, alphas)
    if args.results:
        _write(args.results, "".join(f"{label} {verdict} {float(score)!r}\n" for label, verdict, score in replayed))
    if args.report:
        _write(args.report, html_report(summary, results))
    print(msgspec.json.encode(summary).decode() if args.json else "\n".join(_lines(summary)))
    return os.EX_DATAERR if skipped else os.EX_OK


def _plan(args: argparse.Namespace) -> Plan:
    given = {name: value for name in ("start", "users") if (value := getattr(args, name)) is not None}
    return (SITE if args.feedback == "site" else Plan(args.feedback))._replace(**given)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _percent(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < 100:
        raise argparse.ArgumentTypeError(f"expected a percentage below 100, such as 0.1, not {text!r}")
    return value


def _entries(args: argparse.Namespace, max_size: int, skipped: list[str]) -> list[Entry]:
    def skip(fault: str) -> None:
        warn(f"skipped {fault}")
        skipped.append(fault)

    if args.corpus and not args.ham and not args.spam:
        return from_index(args.corpus, max_size)
    if args.ham and args.spam and not args.corpus:
        return from_mailboxes(args.ham, args.spam, max_size, skip)
    raise UsageError("give either CORPUS, or both --ham PATH and --spam PATH")


def _check_writable(file: Path) -> None:
    """Before the replay, which may take minutes."""
    if not (os.access(file, os.W_OK) or os.access(file.parent, os.W_OK)) or file.is_dir():
        raise InputError(f"cannot write {file}: it must be a file in a folder that exists and is writable")


def _write(file: Path, text: str) -> None:
    try:
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None


def _lines(summary: Summary) -> Iterator[str]:
    yield from (*method(summary), "")
    for name, value, meaning in headlines(summary):
        yield f"{name:<18}{value:>9}  {meaning}"
    for title, rows in tables(summary).items():
        yield from ("", title, *_aligned(rows))
    sentences, settings = advice(summary)
    yield from ("", *sentences, *settings)


def _aligned(rows: Rows) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield f"  {name:<{first}}" + "".join(cell.rjust(width + 3) for cell, width in zip(cells, widths, strict=True))
