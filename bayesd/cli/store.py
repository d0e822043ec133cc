"""Opening the store for a command."""

import gc
from collections.abc import Iterable
from contextlib import suppress

from bayesd.cli.bulk import in_parallel
from bayesd.cli.output import progress
from bayesd.config import Config
from bayesd.engine.derived import unpack_features
from bayesd.engine.engine import Engine
from bayesd.errors import TemporaryError
from bayesd.model.features import Features
from bayesd.store.presence import running

_QUICK_REPLAY = 10_000  # lessons


def open_engine(config: Config, *, create: bool = False) -> Engine:
    gc.freeze()  # as in `main`, for the modules imported since; the store's objects come after, so they do get closed
    return Engine(config, create=create, featurize=_featurize_on_all_cores)


def open_for_scoring(config: Config) -> Engine:
    engine = open_engine(config)
    if not running(config.data_dir):  # then nobody else does the upkeep
        _maintain(engine)
    return engine


def after_teaching(engine: Engine) -> None:
    """Upkeep makes a correction exact. If that may take long, it is left to the daemon."""
    if engine.lesson_count() <= _QUICK_REPLAY or not running(engine.config.data_dir):
        _maintain(engine)


def _maintain(engine: Engine) -> None:
    with suppress(TemporaryError):  # the keeper, or the next command, tries again
        engine.maintain()


def _featurize_on_all_cores(packed_extracts: Iterable[bytes], total: int) -> Iterable[Features]:
    return progress(in_parallel(unpack_features, packed_extracts, weigh=len), total, "learning")
