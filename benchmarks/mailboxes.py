"""The time and memory that `bayesd learn mailboxes` takes for a whole server.

    python -m benchmarks.mailboxes CORPUS [--accounts 300] [--messages 200000]

CORPUS is a folder in the TREC layout. Its mail is dealt out to Maildirs, each copy with a Message-ID of its own.
The held-out result means nothing here, since every message has been learned in other copies.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil

from bayesd.config import MB
from bayesd.evaluation.corpus import from_index


def write_maildirs(corpus: Path, top: Path, accounts: int, messages: int) -> None:
    mail = [(entry.label, entry.read()) for entry in from_index(corpus, 64 * MB)]
    for number, (label, raw) in enumerate(islice(cycle(mail), messages)):
        folder = top / f"user{number % accounts}" / "Maildir" / (".Junk/cur" if label == "spam" else "cur")
        folder.mkdir(parents=True, exist_ok=True)
        message = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
        (folder / f"{1_700_000_000 + number}.M1.host:2,S").write_bytes(b"Message-ID: <%d@copy>\n%b" % (number, message))


def private_bytes(parent: psutil.Process) -> int:
    """Of a process and its children, without the pages of the store's files, which the kernel can drop."""
    total = 0
    with suppress(psutil.Error, OSError):
        for process in (parent, *parent.children()):
            lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
            total += sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss_Anon:"))
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--accounts", type=int, default=300)
    parser.add_argument("--messages", type=int, default=200_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_maildirs(args.corpus, Path(folder, "example.com"), args.accounts, args.messages)
        pattern, options = f"{folder}/{{domain}}/{{user}}/Maildir", ("--data", f"{folder}/data", "--config", os.devnull)
        started, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "bayesd", "learn", "mailboxes", pattern, "--per-account", "1000", *options]
        with subprocess.Popen(command) as learning:
            while learning.poll() is None:
                peak = max(peak, private_bytes(psutil.Process(learning.pid)))
                time.sleep(0.2)
        seconds, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{seconds:.0f} s by the clock, {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {peak / MB:.0f} MB at most")
    sys.exit(learning.returncode)


if __name__ == "__main__":
    main()
