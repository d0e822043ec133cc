"""Make a store from a backup or an export. The whole file is read and verified before anything is replaced."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import zstandard

from bayesd.cli.output import progress
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.engine.restore import restore
from bayesd.errors import InputError
from bayesd.store.archive import import_lines, open_archive
from bayesd.store.records import AnyRecord


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="what `bayesd backup` or `bayesd export` wrote")
    parser.add_argument("--force", action="store_true", help="replace the store if there is one")


def run(args: argparse.Namespace, config: Config) -> int:
    if not args.file.exists():
        raise InputError(f"{args.file}: there is no such file")
    restore(config.data_dir, _records(args.file), force=args.force)
    engine = open_engine(config)
    engine.maintain()
    spam, ham = engine.counts()
    print(f"Restored {spam:,} spam and {ham:,} ham to {config.data_dir}.")
    return os.EX_OK


def _records(file: Path) -> Iterator[AnyRecord]:
    try:
        with open_archive(file) as lines:
            yield from progress(import_lines(lines), None, "reading")
    except (InputError, OSError, zstandard.ZstdError) as error:
        raise InputError(f"cannot restore from {file}: {error}") from None
