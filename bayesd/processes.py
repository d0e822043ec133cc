"""For a process that has just been forked."""

import ctypes
import os
import signal

_PR_SET_PDEATHSIG = 1


def follow_parent(parent: int) -> None:
    """Die with the parent, even when it is killed, and leave the terminal's signals to it."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
