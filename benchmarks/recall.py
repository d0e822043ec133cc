"""How long `bayesd recall` takes, by the clock, on a private Dovecot whose every inbox has a near-copy. It needs root.

usage: python -m benchmarks.recall [--inboxes 40]
"""

import argparse
import smtplib
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from bayesd.cli.sample_mail import campaign
from bayesd.mail.our_headers import find_id
from tests.support.dovecot import Dovecot
from tests.support.mail import train


def measure(folder: Path, inboxes: int) -> dict[str, float]:
    users, seconds = [f"user{number}@example.com" for number in range(inboxes)], {}
    with Dovecot(recipe=True, accounts=users) as dovecot:
        train(dovecot.data)
        flags = "--protocol", "lmtp", "--relay", f"lmtp://127.0.0.1:{dovecot.lmtp}"
        with dovecot.daemon(folder, *flags, settings=f'dovecot.doveadm = "doveadm -c {dovecot.config}"\n') as daemon:
            with smtplib.LMTP(*daemon.address("proxy"), local_hostname="client.example.org") as client:
                for user, raw in zip(users, campaign("directory", inboxes), strict=True):
                    client.sendmail("office@example.org", [user], raw)
            with dovecot.log_in(users[-1]) as client:
                daemon.receipt(receipt_id := find_id(client.messages("INBOX")[0]))
            for job, options in {"Preview": [], "Move": ["--yes"], "Put back": ["--undo", "--yes"]}.items():
                started = time.monotonic()
                output = daemon.run("recall", receipt_id, *options).stdout
                seconds[job] = time.monotonic() - started
                assert b"Found %d copies" % inboxes in output, output
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inboxes", type=int, default=40)
    inboxes = parser.parse_args().inboxes
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(None):  # Dovecot's log would be printed
        figures = measure(Path(scratch), inboxes)
    print(", ".join(f"{job}: {seconds:.1f} s" for job, seconds in figures.items()))
