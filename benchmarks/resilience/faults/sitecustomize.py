"""Python loads this into a daemon that has this folder on its path. SIGUSR2 then spoils a process's next commit.

LMDB writes a commit's last page through a descriptor of its own. With a read-only one in its place, that write fails
as it would on a dying disk, and LMDB goes into its fatal state.
"""

import fcntl
import os
import signal
from contextlib import suppress
from pathlib import Path


def _spoil_meta_writes(*_: object) -> None:
    for link in list(Path("/proc/self/fd").iterdir()):
        with suppress(OSError):
            if link.readlink().name == "ledger.mdb" and fcntl.fcntl(int(link.name), fcntl.F_GETFL) & os.O_DSYNC:
                os.dup2(os.open(os.devnull, os.O_RDONLY), int(link.name))
    os.write(2, b"spoiled\n")


signal.signal(signal.SIGUSR2, _spoil_meta_writes)
