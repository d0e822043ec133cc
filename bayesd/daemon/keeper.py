"""The keeper: the slow work on the store, in a process of its own that yields the CPU to mail."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress

from bayesd import metrics
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.engine.fold import fold_oldest, is_over_cap
from bayesd.errors import TemporaryError
from bayesd.store.cluster_state import read_cluster_state

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_CHECKPOINT_SECONDS = 60
_TIDY_SECONDS = 5
_RETRY_SECONDS = 5


def keep(config: Config, ready: Callable[[], None]) -> None:
    os.nice(10)
    engine = Engine(config, watched=True)
    ready()
    next_tidy = 0.0
    while True:
        started = time.monotonic()
        try:
            if started >= next_tidy:
                next_tidy = started + _TIDY_SECONDS
                _tidy(engine)
            _keep_model(engine)
        except TemporaryError as error:
            metrics.STORE_FAULTS.inc()
            log.error("%s", error)
            next_tidy = time.monotonic() + 3 * _RETRY_SECONDS  # so that a fault there leaves the model its turn
            time.sleep(_RETRY_SECONDS)
        # As long a rest as the work took: a stream of corrections must not keep a core busy with replays.
        time.sleep(max(_POLL_SECONDS, time.monotonic() - started))


def _tidy(engine: Engine) -> None:
    engine.ledger.clear_stale_readers()
    engine.receipts.expire()


def _keep_model(engine: Engine) -> None:
    may_fold = is_over_cap(engine) and _leads(engine.config)
    if may_fold or engine.replayer.is_due(_CHECKPOINT_SECONDS) or engine.replayer.checkpoint.is_damaged():
        with suppress(BlockingIOError), engine.replayer.exclusive(wait=False):  # else a command is seeing to it
            if may_fold and (folded := fold_oldest(engine, lambda: _leads(engine.config))):
                log.info("folded the oldest %d lessons into the model", folded)
            engine.replayer.settle(has_workers=True)


def _leads(config: Config) -> bool:
    state = read_cluster_state(config.data_dir)
    return state.leads if state else not config.cluster.url
