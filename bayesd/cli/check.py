"""Relearn the whole ledger and compare the result with the store. Exit code 1 says that something did not agree."""

import argparse
import os

from bayesd.cli.output import counted
from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.store.presence import yield_to_mail


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only the arguments that every command does."""


def run(args: argparse.Namespace, config: Config) -> int:
    engine = open_engine(config)
    yield_to_mail(config.data_dir)
    if faults := engine.ledger_faults():
        print(f"The store in {config.data_dir} is damaged: {'; '.join(faults)}. Restore it from a backup.")
        return 1
    if fault := engine.mend_checkpoint():
        print(f"In {config.data_dir}, {fault}. It has been rebuilt from the ledger, and nothing is lost.")
        return 1
    lessons = counted(engine.lesson_count(), "lesson")
    print(f"The store in {config.data_dir} is sound: its counts agree with its {lessons}.")
    return os.EX_OK
