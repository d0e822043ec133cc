"""Making a store from the records of a backup. Nothing is replaced until the last record has been read."""

import os
import shutil
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from bayesd.chunks import chunked
from bayesd.errors import StoreError
from bayesd.store.environment import LEDGER_FILE, remove_checkpoints
from bayesd.store.files import hand_over, move_durably
from bayesd.store.ledger import Ledger
from bayesd.store.presence import claim
from bayesd.store.records import AnyRecord


def restore(folder: Path, records: Iterable[AnyRecord], *, force: bool) -> None:
    if os.path.lexists(folder / LEDGER_FILE) and not force:
        raise StoreError(
            f"there is already a store in {folder}; add --force to replace it, or name another with --data"
        )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    staging = folder / "restoring"
    with claim(folder):
        shutil.rmtree(staging, ignore_errors=True)
        try:
            with closing(Ledger(staging, create=True, durable=False)) as ledger:
                for chunk in chunked(records, 1000):
                    with ledger.write() as commit:
                        for record in chunk:
                            commit.enter(record)
            remove_checkpoints(folder)
            (folder / f"{LEDGER_FILE}-lock").unlink(missing_ok=True)
            hand_over(staging / LEDGER_FILE, folder)
            move_durably(staging / LEDGER_FILE, folder / LEDGER_FILE)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
