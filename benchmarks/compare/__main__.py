"""Run bayesd beside its peers on a corpus in the TREC layout, and print the costs as Markdown tables."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import uvloop

from bayesd.errors import InputError
from benchmarks.compare.run import PEERS, ROWS, Plan, Run
from benchmarks.support.load import Failure
from benchmarks.support.mail import CORPUS, GENERATED, Corpus

FULL, QUICK = 4000, 500


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an `index` of `label path` lines")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="with no names, bayesd alone")
    parser.add_argument("--mail", nargs="+", choices=[CORPUS, *GENERATED], help="default: all")
    parser.add_argument("--workers", nargs="+", type=int, help="default: 1 2")
    parser.add_argument("--count", type=int, help=f"how many messages are learned, and then scanned; default: {FULL}")
    parser.add_argument("--quick", action="store_true", help=f"default to --count {QUICK} --mail corpus --workers 1")
    args = parser.parse_args()
    mail = args.mail or ([CORPUS] if args.quick else [CORPUS, *GENERATED])
    plan = Plan(args.rows, args.peers, mail, args.workers or ([1] if args.quick else [1, 2]))
    try:
        corpus = Corpus.read(args.corpus, args.count or (QUICK if args.quick else FULL))
        with tempfile.TemporaryDirectory(prefix="bayesd-compare-") as folder:
            Path(folder).chmod(0o711)  # started by root, the peers work as other users
            results = uvloop.run(Run(plan, corpus, Path(folder)).all())
    except (Failure, InputError, OSError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
    size = sum(len(message) for _, message in corpus.scanned) / len(corpus.scanned) / 1024
    print(f"Corpus `{args.corpus.name}`: {len(corpus.learned):,} learned, the next {len(corpus.scanned):,} scanned")
    print(f"(mean {size:.1f} KB). {os.cpu_count()} cores, Python {sys.version.split()[0]}.\n")
    print(results.markdown(), end="")


if __name__ == "__main__":
    main()
