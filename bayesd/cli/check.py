"""Relearn the whole ledger and compare the result with the store. Exit code 1 says that something did not agree."""

import argparse
import os

import lmdb
import msgspec

from bayesd.cli.output import counted
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.engine.check import checkpoint_fault, ledger_faults
from bayesd.store.presence import yield_to_mail


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only the arguments that every command does."""


def run(args: argparse.Namespace, config: Config) -> int:
    engine = open_engine(config)
    yield_to_mail(config.data_dir)
    try:
        with engine.ledger.read() as snapshot:
            faults, lessons = list(ledger_faults(snapshot)), snapshot.lesson_count()
    except (lmdb.Error, msgspec.DecodeError) as error:
        faults = [f"the ledger cannot be read ({error})"]
    if faults:
        print(f"The store in {config.data_dir} is damaged: {'; '.join(faults)}. Restore it from a backup.")
        return 1
    if fault := checkpoint_fault(engine):
        print(f"In {config.data_dir}, {fault}. It has been rebuilt from the ledger, and nothing is lost.")
        return 1
    print(f"The store in {config.data_dir} is sound: its counts agree with its {counted(lessons, 'lesson')}.")
    return os.EX_OK
