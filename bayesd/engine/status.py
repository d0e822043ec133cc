"""What the store holds, and what the model still needs."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from bayesd import __version__
from bayesd.model.model import Model
from bayesd.store.cluster_state import read_cluster_state
from bayesd.store.environment import FORMAT
from bayesd.store.ledger import Ledger

_HOW_TO_SUPPLY = {
    "spam": "Teach some spam with `bayesd learn spam PATH`, or have users move it to Junk.",
    "ham": "Teach some wanted mail (ham) with `bayesd learn ham PATH`; a Sent or Archive folder will do.",
    "spam and ham": "Teach it from existing mail with `bayesd learn mailboxes`, "
    "or with `bayesd learn spam PATH` and `bayesd learn ham PATH`.",
}


class Status(msgspec.Struct, frozen=True):
    version: str
    store: str
    node: str
    format: int
    spam: int
    ham: int
    lessons: int
    last_lesson: float | None
    store_bytes: int
    free_bytes: int
    scorer: str
    missing: str | None
    advice: str | None
    settled: bool
    cluster: dict[str, Any] | None


def read_status(ledger: Ledger, model: Model, *, is_settled: bool) -> Status:
    folder, missing = ledger.folder, model.missing()
    with ledger.read() as snapshot:
        head, lessons, latest = snapshot.head, snapshot.lesson_count(), next(snapshot.latest_lessons(), None)
    return Status(
        version=__version__,
        store=str(folder),
        node=ledger.node.hex(),
        format=FORMAT,
        spam=head.spam,
        ham=head.ham,
        lessons=lessons,
        last_lesson=latest.time if latest else None,
        store_bytes=_size_of(folder),
        free_bytes=shutil.disk_usage(folder).free,
        scorer=model.settings.scorer,
        missing=missing,
        advice=f"The model has seen too little {missing} to judge mail. {_HOW_TO_SUPPLY[missing]}" if missing else None,
        settled=is_settled,
        cluster=msgspec.to_builtins(read_cluster_state(folder)),
    )


def _size_of(folder: Path) -> int:
    total = 0
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):  # a draft, renamed meanwhile
            total += entry.stat().st_blocks * 512
    return total
