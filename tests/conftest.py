import os
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from bayesd import config
from bayesd.daemon.runtime import allow_many_connections
from tests.support.mail import open_engine, train

pytest_plugins = ["tests.support.quick"]

allow_many_connections()
config.SYSTEM_FILE = Path(os.devnull)  # rather than the machine's own settings
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def new_engine(tmp_path):
    """Opens engines on small tables, each on the store of the given name."""
    with ExitStack() as stack:
        yield lambda name="data", **overrides: stack.enter_context(
            closing(open_engine(tmp_path / name, **{"scoring__table_bits": 16} | overrides))
        )


@pytest.fixture(scope="session")
def _trained_store(tmp_path_factory):
    train(folder := tmp_path_factory.mktemp("trained"))
    return folder


@pytest.fixture
def data(_trained_store, tmp_path):
    """The folder of a trained store that is the test's own."""
    return shutil.copytree(_trained_store, tmp_path / "data")
