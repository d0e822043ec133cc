"""What the workers count. Every label has a fixed set of values, which neither mail nor users can add to.

The daemon sets PROMETHEUS_MULTIPROC_DIR before this module is imported, so that a scrape sums all processes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Literal, get_args

from prometheus_client import Counter, Gauge, Histogram

from bayesd.config import OFF, Config
from bayesd.errors import TemporaryError
from bayesd.verdict import Verdict

_LATENCIES = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class _FaultCounter(Counter):
    """Also keeps the time of the last fault."""

    def __init__(self, subject: str, text: str) -> None:
        super().__init__(f"bayesd_{subject}_faults", text)
        name = f"bayesd_{subject}_last_fault_timestamp_seconds"
        self._last = Gauge(name, f"Time of the last {subject} fault, or 0.", multiprocess_mode="max")

    def inc(self, amount: float = 1, exemplar: dict[str, str] | None = None) -> None:
        super().inc(amount, exemplar)
        self._last.set_to_current_time()


MESSAGES = Counter("bayesd_messages", "Messages scanned.", ["verdict", "protocol"])
PROBABILITY = Histogram(
    "bayesd_spam_probability", "Spam probability of scanned messages.", buckets=(0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)
)
SCAN_SECONDS = Histogram("bayesd_scan_duration_seconds", "Time to read and score a message.", buckets=_LATENCIES)
RELAY_SECONDS = Histogram(
    "bayesd_relay_duration_seconds", "Time for the next hop to take a message.", buckets=_LATENCIES
)
NEXT_HOP_FAULTS = _FaultCounter("next_hop", "Times that the next hop was down, silent, or took no mail.")
REFUSALS = Counter("bayesd_refusals", "Clients and messages turned away by a limit.", ["limit"])
FEEDBACK = Counter("bayesd_feedback", "Reports received by the daemon.", ["label", "route", "outcome"])
REPORTED_ERRORS = Counter("bayesd_reported_errors", "Verdicts that a report contradicted.", ["kind"])
STORE_FAULTS = _FaultCounter("store", "Writes to the store that failed.")
_STORE_FAILING = Gauge(
    "bayesd_store_failing", "1 if the last write of this kind failed.", ["write"], multiprocess_mode="mostrecent"
)


@contextmanager
def writing(kind: Literal["ledger", "receipts", "checkpoint", "expiry"]) -> Iterator[None]:
    """Put around a write to the store, to record how it went."""
    try:
        yield
    except TemporaryError:
        STORE_FAULTS.inc()
        _STORE_FAILING.labels(kind).set(1)
        raise
    _STORE_FAILING.labels(kind).set(0)


def start_series(config: Config) -> None:
    """Show series at 0 from the start: Prometheus cannot see the increase that brings a series into being."""
    listeners = ((config.proxy.protocol, config.proxy), ("milter", config.milter), ("spamd", config.spamd))
    protocols = [name for name, settings in listeners if settings.listen != OFF]
    for verdict, protocol in product(get_args(Verdict), protocols):
        MESSAGES.labels(verdict, protocol)
    routes = ["mail", "imap", "implied", "api", "dashboard", *{"milter", "spamd"}.intersection(protocols)]
    changes = {"spam": ["learned", "moved"], "ham": ["learned", "moved"], "forget": ["forgotten"]}
    for label, route in product(changes, routes):
        for outcome in [*changes[label], "unchanged", "refused", "failed"]:
            FEEDBACK.labels(label, route, outcome)
    for kind in ("false_positive", "miss"):
        REPORTED_ERRORS.labels(kind)
    for limit in ("network", "connections", "buffered", "disk", "size", "recipients", "command", "idle", "slow"):
        REFUSALS.labels(limit)
