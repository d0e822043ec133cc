"""The real daemon and the real commands, as processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from functools import partial
from itertools import cycle, islice

import psutil

from bayesd.address import parse_address
from bayesd.config import Store
from bayesd.store.receipts import Receipts

BAYESD = (sys.executable, "-m", "bayesd")
_PORTS = islice(cycle(range(12_000, 32_000)), os.getpid() * 997 % 20_000, None)  # each process starts elsewhere


def wait_for(condition, seconds=30):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def is_alive(process):
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False


def free_port():
    """A new one each time, from below the range that the kernel hands out, so that no connection takes it meanwhile."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def run_bayesd(command, *args, stdin=b"", code=0):
    """Run a command and check its exit code, unless that is None. Its output comes back as bytes."""
    no_settings = "--config", os.devnull  # rather than the machine's own; a later --config wins
    done = subprocess.run(
        [*BAYESD, command, *no_settings, *map(str, args)], input=stdin, capture_output=True, timeout=200
    )
    assert code in (None, done.returncode), done.stderr.decode()
    return done


class Daemon:
    """`bayesd serve` on free ports, with its store, settings and log in one folder. Use it in a `with`."""

    def __init__(self, folder, *flags, settings=""):
        folder.mkdir(parents=True, exist_ok=True)
        self.data, self.config, self.log_file = folder / "data", folder / "bayesd.toml", folder / "log"
        self.config.write_text(settings)
        self.flags = [*map(str, flags)]

    def start(self):
        listen = [word for flag in ("--listen", "--feedback-listen", "--http") for word in (flag, "127.0.0.1:0")]
        command = [*BAYESD, "serve", "--config", self.config, "--data", self.data, *listen, *self.flags]
        with self.log_file.open("ab") as log:
            earlier = log.tell()
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_for(
            lambda: b"ready" in self.log_file.read_bytes()[earlier:].split() or self.process.poll() is not None, 60
        )
        assert self.process.poll() is None, self.log
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def token(self):
        return (self.data / "token").read_text().strip()

    def address(self, listener):
        """Where "proxy", "feedback", "http", "milter" or "spamd" listens."""
        return parse_address(json.loads((self.data / "daemon.json").read_text())["listeners"][listener])

    def url(self, path):
        return "http://{}:{}{}".format(*self.address("http"), path)

    def run(self, command, *args, **options):
        """Run a command on this daemon's store."""
        return run_bayesd(command, *args, "--config", self.config, "--data", self.data, **options)

    def children(self, role=""):
        """Those that are alive: "worker", "keeper" or all."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if child.name().startswith(f"bayesd-{role}") and is_alive(child):
                    found.append(child)
        return found

    def receipt(self, receipt_id):
        """The receipt and its sample, once they are written."""
        return wait_for(partial(Receipts(self.data, Store()).get, receipt_id))

    def status(self):
        return json.loads(self.run("status", "--json").stdout)

    def metric(self, name, **labels):
        """The sum of a metric's samples that have these labels."""
        from prometheus_client.parser import text_string_to_metric_families

        with urllib.request.urlopen(self.url("/metrics"), timeout=30) as reply:
            families = text_string_to_metric_families(reply.read().decode())
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())
