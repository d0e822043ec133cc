"""Say what the store holds, whether a daemon runs on it, and what the model still needs."""

import argparse
import os

import msgspec

from bayesd.cli.output import printable
from bayesd.cli.selection import format_time
from bayesd.cli.store import open_for_scoring
from bayesd.config import MB, Config
from bayesd.store.cluster_state import ClusterState
from bayesd.store.presence import running


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="as one JSON object")


def run(args: argparse.Namespace, config: Config) -> int:
    found, daemon = open_for_scoring(config).status(), running(config.data_dir)
    if args.json:
        print(msgspec.json.encode(found).decode())
        return os.EX_OK
    rows = {
        "Store": f"{found.store} ({found.store_bytes / MB:,.0f} MB, format {found.format})",
        "Messages": f"{found.spam:,} spam, {found.ham:,} ham",
        "Lessons": f"{found.lessons:,}"
        + (f", the last at {format_time(found.last_lesson)}" if found.last_lesson else ""),
        "Scorer": found.scorer + ("" if found.settled else " (a replay of the ledger is to come)"),
        "Daemon": " ".join([f"pid={daemon.pid}", *map("=".join, daemon.listeners.items())])
        if daemon
        else "not running",
    }
    if found.cluster:
        rows |= _cluster_rows(msgspec.convert(found.cluster, ClusterState))
    for name, value in rows.items():
        print(f"{name:<9} {printable(value)}")
    if found.advice:
        print(f"\n{found.advice}")
    return os.EX_OK


def _cluster_rows(state: ClusterState) -> dict[str, str]:
    link = "connected" if state.connected else "not connected"
    return {
        "Cluster": f"{link}, {state.lag_seconds:.1f} s behind, {state.outbox:,} in the outbox"
        + (f"; {state.error}" if state.error else ""),
        "Members": ", ".join(
            f"{member.host} ({member.node}, seen {member.seen_seconds:.0f} s ago)" for member in state.members
        ),
    }
