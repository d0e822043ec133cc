"""Delivery to one Maildir, with spam in its Junk folder. A message is on the disk before it is acknowledged."""

import asyncio
import itertools
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from bayesd.errors import ConfigError
from bayesd.protocols.delivery.destination import Copy
from bayesd.protocols.smtp import replies
from bayesd.protocols.smtp.commands import DATA, Command
from bayesd.protocols.smtp.replies import Reply
from bayesd.store.files import sync_path

log = logging.getLogger(__name__)

_JUNK = ".Junk"
_THREADS = 8  # syncs that wait together share a commit of the file system's journal


class Maildir:
    """It keeps nothing between a message's commands, so it is its own Delivery."""

    def __init__(self, root: Path) -> None:
        self._root, self.name, self.fault = root, f"The Maildir {root}", ""
        self._host = os.uname().nodename.replace("/", r"\057").replace(":", r"\072")
        self._serial = itertools.count()
        self._threads = ThreadPoolExecutor(_THREADS, "maildir")
        try:
            self._make_folders()
        except OSError as error:
            raise ConfigError(f"proxy.relay: cannot make the Maildir {root}: {error.strerror}") from None

    def begin(self, xforward: dict[bytes, bytes]) -> "Maildir":
        return self

    async def ask(self, commands: list[Command]) -> list[Reply]:
        return [replies.START_DATA if command is DATA else replies.OK for command in commands]

    async def send(self, copy: Copy) -> list[Reply]:
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        name = f"{seconds}.M{nanoseconds // 1000:06}P{os.getpid()}Q{next(self._serial)}.{self._host}"
        try:
            await asyncio.get_running_loop().run_in_executor(self._threads, self._deliver, copy, name)
        except OSError as error:
            log.error("cannot deliver to the Maildir %s: %s", self._root, error.strerror)
            self.fault = f"cannot be written: {error.strerror}"
            return [replies.OUR_FAULT] * len(copy.recipients)
        return [replies.DELIVERED] * len(copy.recipients)

    def close(self) -> None:
        pass

    def stop(self) -> None:
        self._threads.shutdown(wait=False)

    def _deliver(self, copy: Copy, name: str) -> None:
        folder = self._root / _JUNK if copy.is_junk else self._root
        if not (folder / "new").is_dir():  # a mail client may delete Junk
            self._make_folders()
        draft = folder / "tmp" / name
        try:
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                # As any final delivery does: RFC 5321, 4.4 asks for Return-Path, and Unix mail programs expect LF.
                blocks = copy.blocks(("Return-Path", copy.sender.path.decode(errors="surrogateescape")))
                file.writelines(block.replace(b"\r", b"") for block in blocks)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(folder / "new" / name)
        except OSError:
            with suppress(OSError):
                draft.unlink()
            raise
        sync_path(folder / "new")

    def _make_folders(self) -> None:
        for folder in (self._root, self._root / _JUNK):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            for name in ("tmp", "cur", "new"):
                (folder / name).mkdir(0o700, exist_ok=True)
            sync_path(folder)
        (self._root / _JUNK / "maildirfolder").touch(0o600)
        sync_path(self._root)
        with suppress(PermissionError):  # the folder above need not be ours to read
            sync_path(self._root.parent)
