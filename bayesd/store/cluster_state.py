"""What a node's link to the cluster last saw, left where workers and commands can read it."""

import time
from pathlib import Path

import msgspec

from bayesd.store.presence import running

_STALE_SECONDS = 15


class Member(msgspec.Struct, frozen=True):
    node: str
    host: str
    seen_seconds: float
    lag_seconds: float


class ClusterState(msgspec.Struct, frozen=True):
    connected: bool = False
    lag_seconds: float = 0
    outbox: int = 0
    members: tuple[Member, ...] = ()
    error: str | None = None


def write_cluster_state(runtime_folder: Path, state: ClusterState) -> None:
    draft = runtime_folder / "cluster.draft"
    draft.write_bytes(msgspec.json.encode(state))
    draft.replace(runtime_folder / "cluster.json")


def read_cluster_state(data_folder: Path) -> ClusterState | None:
    """None unless a daemon is running on the store as part of a cluster."""
    presence = running(data_folder)
    if presence is None or not presence.clustered:
        return None
    path = Path(presence.runtime_folder) / "cluster.json"
    try:
        if time.time() - path.stat().st_mtime < _STALE_SECONDS:
            return msgspec.json.decode(path.read_bytes(), type=ClusterState)
    except OSError:
        pass
    return ClusterState(error="the link to the cluster has not reported")
