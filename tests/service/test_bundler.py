import asyncio
import gc
import weakref
from contextlib import suppress

import pytest

from bayesd.chunks import BUNDLE_SIZE
from bayesd.config import Config
from bayesd.service.bundler import Bundler
from bayesd.service.capacity import Capacity


class Engine:
    """Scores numbers, as their inverses."""

    def __init__(self):
        self.bundles = []

    def score_all(self, extracts, users):
        self.bundles.append(extracts)
        return [[1 / each] for each in extracts]


def bundler_for(connections):
    capacity, engine = Capacity(Config()), Engine()
    capacity.connections = connections
    return Bundler(engine, capacity), engine.bundles


async def test_an_only_client_does_not_wait():
    with pytest.raises(StopIteration) as finished:
        bundler_for(1)[0].scores(2, [""]).send(None)
    assert finished.value.value == [0.5]


async def test_messages_that_come_a_turn_apart_share_a_bundle_and_idle_clients_hold_up_nobody():
    bundler, bundles = bundler_for(100)

    async def client(turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        return await bundler.scores(turns, [""])

    assert await asyncio.gather(*map(client, (1, 2, 4))) == [[1], [0.5], [0.25]]
    assert bundles == [[1, 2, 4]]


async def test_a_crowd_is_served_in_order_in_bundles_of_bounded_size():
    bundler, bundles = bundler_for(100)
    await asyncio.gather(*(bundler.scores(number, [""]) for number in range(1, 101)))
    assert [number for bundle in bundles for number in bundle] == list(range(1, 101))
    assert max(map(len, bundles)) == BUNDLE_SIZE


async def test_a_fault_or_a_cancellation_touches_its_own_caller_alone():
    bundler, bundles = bundler_for(10)
    failing, cancelled, sound = (asyncio.create_task(bundler.scores(number, [""])) for number in (0, 1, 2))
    await asyncio.sleep(0)
    cancelled.cancel()
    assert await sound == [0.5]
    assert isinstance(failing.exception(), ZeroDivisionError)
    assert bundles == [[0, 2], [0], [2]]


async def test_a_message_that_failed_is_freed_without_a_garbage_collection():
    async def client(message):
        await bundler_for(10)[0].scores(0, [""])

    remains = weakref.ref(message := Engine())
    gc.disable()
    try:
        with suppress(ZeroDivisionError):
            await client(message)
        del message
        await asyncio.sleep(0)
        assert remains() is None
    finally:
        gc.enable()
