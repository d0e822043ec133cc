"""Whether Postfix and Dovecot run with the settings that setup edits.

Their commands find a running server by its pid file. With a copy of another instance's settings, that is the other
instance, which setup must leave alone.
"""

import os
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from bayesd.doctor.doveconf import DovecotConfig
from bayesd.doctor.postconf import PostfixConfig


def is_postfix_running(postfix: PostfixConfig) -> bool:
    process = _process(Path(postfix.main["queue_directory"], "pid", "master.pid"), "master")
    if process is None:
        return False
    with suppress(OSError):  # a container's root may not read another process's environment
        flags = dict(pairwise(_words(process / "cmdline")))
        environment = dict(word.partition("=")[::2] for word in _words(process / "environ"))
        if folder := flags.get("-c") or environment.get("MAIL_CONFIG"):
            return not Path(folder).is_absolute() or Path(folder).resolve() == postfix.folder.resolve()
    return True


def is_dovecot_running(dovecot: DovecotConfig) -> bool:
    """Dovecot keeps a link to its settings beside its sockets."""
    link = dovecot.socket("dovecot.conf")
    is_another = os.access(link, os.F_OK) and link.resolve() != dovecot.file.resolve()
    return _process(dovecot.socket("master.pid"), "dovecot") is not None and not is_another


def _process(pid_file: Path, program: str) -> Path | None:
    """Its folder in /proc. After a crash, the file's number may have passed to another program."""
    with suppress(OSError, ValueError):
        process = Path("/proc", str(int(pid_file.read_text())))
        if (process / "comm").read_text().strip() == program:
            return process
    return None


def _words(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).split("\0")
