"""The daemon's health as it stands, for the dashboard and the metrics alike."""

import os
from collections.abc import Iterable

from prometheus_client import REGISTRY, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from bayesd.engine.engine import Engine
from bayesd.engine.status import Status
from bayesd.health.checks import Check, check_health
from bayesd.health.facts import FactFinder
from bayesd.web.reader import Reader


class Health:
    def __init__(self, engine: Engine, reader: Reader, finder: FactFinder) -> None:
        self._engine, self._reader, self._finder = engine, reader, finder

    async def judge(self) -> tuple[Status, list[Check]]:
        status = self._engine.status()
        facts = await self._reader(lambda: self._finder.facts(status, is_store_failing=_is_store_failing()))
        return status, check_health(facts)


def counted() -> Iterable[Metric]:
    """What the daemon's processes have counted since it started, summed. It reads files: call it in a thread."""
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        return list(MultiProcessCollector(None).collect())  # type: ignore[no-untyped-call]
    return [family for family in REGISTRY.collect() if family.name.startswith("bayesd_")]


def _is_store_failing() -> bool:
    """The one fact that cannot be kept in the store."""
    return any(each.value for family in counted() if family.name == "bayesd_store_failing" for each in family.samples)
