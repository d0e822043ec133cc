"""Run bayesd beside rspamd and Bogofilter on a corpus in the TREC layout, and print the costs as one table."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import uvloop

import bayesd
from bayesd.errors import InputError
from benchmarks.compare.comparison import Comparison
from benchmarks.compare.filters import Rspamd, build_debian_13
from benchmarks.support.load import Failure
from benchmarks.support.mail import Corpus


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an `index` of `label path` lines")
    parser.add_argument(
        "--debian-13",
        type=Path,
        metavar="DIR",
        help="take rspamd from a Debian 13 in this folder, which is built if need be (needs root and debootstrap)",
    )
    parser.add_argument("--count", type=int, default=2000, help="how many messages each protocol scans (default: 2000)")
    args = parser.parse_args()
    compileall.compile_dir(Path(bayesd.__file__).parent, quiet=1)  # as `pip install` does
    try:
        corpus = Corpus.read(args.corpus, args.count)
        if args.debian_13:
            build_debian_13(args.debian_13)
        with tempfile.TemporaryDirectory(prefix="bayesd-compare-") as name:
            (folder := Path(name)).chmod(0o711)  # started by root, rspamd works as another user
            rspamd = Rspamd(folder / "rspamd", args.debian_13)
            table, version = uvloop.run(Comparison(corpus, args.count, folder, rspamd).table()), rspamd.version()
    except (Failure, InputError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
    size = sum(len(message) for _, message in corpus.scanned) / len(corpus.scanned) / 1024
    print(
        f"`{args.corpus.name}`: {len(corpus.learned):,} messages learned, and the next {len(corpus.scanned):,} scanned"
    )
    print(f"(mean {size:.1f} KB). {os.cpu_count()} cores, Python {sys.version.split()[0]}, rspamd {version}.\n")
    print(table, end="")


if __name__ == "__main__":
    main()
