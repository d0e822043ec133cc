"""What a user waits for when they move many messages to Junk at once: Dovecot's CPU a message, with its programs.

The peer is the usual recipe of other filters, in which a Sieve script pipes each message to a client program. Here
that is curl, by config/dovecot/bayesd-report. It needs root.

usage: python -m benchmarks.moves
"""

import io
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import psutil

from benchmarks.support.tables import table
from tests.support.dovecot import Dovecot
from tests.support.mail import samples

MESSAGES = 500


def cpu_seconds(dovecot: Dovecot) -> float:
    time.sleep(0.5)  # for the master to collect its last children, whose times then count as its own
    master = psutil.Process(dovecot.process.pid)
    return float(sum(sum(each.cpu_times()[:4]) for each in (master, *master.children(recursive=True))))


def cost_of_a_move(by_curl: bool) -> float:
    with (
        redirect_stdout(io.StringIO()),  # Dovecot's log
        tempfile.TemporaryDirectory() as scratch,
        Dovecot(recipe=True) as dovecot,
        dovecot.daemon(Path(scratch)) as daemon,
    ):
        if by_curl:
            recipe, client = (
                dovecot.folder / "bayesd" / "dovecot-2.3.conf",
                f"{daemon.url('')} {daemon.data}/teach-token",
            )
            recipe.write_text(
                recipe.read_text().replace(f"bayesd-spool {daemon.data}/spool", f"bayesd-report {client}")
            )
            dovecot.reload()
        with dovecot.log_in("inbox@example.com") as user:
            for message in samples("ham", MESSAGES):
                user.upload("INBOX", message)
            before = cpu_seconds(dovecot)
            user.move_all("INBOX", "Junk")
            spent = cpu_seconds(dovecot) - before
        dovecot.wait_for_spool()
        assert daemon.status()["spam"] == MESSAGES
    return spent / MESSAGES


def main() -> None:
    spool, curl = cost_of_a_move(by_curl=False), cost_of_a_move(by_curl=True)
    rows = [[name, f"{cost * 1000:.1f} ms", f"{cost / curl:.2f}"] for name, cost in (("Spool", spool), ("curl", curl))]
    print(table(["Route", "CPU a message", "Ratio"], rows))


if __name__ == "__main__":
    main()
