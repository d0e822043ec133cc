from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from bayesd.daemon.runtime import allow_many_connections
from tests.support.mail import open_engine

allow_many_connections()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_system_settings(monkeypatch, tmp_path):
    monkeypatch.setattr("bayesd.config.SYSTEM_FILE", tmp_path / "no-such-file")


@pytest.fixture
def new_engine(tmp_path):
    """Opens engines on small tables, each on the store of the given name."""
    with ExitStack() as stack:
        yield lambda name="data", **overrides: stack.enter_context(
            closing(open_engine(tmp_path / name, **{"scoring__table_bits": 16} | overrides))
        )
