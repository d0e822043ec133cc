"""/metrics and /healthz. They are open to all, so they hold no mail, and name only logins that send spam."""

import asyncio
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

from aiohttp import web
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from bayesd import __version__, metrics
from bayesd.engine.status import Status
from bayesd.health.checks import Check, Problem
from bayesd.service.service import Service
from bayesd.store.presence import running
from bayesd.web.health import Health, counted
from bayesd.web.replies import reply

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


class Monitoring:
    def __init__(self, service: Service, health: Health) -> None:
        self._service, self._health = service, health
        metrics.start_series(service.config)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/metrics", self.metrics), web.get("/healthz", self.health)]

    async def health(self, request: web.Request) -> web.Response:
        """An answer shows that a worker's event loop runs. An untrained model or a full disk stops no mail."""
        return reply({"status": "ok"})

    async def metrics(self, request: web.Request) -> web.Response:
        scrape = _Scrape(*await self._health.judge(), self._service.config.data_dir)
        return web.Response(
            body=await asyncio.to_thread(generate_latest, scrape), headers={"Content-Type": _TEXT_FORMAT}
        )


class _Scrape:
    """The counts, and gauges that are read now, since the store also changes by commands and other nodes."""

    def __init__(self, state: Status, checks: list[Check], data_dir: Path) -> None:
        self._state, self._checks = state, checks
        self._data_dir = data_dir

    def collect(self) -> Iterator[Metric]:
        yield from counted()
        yield from _problems(self._checks)
        yield from _model_gauges(self._state)
        yield from _cluster_gauges(self._state)
        presence = running(self._data_dir)
        memory = _tree_memory(presence.pid if presence else os.getpid())
        yield _gauge("process_memory_bytes", "Memory of all of the daemon's processes (proportional set size).", memory)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"bayesd_{name}", text, value)


def _problems(checks: list[Check]) -> Iterator[Metric]:
    family = GaugeMetricFamily("bayesd_problem", "1 while the dashboard shows this problem.", labels=["problem"])
    for problem in get_args(Problem):
        family.add_metric([problem], any(check.problem == problem for check in checks))
    yield family
    text = "A day's spam from each login that may be stolen, for the worst ten."
    logins = GaugeMetricFamily("bayesd_login_sent_spam", text, labels=["login"])
    for login in (login for check in checks if check.problem == "login_sends_spam" for login in check.accounts):
        logins.add_metric([login.name], login.count)
    yield logins


def _model_gauges(state: Status) -> Iterator[Metric]:
    build = GaugeMetricFamily("bayesd_build_info", "The release and the scorer in use.", labels=["version", "scorer"])
    build.add_metric([__version__, state.scorer], 1)
    yield build
    labelled = GaugeMetricFamily("bayesd_labelled_messages", "Messages that now carry each label.", labels=["label"])
    labelled.add_metric(["spam"], state.spam)
    labelled.add_metric(["ham"], state.ham)
    yield labelled
    yield _gauge("lessons", "Lessons in the ledger.", state.lessons)
    yield _gauge(
        "model_untrained", "1 while the model knows too little spam or ham to give verdicts.", bool(state.missing)
    )
    if state.last_lesson is not None:
        yield _gauge("last_lesson_age_seconds", "Time since the last lesson.", max(0, time.time() - state.last_lesson))
    yield _gauge("store_size_bytes", "Size of the store on disk.", state.store_bytes)
    yield _gauge("store_free_bytes", "Free space on the store's disk.", state.free_bytes)


def _cluster_gauges(state: Status) -> Iterator[Metric]:
    if cluster := state.cluster:
        yield _gauge("cluster_connected", "1 while this node reaches Redis.", cluster["connected"])
        yield _gauge("cluster_lag_seconds", "How far this node is behind the cluster's stream.", cluster["lag_seconds"])
        yield _gauge("cluster_outbox_records", "Records that this node has yet to publish.", cluster["outbox"])
        yield _gauge("cluster_members", "Nodes in the cluster.", len(cluster["members"]))


def _tree_memory(root: int) -> int:
    """Proportional sizes add up, where resident sizes would count shared pages once for each process."""
    children: dict[int, list[int]] = {}
    for process in Path("/proc").glob("[0-9]*/"):
        with suppress(OSError, IndexError):  # a process may end while we look
            parent = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(process.name))
    tree, kilobytes = [root], 0
    for pid in tree:
        tree += children.pop(pid, [])
        with suppress(OSError, IndexError):
            kilobytes += int(Path(f"/proc/{pid}/smaps_rollup").read_bytes().partition(b"\nPss:")[2].split()[0])
    return kilobytes * 1024
