"""The daemon's log: lines on standard error, each in one write, so that those of several workers do not mix."""

import logging
import os
import time
from functools import lru_cache

_HAS_OWN_CLOCK = "JOURNAL_STREAM" in os.environ


def log_line(text: str, level: int = logging.INFO) -> None:
    """For what is logged of every message: `logging` would cost a twentieth of a scan."""
    if level >= logging.WARNING:  # as Postfix marks them
        text = f"{logging.getLevelName(level).lower()}: {text}"
    if _HAS_OWN_CLOCK:  # systemd takes each line's priority from its start: see sd-daemon(3)
        mark = "<3>" if level >= logging.ERROR else "<4>" if level >= logging.WARNING else "<6>"
        text = mark + text.replace("\n", f"\n{mark}")
    try:  # noqa: SIM105 - so would a part of `suppress`
        os.write(2, f"{_time_stamp(int(time.time()))}{text}\n".encode(errors="backslashreplace"))
    except OSError:  # a log on a full disk must not disturb mail
        pass


@lru_cache(1)
def _time_stamp(second: int) -> str:
    return "" if _HAS_OWN_CLOCK else time.strftime("%Y-%m-%dT%H:%M:%S%z ", time.localtime(second))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log_line(self.format(record), record.levelno)


def start_log() -> None:
    logging.basicConfig(format="%(message)s", handlers=[_Handler()], level=logging.WARNING, force=True)
    logging.getLogger("bayesd").setLevel(logging.INFO)
