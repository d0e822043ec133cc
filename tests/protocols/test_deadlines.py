import asyncio
import math
from time import monotonic

from bayesd.protocols.deadlines import Watched


class Member:
    def __init__(self, deadline):
        self.deadline, self.expired = deadline, asyncio.Event()
        self.expire = self.expired.set


async def test_only_the_late_expire_and_sweeps_rest_while_nobody_is_watched():
    sweeps = []
    watched = Watched(lambda: sweeps.append(len(watched)))
    for _ in range(2):
        late, patient = Member(monotonic()), Member(math.inf)
        watched.add(late)
        watched.add(patient)
        await asyncio.wait_for(late.expired.wait(), 5)
        watched.clear()
        await asyncio.sleep(0.25)
        assert not (patient.expired.is_set() or watched._is_due)
    assert set(sweeps) == {2}
