import asyncio
import itertools
import time

from bayesd.daemon import heartbeat
from bayesd.daemon.heartbeat import FROZEN_SECONDS, Heartbeat


async def test_only_missed_looks_count_and_any_beat_of_the_loop_clears_them(monkeypatch):
    def looks(count):
        with monkeypatch.context() as patch:
            patch.setattr(heartbeat.time, "monotonic", hours.__next__)
            return [beat.has_stopped() for _ in range(count)]

    beat, hours = Heartbeat(), itertools.count(time.monotonic(), 3600)
    beat.move_to_loop()
    assert looks(FROZEN_SECONDS + 1) == [False] * FROZEN_SECONDS + [True]
    await asyncio.sleep(1.1)
    assert looks(1) == [False]
