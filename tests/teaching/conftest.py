from functools import partial
from itertools import count

import pytest

from tests.support.taught_site import Site


@pytest.fixture
def new_site(new_engine):
    """Makes sites with the default settings, each on a store of its own."""
    engine, numbers = partial(new_engine, scoring__table_bits=20), count()
    return lambda imported, settings=(), **options: Site(
        engine(f"site{next(numbers)}", **dict(settings)), imported, **options
    )
