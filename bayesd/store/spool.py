"""The files in which config/dovecot/bayesd-spool leaves users' reports. Whoever removes one holds the folder's lock."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from bayesd.mail.raw import BLOCK
from bayesd.store.files import SPOOL_FOLDER, alone_in


def read_fields(report: BinaryIO) -> tuple[list[str], bytes]:
    """The event, the user and the two folders; and the start of the message, which has been read with them."""
    *fields, start = report.read(BLOCK).split(b"\0", 4)
    return [field.decode(errors="replace") for field in fields], start


def erase_reports(data: Path, is_erased: Callable[[str], bool]) -> None:
    """Remove the waiting reports of the users whom `is_erased` picks. It waits while the daemon reads the spool."""
    folder = data / SPOOL_FOLDER
    with suppress(FileNotFoundError), alone_in(folder):
        for file in folder.iterdir():
            with suppress(FileNotFoundError), file.open("rb") as report:  # a draft may be renamed meanwhile
                if any(map(is_erased, read_fields(report)[0][1:2])):
                    file.unlink()
