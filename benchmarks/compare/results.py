"""What a run measured, and its tables in Markdown."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.support.mail import CORPUS, GENERATED, MB
from benchmarks.support.measure import Cost, percentile
from benchmarks.support.tables import table

_SCANS = {
    "smtp": "SMTP, kept open",
    "smtp-once": "SMTP, one message a connection",
    "lmtp": "LMTP",
    "milter": "Milter",
    "spamd": "spamd",
    "http": "HTTP",
}
_JOBS = {"bulk-score": "Bulk score", "bulk-learn": "Bulk learn", "lesson": "One lesson", "filter": "One-shot filter"}
_NAMES = {
    "bayesd-daemon": "bayesd, with its daemon",
    "bayesd": "bayesd",
    "rspamd": "rspamd",
    "rspamd-http": "rspamd, by HTTP",
    "bogofilter": "Bogofilter",
    "spamassassin": "SpamAssassin",
}
SCANS, JOBS = tuple(_SCANS), tuple(_JOBS)

_SCAN_TARGET, _MEMORY_TARGET, _P99_TARGET = 5, 2, 0.010
# The row, its peer, what is compared, and how many times less bayesd should take
_JOB_TARGETS = [
    ("bulk-score", "bogofilter", "CPU", 1),
    ("bulk-score", "bogofilter", "time", 2),
    ("bulk-learn", "bogofilter", "time", 1),
    ("lesson", "rspamd", "CPU", 3),
]


class Case(NamedTuple):
    row: str
    mail: str = CORPUS
    workers: int = 1


@dataclass
class Results:
    costs: dict[Case, dict[str, Cost]]
    """By filter."""
    memory: dict[str, int]
    """The most that each filter's daemon had after a scan of the corpus with one worker."""
    half_load: dict[str, tuple[float, list[float]]]
    """Messages a second and their latencies, by what else was going on."""

    def markdown(self) -> str:
        costs = ["Filter", "CPU a message, µs", "Messages a second", "p50, ms", "p99, ms", "PSS, MB"]
        tables = [
            _table("Targets", ["Measure", "Peer", "Peer ÷ bayesd", "Target", "Met"], self._targets()),
            _table("Scanning the corpus", ["Protocol", "Workers", *costs], self._corpus_scans()),
            _table("Scanning by size", ["Mail", "Protocol", *costs, "rspamd's CPU ÷ ours"], self._generated_scans()),
            _table("Commands and lessons", ["Job", *costs], self._jobs()),
            _table(
                "At half load",
                ["During", "Messages a second", "Messages", "p50, ms", "p99, ms", "Worst, ms", "p99 under 10 ms"],
                self._half_load(),
            ),
        ]
        return "\n".join(filter(None, tables))

    def _cases(self, rows: Iterable[str], mail: str = CORPUS) -> list[Case]:
        return [case for row in rows for case in self.costs if (case.row, case.mail) == (row, mail)]

    def _against_rspamd(self, case: Case) -> float | None:
        """By the same protocol where rspamd has it, and else by its HTTP."""
        costs = self.costs[case]
        ours = costs.get("bayesd")
        theirs = costs.get("rspamd") or costs.get("rspamd-http")
        theirs = theirs or self.costs.get(case._replace(row="http"), {}).get("rspamd")
        return theirs.cpu / ours.cpu if ours and ours.cpu and theirs else None

    def _targets(self) -> Iterator[list[str]]:
        for case in self._cases(SCANS):
            if case.workers == 1 and (ratio := self._against_rspamd(case)):
                yield _target(f"{_SCANS[case.row]}: CPU", "rspamd", ratio, _SCAN_TARGET)
        for row, peer, measure, target in _JOB_TARGETS:
            costs = self.costs.get(Case(row), {})
            if peer in costs and (ours := costs["bayesd"]).cpu:
                ratio = costs[peer].cpu / ours.cpu if measure == "CPU" else ours.rate / costs[peer].rate
                yield _target(f"{_JOBS[row]}: {measure}", peer, ratio, target)
        if {"bayesd", "rspamd"} <= self.memory.keys():
            yield _target("Memory, one worker", "rspamd", self.memory["rspamd"] / self.memory["bayesd"], _MEMORY_TARGET)

    def _corpus_scans(self) -> Iterator[list[str]]:
        for case in self._cases(SCANS):
            for name, cost in self.costs[case].items():
                yield [_SCANS[case.row], str(case.workers), *_cells(name, cost)]

    def _generated_scans(self) -> Iterator[list[str]]:
        for kind in GENERATED:
            for case in self._cases(SCANS, kind):
                for name, cost in self.costs[case].items():
                    ratio = self._against_rspamd(case) if name == "bayesd" else None
                    yield [kind, _SCANS[case.row], *_cells(name, cost), f"{ratio:.1f}" if ratio else ""]

    def _jobs(self) -> Iterator[list[str]]:
        for case in self._cases(JOBS):
            for name, cost in self.costs[case].items():
                yield [_JOBS[case.row], *_cells(name, cost)]

    def _half_load(self) -> Iterator[list[str]]:
        for during, (rate, latencies) in self.half_load.items():
            times = [*_percentiles(latencies), f"{max(latencies) * 1000:,.1f}"]
            met = _met(percentile(latencies, 0.99) < _P99_TARGET)
            yield [during.capitalize(), f"{rate:,.0f}", f"{len(latencies):,}", *times, met]


def _cells(name: str, cost: Cost) -> list[str]:
    rate = f"{cost.rate:,.0f}" if cost.rate >= 10 else f"{cost.rate:.1f}"
    memory = f"{cost.memory / MB:,.0f}" if cost.memory else ""
    return [_NAMES[name], f"{cost.cpu * 1e6:,.0f}", rate, *_percentiles(cost.latencies), memory]


def _percentiles(latencies: list[float]) -> list[str]:
    return [f"{percentile(latencies, share) * 1000:,.1f}" if latencies else "" for share in (0.5, 0.99)]


def _target(measure: str, peer: str, ratio: float, target: int) -> list[str]:
    return [measure, _NAMES[peer], f"{ratio:.2f}", str(target), _met(ratio >= target)]


def _met(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def _table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    body = list(rows)
    return f"### {title}\n\n{table(header, body)}" if body else ""
