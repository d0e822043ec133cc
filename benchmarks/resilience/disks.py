"""Disks that are full or refuse writes, and files that are damaged while the daemon runs."""

import errno
import itertools
import json
import os
import resource
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil

from bayesd.store.checkpoints import Checkpoint
from benchmarks.resilience.site import Figures, Site, open_site, require
from benchmarks.support.mail import save
from tests.support.api import Api
from tests.support.client import api
from tests.support.daemon import is_alive, wait_for
from tests.support.mail import message, samples
from tests.support.next_hop import NextHop
from tests.support.smtp import Client, forward, verdict_of

_ALERTS = "bayesd_store_faults_total"  # BayesdStoreWritesFailing fires on any increase
_HELD = "mail scored, feedback deferred, alert raised; recovered"


class _Patient:
    """A site, and what its users notice of it."""

    def __init__(self, site: Site, hop: NextHop) -> None:
        self.site, self._hop = site, hop
        self._numbers = itertools.count()
        self._taken = 0
        self._spam_before = site.status()["spam"]

    def check_mail_is_scored(self) -> None:
        for label in ("spam", "ham"):
            with Client(self.site.address("proxy")) as client:
                require(client.codes(samples(label, 1, 1)[0]) == [250], "mail was held up")
            require(verdict_of(self._hop.received[-1].message) == label, "mail did not get its verdict")

    def report(self) -> bool:
        """Whether a new lesson is taken."""
        with Client(self.site.address("feedback")) as client:
            (code,) = client.codes(forward(self._new_message()), ["spam@example.com"])
        require(code == 250 or code // 100 == 4, f"feedback got {code}")
        self._taken += code == 250
        return code == 250

    def check_feedback_is_deferred(self) -> None:
        """A full disk still takes the lessons that fit in the ledger's free pages."""
        alerts = self.site.metric(_ALERTS)
        wait_for(lambda: not self.report())
        require(self.site.metric(_ALERTS) > alerts, "the alert's metric did not move")
        self.check_mail_is_scored()

    def check_api_defers(self) -> None:
        answer = Api(self.site).request("POST", "/api/learn", self._new_message(), label="spam")
        require(answer.status == 503, f"the API answered {answer.status}")

    def check_recovery(self) -> None:
        """All of it by the daemon that is running."""
        wait_for(self.report)
        known = self.receipt_ids()
        wait_for(lambda: self.check_mail_is_scored() or self.receipt_ids() - known)
        presence = self.site.data / "daemon.json"
        wait_for(lambda: presence.exists() and json.loads(presence.read_text())["pid"] == self.site.process.pid)
        require(api(self.site, "status")["spam"] == self._spam_before + self._taken, "a lesson is lost or doubled")

    def replace_worker(self) -> None:
        (worker,) = self.site.children("worker")
        worker.kill()
        wait_for(lambda: self.site.children("worker") not in ([], [worker]))

    def receipt_ids(self) -> set[str]:
        answer = Api(self.site).request("GET", "/api/receipts")
        return set() if answer.status == 503 else {receipt["id"] for receipt in answer.body["items"]}

    def _new_message(self) -> bytes:
        return message(f"Report {next(self._numbers)}")


@contextmanager
def _patient(folder: Path) -> Iterator[_Patient]:
    with NextHop() as hop, open_site(folder, hop.url) as site:
        patient = _Patient(site, hop)
        yield patient
        site.run("check")
        require("Traceback" not in site.log, "the daemon logged a traceback")


def full_and_read_only(folder: Path) -> Figures:
    """It mounts a tmpfs, so run it in a mount namespace of its own."""
    data = folder / "data"
    data.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "bayesd", data], check=True)
    try:
        with _patient(folder) as patient:
            yield from _on_own_disk(patient)
    finally:
        subprocess.run(["umount", "--lazy", data], check=True)


def _on_own_disk(patient: _Patient) -> Figures:
    site = patient.site
    patient.check_recovery()
    with _full(site.data):
        patient.check_feedback_is_deferred()
        patient.replace_worker()
        patient.check_feedback_is_deferred()
        site.run("learn", "ham", save(samples("ham", 100, 3), site.data.parent / "ham"), code=os.EX_TEMPFAIL)
    patient.check_recovery()
    yield "The disk fills, and a worker is killed meanwhile", _HELD

    site.stop()
    (site.data / "checkpoint.mdb").unlink()
    with _full(site.data):
        site.start()
        patient.check_feedback_is_deferred()
    patient.check_recovery()
    _wait_until_sound(Checkpoint(site.data / "checkpoint.mdb"))
    yield "Starting on a full disk, with no checkpoint", _HELD

    site.stop(signal.SIGKILL)
    wait_for(lambda: _remount(site.data, "ro"))
    site.start()
    patient.check_feedback_is_deferred()
    patient.check_api_defers()
    patient.replace_worker()
    patient.check_feedback_is_deferred()
    require(_remount(site.data, "rw"), "cannot make the disk writable")
    patient.check_recovery()
    yield "Starting on a read-only disk after a crash, and a worker is killed meanwhile", _HELD


def _wait_until_sound(checkpoint: Checkpoint) -> None:
    wait_for(lambda: checkpoint.header() and not checkpoint.is_damaged())


def failing_writes(folder: Path) -> Figures:
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).with_name("faults"))), _patient(folder) as patient:
        site = patient.site
        patient.check_recovery()
        with _writes_refused(site.children()):
            patient.check_feedback_is_deferred()
            patient.check_api_defers()
        patient.check_recovery()
        yield "Every write to a file fails, the log's too", _HELD

        (worker,), alerts = site.children("worker"), site.metric(_ALERTS)
        worker.send_signal(signal.SIGUSR2)
        wait_for(lambda: "spoiled" in site.log)
        require(not patient.report(), "a lesson was acknowledged that was not written")
        patient.check_mail_is_scored()
        wait_for(lambda: not is_alive(worker))
        require(site.metric(_ALERTS) > alerts, "the alert's metric did not move")
        patient.check_recovery()
        require("open the store afresh" in site.log, "LMDB did not reach its fatal state")
        yield "The write of a commit's last page fails, which LMDB takes as fatal", _HELD


def damaged_files(folder: Path) -> Figures:
    with _patient(folder) as patient:
        site, probe = patient.site, samples("spam", 1, 1)[0]
        score, checkpoint = api(site, "score", probe), Checkpoint(site.data / "checkpoint.mdb")
        for meanwhile in (patient.check_mail_is_scored, patient.replace_worker):
            _scribble(checkpoint.path, start=0.5, end=0.501)
            meanwhile()
            _wait_until_sound(checkpoint)
            require(api(site, "score", probe) == score, "the score changed")
        yield "The checkpoint is damaged", "rebuilt; scores unchanged"

        set_aside = site.data / "receipts.damaged"
        patient.check_recovery()
        site.stop()
        _scribble_on_receipts(site)
        site.start()
        patient.check_recovery()
        set_aside.unlink()

        def damage_until_noticed() -> bool:
            """SQLite soon writes all of a small database again from its cache."""
            patient.check_mail_is_scored()
            _scribble_on_receipts(site)
            patient.receipt_ids()
            return set_aside.exists()

        wait_for(damage_until_noticed)
        patient.check_recovery()
        yield "The receipts are damaged, at rest or in use", "set aside; mail scored; new receipts kept"


def _scribble_on_receipts(site: Site) -> None:
    for name in ("receipts.sqlite", "receipts.sqlite-wal"):
        _scribble(site.data / name, start=0, end=1)


def _scribble(file: Path, start: float, end: float) -> None:
    """Overwrite a share of a file."""
    with suppress(FileNotFoundError), file.open("r+b") as opened:
        size = file.stat().st_size
        opened.seek(int(start * size))
        opened.write(b"\xaa" * int((end - start) * size))


@contextmanager
def _full(disk: Path) -> Iterator[None]:
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            require(error.errno == errno.ENOSPC, f"cannot fill the disk: {error}")
    yield
    ballast.unlink()


def _remount(disk: Path, mode: str) -> bool:
    command = ["mount", "--options-mode", "ignore", "-o", f"remount,{mode}", disk]
    return subprocess.run(command, capture_output=True).returncode == 0


@contextmanager
def _writes_refused(processes: list[psutil.Process]) -> Iterator[None]:
    """A disk cannot be remounted read-only while files are open for writing, but a size limit of 0 does the same."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    yield
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, usual)
