"""Print the ledger as JSON lines, with the text of every extract. `bayesd restore` reads them too."""

import argparse
import os
import sys

from bayesd.cli.store import open_engine
from bayesd.config import Config
from bayesd.store.archive import export_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only the arguments that every command does."""


def run(args: argparse.Namespace, config: Config) -> int:
    sys.stdout.buffer.writelines(export_lines(open_engine(config).records()))
    return os.EX_OK
