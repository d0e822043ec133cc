"""Write the ledger, as it stands when the command ends, to a compressed file that only its owner can read."""

import argparse
import os
from pathlib import Path

import zstandard

from bayesd.cli.output import counted, progress
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.errors import InputError, StoreError, UsageError
from bayesd.store.archive import export_lines, is_archive
from bayesd.store.files import replacing
from bayesd.store.presence import yield_to_mail


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="an earlier backup stays until the new one is whole")


def run(args: argparse.Namespace, config: Config) -> int:
    engine, file = open_engine(config), args.file.resolve()
    if str(args.file) == "-":
        raise UsageError("a backup goes to a file; `bayesd export` writes to standard output")
    if file.exists() and not _may_replace(file, config):
        raise InputError(f"{args.file} is not an earlier backup, so it is not replaced; remove it, or name another")
    yield_to_mail(config.data_dir)
    compressor = zstandard.ZstdCompressor(write_checksum=True)
    try:
        with replacing(file, in_store=False) as draft, zstandard.open(draft, "wb", compressor) as sink:
            for line in progress(export_lines(engine.records()), engine.lesson_count(), "writing"):
                sink.write(line)
            lessons = engine.lesson_count()
    except OSError as error:
        raise StoreError(f"cannot write {args.file}: {error.strerror}") from None
    print(f"Wrote {counted(lessons, 'lesson')} from {config.data_dir} to {args.file}.")
    return os.EX_OK


def _may_replace(file: Path, config: Config) -> bool:
    """An empty file is from mktemp, unless it is one of the store's locks."""
    return file.is_file() and (is_archive(file) if file.stat().st_size else file.parent != config.data_dir.resolve())
