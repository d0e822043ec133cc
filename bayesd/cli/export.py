"""Print the ledger as JSON lines, with the text of every extract. `bayesd restore` reads them too."""

import argparse
import os
import sys

from bayesd.config import Config
from bayesd.store.archive import export_lines
from bayesd.store.ledger import Ledger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only the arguments that every command does."""


def run(args: argparse.Namespace, config: Config) -> int:
    with Ledger(config.data_dir).read() as snapshot:
        sys.stdout.buffer.writelines(export_lines(snapshot))
    return os.EX_OK
