"""The daemon's log: lines on standard error, each in one write, so that those of several workers do not mix."""

import logging
import os
import time
from contextlib import suppress


class _Handler(logging.Handler):
    _goes_to_systemd = "JOURNAL_STREAM" in os.environ

    def emit(self, record: logging.LogRecord) -> None:
        text, level = self.format(record), record.levelno
        if level >= logging.WARNING:  # as Postfix marks them
            text = f"{record.levelname.lower()}: {text}"
        if self._goes_to_systemd:  # it adds the time, and takes each line's priority from its start: see sd-daemon(3)
            priority = "<3>" if level >= logging.ERROR else "<4>" if level >= logging.WARNING else "<6>"
            text = priority + text.replace("\n", f"\n{priority}")
        else:
            text = time.strftime("%Y-%m-%dT%H:%M:%S%z ") + text
        with suppress(OSError):  # a log on a full disk must not disturb mail
            os.write(2, f"{text}\n".encode(errors="backslashreplace"))


def start_log() -> None:
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # which no line shows
    logging.basicConfig(format="%(message)s", handlers=[_Handler()], level=logging.WARNING, force=True)
    logging.getLogger("bayesd").setLevel(logging.INFO)
