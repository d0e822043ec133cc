"""Measure accuracy on the public corpora, and print the table of docs/accuracy.md.

usage: python benchmarks/accuracy.py [FOLDER] [--update]
"""

import argparse
import random
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from bayesd.cli.output import progress
from bayesd.config import Config
from bayesd.evaluation.corpus import from_index
from bayesd.evaluation.feedback import Regime
from bayesd.evaluation.measures import Results
from bayesd.evaluation.replay import SITE, Plan, replay
from benchmarks.support.tables import table
from tests.support.corpora import ARCHIVES, corpus_dir

PAGE = Path(__file__).parents[1] / "docs" / "accuracy.md"
SEEDS = range(1, 6)
SHUFFLED = ("mixed", "spamassassin")
"""These are also replayed with each further seed, in another order."""

# 1-ROCA%, and ham junked / spam missed where that was recorded.
PEERS = {
    ("mixed", "site"): ("0.997; 1 / 931", "0.220; 0 / 756"),
    ("nvdimm", "site"): ("0.0090; 0 / 766", "0.0078; 0 / 626"),
    ("spamassassin", "site"): ("0.237; 4 / 540", "0.235; 7 / 378"),
    ("trec07", "site"): ("0.070; 0 / 2,090", "0.046; 0 / 1,643"),
    ("mixed", "full"): ("0.797; 0 / 828", "0.200; 0 / 616"),
    ("spamassassin", "full"): ("0.114; 2 / 497", "0.124; 3 / 294"),
    ("spamassassin", "mistakes"): ("0.157", "0.171"),
    ("spamassassin", "noisy"): ("0.209", "0.230"),
    ("trec07", "full"): ("0.0230; 0 / 1,877", "0.0348; 2 / 1,314"),
    ("trec07", "mistakes"): ("0.0259", "0.0348"),
    ("trec07", "noisy"): ("0.0725", "0.141"),
    ("chinese", "full"): ("1.14; 20 / 302", "0.234; 3 / 339"),
    ("chinese", "mistakes"): ("1.19", "0.275"),
    ("chinese", "noisy"): ("1.97", "0.406"),
}
NAMES = sorted({name for name, _ in PEERS})

Figures = tuple[float, float, float, float]
"""1-ROCA%, ham junked, spam missed, and the share of unsure verdicts after the first 2,000."""


def measure(corpus: Path, regime: Regime, seed: int) -> Figures:
    config = Config()
    entries = from_index(corpus, config.limits.message_size)
    if seed != SEEDS[0]:
        random.Random(seed).shuffle(entries)
    results = Results.of(replay(entries, (SITE if regime == "site" else Plan(regime))._replace(seed=seed), config))
    junked, unsure = results.verdicts == "spam", results.verdicts[2000:] == "unsure"
    return results.roc_error(), junked[~results.is_spam].sum(), (~junked[results.is_spam]).sum(), unsure.mean()


def cell(figures: Figures) -> str:
    roc_error, junked, missed, _ = figures
    return f"{roc_error:.4f}; {junked:g} / {missed:,.0f}"


def results_table(measured: dict[tuple[str, str], list[Figures]]) -> str:
    rows = [
        [*key, f"**{cell(runs[0])}**", *PEERS[key], f"{runs[0][3]:.1%}", cell(np.mean(runs, 0)) if runs[1:] else ""]
        for key, runs in measured.items()
    ]
    return table(["Corpus", "Feedback", "bayesd", "Bogofilter", "SpamAssassin", "bayesd unsure", "bayesd, mean"], rows)


def update_page(new_table: str) -> None:
    """Replace the page's table that has the same headings."""
    headings = new_table.partition("\n")[0]
    text, found = re.subn(rf"(?m)^{re.escape(headings)}\n(?:\|.*\n)*", new_table, PAGE.read_text(encoding="utf-8"))
    if found != 1:
        sys.exit(f"{PAGE} has no table with the headings {headings}")
    PAGE.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, help=f"holds the unpacked corpora (default: unpack {ARCHIVES})")
    parser.add_argument("--update", action="store_true", help=f"also write the table into {PAGE}")
    args = parser.parse_args()
    if not args.folder and not ARCHIVES.is_dir():
        parser.error(f"{ARCHIVES} is missing; name a folder that holds {', '.join(NAMES)}")
    corpora = {name: args.folder / name if args.folder else corpus_dir(name) for name in NAMES}
    with ProcessPoolExecutor() as pool:
        jobs = {
            (name, regime): [pool.submit(measure, corpora[name], regime, seed) for seed in seeds]
            for name, regime in PEERS
            for seeds in [SEEDS if regime == "site" and name in SHUFFLED else SEEDS[:1]]
        }
        measured = {key: [job.result() for job in runs] for key, runs in progress(jobs.items(), len(jobs), "Replaying")}
    print(new_table := results_table(measured), end="")
    if args.update:
        update_page(new_table)


if __name__ == "__main__":
    main()
