import asyncio
import gc
import weakref
from contextlib import suppress
from functools import partial

import pytest

from bayesd.config import Config
from bayesd.service.capacity import Capacity
from bayesd.service.runs import LONGEST_RUN, Runs


def runs_for(connections):
    capacity = Capacity(Config())
    for _ in range(connections):
        capacity.connect()
    return Runs(capacity, lambda jobs: [job() for job in jobs])


async def after_turns(turns, then):
    for _ in range(turns):
        await asyncio.sleep(0)
    return await then()


async def test_an_only_client_does_not_wait():
    with pytest.raises(StopIteration) as finished:
        runs_for(1).call(lambda: "verdict").send(None)
    assert finished.value.value == "verdict"


async def test_jobs_that_come_a_turn_apart_are_done_before_any_caller_goes_on():
    runs, events = runs_for(3), []

    async def client(name):
        await runs.call(partial(events.append, f"scan {name}"))
        events.append(f"reply {name}")

    await asyncio.gather(*(after_turns(turn, partial(client, turn)) for turn in range(3)))
    assert events == ["scan 0", "scan 1", "scan 2", "reply 0", "reply 1", "reply 2"]


async def test_idle_clients_hold_up_nobody():
    assert await asyncio.wait_for(runs_for(100).call(lambda: "verdict"), 5) == "verdict"


async def test_a_crowd_is_served_in_order_and_leaves_the_loop_its_turns():
    runs, done, seen = runs_for(100), [], {0}
    crowd = asyncio.gather(*(runs.call(partial(done.append, number)) for number in range(100)))
    while not crowd.done():
        await asyncio.sleep(0)
        seen.add(len(done))
    assert done == list(range(100))
    assert seen == {*range(0, 100, LONGEST_RUN), 100}


async def test_a_fault_or_a_cancellation_touches_its_own_caller_alone():
    runs, done = runs_for(10), []
    jobs = (lambda: 1 / 0, partial(done.append, "cancelled"), lambda: "verdict")
    failing, cancelled, sound = (asyncio.create_task(runs.call(job)) for job in jobs)
    await asyncio.sleep(0)
    cancelled.cancel()
    assert await sound == "verdict"
    assert isinstance(failing.exception(), ZeroDivisionError)
    assert done == []


async def test_a_job_that_failed_is_freed_without_a_garbage_collection():
    def job():
        raise ValueError

    remains = weakref.ref(job)
    gc.disable()
    try:
        with suppress(ValueError):
            await runs_for(10).call(job)
        del job
        await asyncio.sleep(0)
        assert remains() is None
    finally:
        gc.enable()
