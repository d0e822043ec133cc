"""Start the real daemon on a scratch store, send it sample mail, report one miss, and see the verdict change.
It needs no mail server and reads none of your settings, and it leaves nothing behind.
"""

import argparse
import os
import signal
import smtplib
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bayesd.cli.sample_mail import campaign, sample_mail
from bayesd.config import Config
from bayesd.errors import BayesdError
from bayesd.mail.mime import decode_words, read_message
from bayesd.store.files import read_token
from bayesd.store.presence import running
from bayesd.verdict import Label

_LABELS: tuple[Label, ...] = ("spam", "ham")
_TAUGHT, _SENT = 150, 40  # of each label
_USER, _COLLEAGUE = "inbox@example.com", "sales@example.com"
_PATIENCE_SECONDS = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stay", action="store_true", help="then keep running, to show the dashboard, until Ctrl-C")


def run(args: argparse.Namespace, config: Config) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # so that these clean up as Ctrl-C does
    with tempfile.TemporaryDirectory(prefix="bayesd-demo-") as scratch, _daemon(Path(scratch)) as daemon:
        print(f"1. The daemon is running on a scratch store, and takes SMTP at {daemon.listeners['proxy']}.")
        _teach(daemon)
        _send_ordinary_mail(daemon)
        _correct_a_miss(daemon)
        if args.stay:
            with suppress(KeyboardInterrupt):
                print(f"\nThe dashboard is at http://{daemon.listeners['http']}/ until you press Ctrl-C.")
                print(f"Log in with this token: {read_token(daemon.folder / 'data')}", flush=True)
                signal.pause()
    print("\nThe daemon has stopped, and the scratch store is gone.")
    if not args.stay:
        print("`bayesd demo --stay` shows the dashboard with this traffic, and `bayesd serve` starts your own daemon.")
    return os.EX_OK


class _Delivered(NamedTuple):
    message: bytes
    folder: str
    verdict: str
    probability: str

    def __str__(self) -> str:
        return f"{self.verdict}, {self.probability}, filed in {self.folder}"


class _Daemon(NamedTuple):
    folder: Path
    listeners: dict[str, str]

    def send(self, listener: str, sender: str, recipient: str, message: bytes) -> str:
        """The daemon's reply to a message that it took."""
        with smtplib.SMTP(self.listeners[listener], local_hostname="example.org", timeout=_PATIENCE_SECONDS) as client:
            client.ehlo()
            client.mail(sender)
            client.rcpt(recipient)
            code, reply = client.data(message)
        _expect(code == 250, f"the daemon answered {code} {reply.decode()}")
        return reply.decode().partition(" ")[2]

    def deliver(self, message: bytes, recipient: str) -> _Delivered:
        """Send a message through the proxy, and pick it up from the Maildir as a mail client would."""
        self.send("proxy", "sender@example.org", recipient, message)
        maildir = self.folder / "data" / "Maildir"
        (file,) = maildir.glob("**/new/*")
        received = file.read_bytes().replace(b"\n", b"\r\n")  # as SMTP carries it
        folder = "Inbox" if file.parents[1] == maildir else "Junk"
        file.rename(file.parents[1] / "cur" / file.name)
        _expect(received.endswith(message), "a message was changed on its way")
        verdict, probability, *_ = read_message(received).field(b"x-bayesd").decode().split("; ")
        return _Delivered(received, folder, verdict, probability)


@contextmanager
def _daemon(folder: Path) -> Iterator[_Daemon]:
    settings = "".join(f'{name}.listen = "127.0.0.1:0"\n' for name in ("proxy", "feedback", "http"))
    (folder / "bayesd.toml").write_text(settings)
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(_command(folder, "serve"), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (presence := running(folder / "data")):
            is_starting = process.poll() is None and time.monotonic() < deadline
            _expect(is_starting, f"the daemon did not start: {(folder / 'log').read_text().strip()}")
            time.sleep(0.05)
        yield _Daemon(folder, presence.listeners)
    finally:
        process.terminate()
        process.wait()


def _command(folder: Path, *words: str) -> list[str]:
    return [sys.executable, "-m", "bayesd", *words, f"--config={folder}/bayesd.toml", f"--data={folder}/data"]


def _teach(daemon: _Daemon) -> None:
    maildir = daemon.folder / "old-mail"
    for label, folder in zip(_LABELS, (maildir / ".Junk" / "cur", maildir / "cur"), strict=True):
        folder.mkdir(parents=True)
        for number, message in enumerate(sample_mail(label, _TAUGHT, seed=0)):
            (folder / str(number)).write_bytes(message)
    done = subprocess.run(_command(daemon.folder, "learn", "mailbox", str(maildir)), capture_output=True, text=True)
    _expect(done.returncode == 0, f"`bayesd learn` failed: {done.stderr.strip()}")
    print(f"\n2. `bayesd learn mailbox` reads a sample Inbox and its Junk folder.\n   {done.stdout.splitlines()[0]}")


def _send_ordinary_mail(daemon: _Daemon) -> None:
    print(f"\n3. {2 * _SENT} new sample messages cross the proxy. (They are easier to judge than real mail.)")
    verdicts = {label: Counter[str]() for label in _LABELS}
    for pair in zip(*(sample_mail(label, _SENT, seed=1) for label in _LABELS), strict=True):
        for label, message in zip(_LABELS, pair, strict=True):
            recipient = read_message(message).field(b"to").decode()
            verdicts[label][daemon.deliver(message, recipient).verdict] += 1
    for label, counts in verdicts.items():
        print(f"   {_SENT} {label}: " + ", ".join(f"{count} called {name}" for name, count in counts.most_common()))
        _expect(counts[label] > _SENT / 2, f"most {label} was not called {label}")


def _correct_a_miss(daemon: _Daemon) -> None:
    first, second, third = campaign("directory", 3)
    missed = daemon.deliver(first, _USER)
    _expect(missed.folder == "Inbox", "the message that was to be missed was caught")
    subject = decode_words(read_message(first).field(b"subject"))
    print(f'\n4. A new kind of scam gets through to {_USER}: "{subject}".\n   {missed}')

    report = f"From: {_USER}\r\nSubject: Fwd\r\nContent-Type: message/rfc822\r\n\r\n".encode() + missed.message
    reply = daemon.send("feedback", _USER, "spam@example.com", report)
    print(f"\n5. The user forwards it to spam@example.com, and the daemon answers:\n   {reply}")

    caught = daemon.deliver(second, _USER)
    _expect((caught.verdict, caught.folder) == ("spam", "Junk"), f"after the report, a near-copy was {caught}")
    print(f"\n6. A near-copy arrives, and the verdict has changed from {missed.verdict} to spam.\n   {caught}")
    print(f"\n7. Another arrives for {_COLLEAGUE}, who has reported nothing and gets the site's verdict.")
    print(f"   {daemon.deliver(third, _COLLEAGUE)}")


def _expect(condition: bool, otherwise: str) -> None:
    if not condition:
        raise BayesdError(f"the demo failed: {otherwise}")
