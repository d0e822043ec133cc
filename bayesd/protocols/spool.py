"""Reads the reports that config/dovecot/bayesd-spool leaves in the data folder, oldest first.

A file is removed only once its lesson is on the disk, so a restart loses none. After a crash one may be read twice,
which changes nothing.
"""

import asyncio
import logging
import os
import time
from contextlib import suppress
from pathlib import Path

from bayesd.errors import InputError, TemporaryError
from bayesd.mail.raw import Raw, read_all
from bayesd.service.mailbox_events import Handled, teach_flag, teach_move
from bayesd.service.service import Service
from bayesd.store.files import SPOOL_FOLDER, alone_in
from bayesd.store.spool import read_fields

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_UNUSED_POLL_SECONDS = 1  # with no spool set up; on a quiet site, waking up costs more than the mail does
_RETRY_SECONDS = 2
_DRAFT_SECONDS = 3600  # after which an unfinished file is that of a script that was killed


async def read_spool(service: Service) -> None:
    """Runs until it is cancelled. Of several workers, one reads at a time, which keeps each user's reports in order."""
    folder = service.config.data_dir / SPOOL_FOLDER
    while True:
        await asyncio.sleep(_POLL_SECONDS if os.path.isdir(folder) else _UNUSED_POLL_SECONDS)  # noqa: PTH112
        try:
            with suppress(FileNotFoundError, BlockingIOError), alone_in(folder, wait=False):
                if any(folder.iterdir()):
                    for file in await asyncio.to_thread(_waiting_reports, folder):
                        await _take(file, service)
        except (TemporaryError, OSError) as error:
            log.warning("reports are waiting in %s: %s", folder, error)
            await asyncio.sleep(_RETRY_SECONDS)


def _waiting_reports(folder: Path) -> list[Path]:
    """Oldest first. The script's mark of a full spool and its abandoned drafts are removed."""
    (folder / "full").unlink(missing_ok=True)
    for draft in folder.glob("*.draft"):
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                draft.unlink()
    return sorted(folder.glob("*.report"), key=lambda file: file.stat().st_mtime_ns)


async def _take(file: Path, service: Service) -> None:
    size = file.stat().st_size
    try:
        if size > service.config.limits.message_size:
            raise InputError("it is larger than limits.message_mb")
        if not service.capacity.reserve(size):
            raise TemporaryError("mail in progress fills limits.buffered_mb")
        try:
            await _teach(*await asyncio.to_thread(_read, file), service)
        finally:
            service.capacity.release(size)
    except InputError as error:
        log.warning("a report in the spool is dropped: %s", error)
    except (TemporaryError, OSError):
        raise
    except Exception:  # to keep the file would hold up every later report
        log.exception("a report in the spool is dropped")
    file.unlink()


def _read(file: Path) -> tuple[list[str], Raw]:
    """The script's fields, and the message after them."""
    with file.open("rb") as report:
        fields, start = read_fields(report)
        return fields, read_all(report, start)


async def _teach(fields: list[str], message: Raw, service: Service) -> None:
    match fields:
        case ["move" | "move-seen" as event, user, target, source]:
            await teach_move(service, Handled(user, message), source or None, target, is_read=event == "move-seen")
        case ["flag", user, folder, _]:
            await teach_flag(service, Handled(user, message), folder)
        case ["forget", user, _, _]:
            await service.teach(None, user, "imap", message)
        case _:
            raise InputError("bayesd-spool did not write it")
