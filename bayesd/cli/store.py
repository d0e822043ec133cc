"""Opening the store for a command, and doing the keeper's work when no daemon does."""

import gc
from collections.abc import Iterable
from contextlib import suppress

from bayesd.cli.bulk import in_parallel
from bayesd.cli.output import progress
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.engine.fold import fold_oldest, is_over_cap
from bayesd.engine.replay import unpack_features
from bayesd.errors import TemporaryError
from bayesd.model.features import Features
from bayesd.store.presence import running

_QUICK_REPLAY = 10_000  # lessons


def open_engine(config: Config, *, create: bool = False) -> Engine:
    gc.freeze()  # as in `main`, for the modules imported since; the store's objects come after, so they do get closed
    engine = Engine(config, create=create)
    engine.replayer.feature_source = _features_on_other_cores
    return engine


def open_for_scoring(config: Config) -> Engine:
    """With no daemon, nobody else would finish the replay that a killed command left undone."""
    engine = open_engine(config)
    if not running(config.data_dir) and engine.replayer.is_due():
        with suppress(BlockingIOError, TemporaryError), engine.replayer.exclusive(wait=False):
            engine.replayer.settle()
    return engine


def finish_teaching(engine: Engine, *, bulk: bool) -> None:
    """Make what was taught count. A long replay for the sake of one correction is left to the daemon."""
    daemon = running(engine.config.data_dir)
    with engine.ledger.read() as snapshot:
        is_quick = snapshot.lesson_count() <= _QUICK_REPLAY
        is_one_sided = not (snapshot.head.spam and snapshot.head.ham)
        is_clustered = engine.config.cluster.url or snapshot.shared() is not None
    if not daemon and not is_clustered and is_over_cap(engine):
        with engine.replayer.exclusive():
            fold_oldest(engine)
    if is_one_sided and not daemon:
        return  # the other class will call for a replay from the start; so will any score that comes before it
    if engine.replayer.is_due() and (bulk or is_quick or not daemon):
        try:
            engine.replayer.settle(has_workers=bool(daemon))
        except TemporaryError as error:
            raise TemporaryError(
                f"the ledger has the change, but the model will only once this is mended: {error}"
            ) from None


def _features_on_other_cores(packed_extracts: Iterable[bytes], total: int) -> Iterable[Features]:
    return progress(in_parallel(unpack_features, packed_extracts, weigh=len), total, "learning")
