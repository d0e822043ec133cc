"""The keeper: the upkeep of the store, in a process of its own that yields the CPU to mail."""

import logging
import os
import time
from collections.abc import Callable

from bayesd import metrics
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.errors import TemporaryError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_TIDY_SECONDS = 5
_SAMPLE_SECONDS = 1
_SAMPLE_PATIENCE_NS = 45 * 10**9  # so that a quiet site does not sync the disk, and move its scores, for each message
_RETRY_SECONDS = 5
_LULL_SECONDS = 2
_LONGEST_BURST_SECONDS = 120


class _Corrections:
    """Corrections come in bursts, and one replay after the last of a burst serves them all."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._last = engine, engine.last_correction()
        self._burst_began = self._last_came = float("-inf")

    def is_lull(self) -> bool:
        now, last = time.monotonic(), self._engine.last_correction()
        if last != self._last:
            if now - self._last_came >= _LULL_SECONDS:
                self._burst_began = now
            self._last, self._last_came = last, now
        return now - self._last_came >= _LULL_SECONDS or now - self._burst_began >= _LONGEST_BURST_SECONDS


def keep(config: Config, ready: Callable[[], None]) -> None:
    os.nice(10)
    engine = Engine(config, watched=True)
    corrections, next_tidy, next_sample = _Corrections(engine), 0.0, 0.0
    ready()
    while True:
        try:
            if time.monotonic() >= next_tidy:
                next_tidy = time.monotonic() + _TIDY_SECONDS
                with metrics.writing("expiry"):
                    engine.tidy()
            if time.monotonic() >= next_sample and not engine.is_read_only:
                next_sample = time.monotonic() + _SAMPLE_SECONDS
                engine.automatic.take(time.time_ns(), _SAMPLE_PATIENCE_NS)
            with metrics.writing("checkpoint"):
                engine.maintain(is_lull=corrections.is_lull())
        except TemporaryError as error:
            log.error("%s", error)
            next_tidy = next_sample = time.monotonic() + 3 * _RETRY_SECONDS  # so that their faults stop no replay
            time.sleep(_RETRY_SECONDS)
        time.sleep(_POLL_SECONDS)
