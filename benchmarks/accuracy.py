"""Measure accuracy on the public corpora, and print the tables of docs/accuracy.md.

usage: python benchmarks/accuracy.py [FOLDER] [--update]
"""

import argparse
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from bayesd.cli.output import progress
from bayesd.config import Config, Scoring
from bayesd.evaluation.corpus import from_index
from bayesd.evaluation.measures import Results
from bayesd.evaluation.replay import Plan, replay
from benchmarks.support.tables import table
from tests.support.corpora import ARCHIVES, NAMES, corpus_dir

PAGE = Path(__file__).parents[1] / "docs" / "accuracy.md"
SETTLED = 1000

RUNS = {
    "full": ("linear", Plan("full")),
    "mistakes": ("linear", Plan("mistakes")),
    "noisy": ("linear", Plan("noisy")),
    "reports": ("linear", Plan("reports", start=100)),
    "reports from nothing": ("linear", Plan("reports")),
    "20 users": ("linear", Plan(users=20)),
    "1 user": ("linear", Plan(users=1)),
    "naive-bayes": ("naive-bayes", Plan()),
    "fisher": ("fisher", Plan()),
}

PEERS = ("Bogofilter", "SpamAssassin", "SpamBayes", "rspamd", "lr4")
PEER_ROC_ERRORS = {
    ("spamassassin", "full"): "0.114 0.124 0.188 0.861 0.246",
    ("spamassassin", "mistakes"): "0.157 0.171 1.13 7.66 0.696",
    ("spamassassin", "noisy"): "0.209 0.230 0.258 1.10 0.376",
    ("trec07", "full"): "0.0230 0.0348 0.0974 0.491 0.0074",
    ("trec07", "mistakes"): "0.0259 0.0348 0.343 1.85 0.0734",
    ("trec07", "noisy"): "0.0725 0.141 0.146 0.700 0.0482",
    ("chinese", "full"): "1.14 0.234 0.592 0.425 0.0585",
    ("chinese", "mistakes"): "1.19 0.275 0.559 2.46 0.0746",
    ("chinese", "noisy"): "1.97 0.406 0.753 0.618 0.0684",
}
PEER_MISTAKES = {
    "spamassassin": ("2 / 497", "3 / 294", "20 / 114", "93 / 103"),
    "trec07": ("0 / 1,877", "2 / 1,314", "4 / 1,973", "21 / 1,223"),
    "chinese": ("20 / 302", "3 / 339", "22 / 313", "33 / 146"),
}

Measured = dict[tuple[str, str], Results]


def measure(corpus: Path, run: str) -> Results:
    scorer, plan = RUNS[run]
    config = Config(scoring=Scoring(scorer=scorer))
    return Results.of(replay(from_index(corpus, config.limits.message_size), plan, config))


def roc_error(results: Results) -> str:
    return f"{results.roc_error():.4f}"


def mistakes(results: Results) -> str:
    junked = results.verdicts == "spam"
    return f"{junked[~results.is_spam].sum():,} / {(~junked[results.is_spam]).sum():,}"


def share(results: Results, of_spam: bool) -> str:
    """How much of the spam, or of the ham, was junked."""
    return f"{(results.verdicts[results.is_spam == of_spam] == 'spam').mean():.2%}"


def tables(measured: Measured) -> list[str]:
    def by_corpus(columns: dict) -> str:
        """Each column is a heading, and the run and the measure under it."""
        rows = [[name, *(cell(measured[name, run]) for run, cell in columns.values())] for name in NAMES]
        return table(["Corpus", *columns], rows)

    def unsure(results: Results) -> str:
        return f"{(results.part(SETTLED).verdicts == 'unsure').mean():.1%}"

    ranking = [[*key, f"**{roc_error(measured[key])}**", *peers.split()] for key, peers in PEER_ROC_ERRORS.items()]
    verdicts = [
        [name, f"**{mistakes(measured[name, 'full'])}**", *peers, unsure(measured[name, "full"])]
        for name, peers in PEER_MISTAKES.items()
    ]
    return [
        table(["Corpus", "Feedback", "bayesd", *PEERS], ranking),
        table(["Corpus", "bayesd", *PEERS[:4], f"bayesd unsure after {SETTLED:,}"], verdicts),
        by_corpus(
            {
                "Ham junked": ("reports", lambda results: share(results, of_spam=False)),
                "Spam caught": ("reports", lambda results: share(results, of_spam=True)),
                "Ham junked, from nothing": ("reports from nothing", lambda results: share(results, of_spam=False)),
            }
        ),
        by_corpus(
            {"Operator": ("full", roc_error), "1 user": ("1 user", roc_error), "20 users": ("20 users", roc_error)}
        ),
        by_corpus(
            {
                f"{scorer} {heading}": (scorer, cell)
                for scorer in ("naive-bayes", "fisher")
                for heading, cell in (("1-ROCA%", roc_error), ("verdicts", mistakes))
            }
        ),
    ]


def update_page(new_tables: list[str]) -> None:
    """Replace each table of the page with the one that has the same headings."""
    text = PAGE.read_text(encoding="utf-8")
    for new in new_tables:
        headings = new.partition("\n")[0]
        text, found = re.subn(rf"(?m)^{re.escape(headings)}\n(?:\|.*\n)*", new, text)
        if found != 1:
            sys.exit(f"{PAGE} has no table with the headings {headings}")
    PAGE.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, help=f"holds the unpacked corpora (default: unpack {ARCHIVES})")
    parser.add_argument("--update", action="store_true", help=f"also write the tables into {PAGE}")
    args = parser.parse_args()
    if not args.folder and not ARCHIVES.is_dir():
        parser.error(f"{ARCHIVES} is missing; name a folder that holds {', '.join(NAMES)}")
    corpora = {name: args.folder / name if args.folder else corpus_dir(name) for name in NAMES}
    with ProcessPoolExecutor() as pool:
        jobs = {(name, run): pool.submit(measure, corpora[name], run) for name, run in product(NAMES, RUNS)}
        measured = {key: job.result() for key, job in progress(jobs.items(), len(jobs), "Replaying")}
    print("\n".join(tables(measured)), end="")
    if args.update:
        update_page(tables(measured))


if __name__ == "__main__":
    main()
