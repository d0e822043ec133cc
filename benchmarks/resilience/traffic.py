"""Mail and feedback that keep coming, as from a mail server: whatever is not acknowledged is sent again."""

import http.client
import itertools
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from bayesd.mail.reading import read_mail
from bayesd.store.ledger import Ledger
from bayesd.verdict import Label
from benchmarks.resilience.site import Site, require
from tests.support.client import api
from tests.support.daemon import wait_for
from tests.support.mail import message, samples
from tests.support.next_hop import NextHop
from tests.support.smtp import INBOX, SENDER, Client, forward, unstamped, verdict_of

PATIENCE_SECONDS = 120
_SENDERS = 3
_PAUSE_SECONDS = 0.02
_LESSONS_AT_ONCE = 30


class Traffic:
    """Use it in a `with`. Each message is new, so what arrives can be held against what was acknowledged."""

    def __init__(self, site: Site, hop: NextHop) -> None:
        self._site, self._hop = site, hop
        self.mail: list[bytes] = []
        self.lessons: dict[bytes, list[Label]] = defaultdict(list)
        self.cut_off: list[bytes] = []
        """Messages whose transaction began and was not answered."""
        self._stored: dict[bytes, dict[bytes, Label | None]] = defaultdict(dict)
        self._numbers = itertools.count()
        self._allowance = 0
        self._ending = threading.Event()
        self._threads = ThreadPoolExecutor(_SENDERS + 2)

    def __enter__(self) -> "Traffic":
        self._jobs = [self._threads.submit(self._send_mail) for _ in range(_SENDERS)]
        self._jobs += [self._threads.submit(self._send_lessons, way) for way in (self._by_mail, self._by_api)]
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._threads.shutdown()
        for job in self._jobs:
            job.result()

    def await_progress(self) -> None:
        """Wait until more mail and more lessons have been acknowledged. Lessons stop some way after each call."""
        self._read_ledger()
        self._allowance = _LESSONS_AT_ONCE
        mail, lessons = len(self.mail), len(self.lessons)
        wait_for(lambda: len(self.mail) > mail and len(self.lessons) > lessons, PATIENCE_SECONDS)

    def verify(self) -> int:
        """Once it has ended, check that nothing was lost. Returns how many messages arrived twice."""
        received = [each.message for each in self._hop.received]
        require(all(verdict_of(each) != "unscored" for each in received), "mail went unscored")
        arrived = Counter(map(unstamped, received))
        require(set(arrived) == set(self.mail), "what arrived is not what was acknowledged")
        present, expired = self._read_ledger()
        for identity, labels in self.lessons.items():
            stored = self._stored[identity]
            require([*stored.values()] == labels, "a lesson is lost or doubled")
            require(all(stamp in present or stamp <= expired for stamp in stored), "a lesson went before it expired")
        return arrived.total() - len(arrived)

    def _read_ledger(self) -> tuple[set[bytes], bytes]:
        """Note its lessons, since they may expire. Returns their stamps, and the last stamp that has expired."""
        present = set()
        with closing(Ledger(self._site.data)) as ledger, ledger.read() as snapshot:
            for lesson in snapshot.lessons():
                self._stored[lesson.identity][lesson.stamp] = lesson.label
                present.add(lesson.stamp)
            return present, max(snapshot.head.expired.values(), default=b"")

    def _send_mail(self) -> None:
        mail = samples("spam", 20, 1) + samples("ham", 20, 1)
        while not self._ending.wait(_PAUSE_SECONDS):
            number = next(self._numbers)
            sent = b"X-Number: %d\r\n" % number + mail[number % len(mail)]
            _insist(self._transact, "proxy", INBOX, sent)
            self.mail.append(sent)

    def _send_lessons(self, way: Callable[[bytes, Label], bool]) -> None:
        """Every tenth is a mistake and then its correction, which makes the keeper replay."""
        while not self._ending.wait(_PAUSE_SECONDS):
            if self._allowance > 0:
                self._allowance -= 1
                number = next(self._numbers)
                sent = message(f"Report {number}", f"Words of report {number}.")
                for label in ("ham", "spam") if number % 10 == 0 else (("spam", "ham")[number % 2],):
                    _insist(way, sent, label)
                    self.lessons[read_mail(sent)[1]].append(label)

    def _by_mail(self, sent: bytes, label: Label) -> bool:
        return self._transact("feedback", f"{label}@example.com", forward(sent))

    def _by_api(self, sent: bytes, label: Label) -> bool:
        return api(self._site, "learn", sent, label=label, user=SENDER)["label"] == label

    def _transact(self, listener: str, recipient: str, sent: bytes) -> bool:
        with Client(self._site.address(listener), hello=False) as client:
            if not (client.reply().startswith("220") and client.hello()):
                return False
            if not client.say(f"MAIL FROM:<{SENDER}>").startswith("250"):
                return False
            self.cut_off.append(sent)
            client.pipeline(f"RCPT TO:<{recipient}>", "DATA")
            time.sleep(_PAUSE_SECONDS)  # so that most moments find a transaction in progress
            (reply,) = client.data(sent)
        require(not reply.startswith("5"), f"a fault of ours was answered with {reply}")
        if reply.startswith("250"):
            self.cut_off.remove(sent)
        return reply.startswith("250")


def _insist(attempt: Callable[..., bool], *arguments: object) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError, http.client.HTTPException):
            if attempt(*arguments):
                return
        time.sleep(_PAUSE_SECONDS)
    require(False, "the daemon took nothing for too long")
