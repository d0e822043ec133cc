"""Make a store from a backup or an export. The whole file is read and verified before anything is replaced."""

import argparse
import os
import shutil
from contextlib import closing
from pathlib import Path

import zstandard

from bayesd.chunks import chunked
from bayesd.cli.output import progress
from bayesd.cli.store import finish_teaching, open_engine
from bayesd.config import Config
from bayesd.errors import InputError, StoreError
from bayesd.store.archive import import_lines, open_archive
from bayesd.store.environment import LEDGER_FILE, remove_checkpoints
from bayesd.store.files import hand_over, move_durably
from bayesd.store.ledger import Ledger
from bayesd.store.presence import claim


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="what `bayesd backup` or `bayesd export` wrote")
    parser.add_argument("--force", action="store_true", help="replace the store if there is one")


def run(args: argparse.Namespace, config: Config) -> int:
    folder = config.data_dir
    if (folder / LEDGER_FILE).exists() and not args.force:
        raise StoreError(
            f"there is already a store in {folder}; add --force to replace it, or name another with --data"
        )
    if not args.file.exists():
        raise InputError(f"{args.file}: there is no such file")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    staging = folder / "restoring"
    with claim(folder):
        shutil.rmtree(staging, ignore_errors=True)
        try:
            _fill(staging, args.file)
            remove_checkpoints(folder)
            (folder / f"{LEDGER_FILE}-lock").unlink(missing_ok=True)
            hand_over(staging / LEDGER_FILE, folder)
            move_durably(staging / LEDGER_FILE, folder / LEDGER_FILE)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    engine = open_engine(config)
    engine.replayer.settle()
    finish_teaching(engine, bulk=True)
    head = engine.ledger.head()
    print(f"Restored {head.spam:,} spam and {head.ham:,} ham to {folder}.")
    return os.EX_OK


def _fill(staging: Path, file: Path) -> None:
    with closing(Ledger(staging, create=True, durable=False)) as ledger:
        try:
            with open_archive(file) as lines:
                for records in chunked(progress(import_lines(lines), None, "reading"), 1000):
                    with ledger.write() as commit:
                        for record in records:
                            commit.enter(record)
        except (InputError, OSError, zstandard.ZstdError) as error:
            raise InputError(f"cannot restore from {file}: {error}") from None
