"""The one way to the ledger and the model. Every protocol, every command and the evaluation come through here."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import islice

import lmdb

from bayesd.config import Config
from bayesd.engine.automatic import Automatic
from bayesd.engine.check import checkpoint_fault, ledger_faults
from bayesd.engine.correspondents import Correspondents
from bayesd.engine.derived import bundle_of
from bayesd.engine.erasure import holding_mail_of, lacks_owner, sent_by
from bayesd.engine.history import Selection, select
from bayesd.engine.replica import Replica
from bayesd.engine.rules import Rules
from bayesd.engine.samples import scanned_sample
from bayesd.engine.status import Status, read_status
from bayesd.engine.sync.follower import Follower, State
from bayesd.engine.sync.replay import Featurize, Replayer, featurize_on_this_core
from bayesd.engine.sync.upkeep import Upkeep
from bayesd.engine.users import UserNames
from bayesd.engine.verdicts import decide
from bayesd.errors import TemporaryError
from bayesd.mail.extract import Extract
from bayesd.model.model import Model
from bayesd.store.ledger import Ledger
from bayesd.store.presence import running
from bayesd.store.receipts import Receipts
from bayesd.store.records import AnyRecord, Lesson, Outcome, Route, Sample, unpack_extract, user_digest
from bayesd.store.spool import erase_reports
from bayesd.verdict import OPERATOR, Label, Score


class Engine:
    """Takes user names as `users.name` gives them. Only one thread may score, or do upkeep; any may do the rest."""

    def __init__(
        self,
        config: Config,
        *,
        create: bool = False,
        durable: bool = True,
        watched: bool = False,
        featurize: Featurize = featurize_on_this_core,
    ) -> None:
        """An engine is `watched` if its user acts on `must_reopen`. Only such a one opens on a read-only disk."""
        self.config = config
        self.users = UserNames(config.users)
        self._ledger = Ledger(config.data_dir, create=create, durable=durable, watched=watched)
        self._replayer = Replayer(self._ledger, config.scoring, featurize)
        self._upkeep = Upkeep(self._ledger, self._replayer, config.store)
        self.rules = Rules(self._ledger, self.users, config.senders)
        self.correspondents = Correspondents(self._ledger, config.senders)
        self.receipts = Receipts(config.data_dir, config.store)
        self.automatic = Automatic(self._ledger, self.receipts, config.store)
        self.node, self.is_new, self.is_read_only = self._ledger.node, self._ledger.is_new, self._ledger.is_read_only

    def must_reopen(self) -> bool:
        return self._ledger.must_reopen()

    def close(self) -> None:
        self._ledger.close()

    # Scoring

    @cached_property
    def _follower(self) -> Follower:
        """Loaded on first use: many commands need no model."""
        return Follower(self._ledger, self._replayer)

    def current_model(self) -> Model:
        """Bring this process's model in step with the ledger, and give it. Every score begins with this."""
        return self._follower.catch_up()

    def score(self, extract: Extract, user: str = OPERATOR) -> Score:
        """The operator's score is the site's."""
        return self.scores(extract, (user,))[0]

    def scores(self, extract: Extract, users: Sequence[str]) -> list[Score]:
        return self.score_all([extract], [users])[0]

    def score_all(self, extracts: list[Extract], users: Sequence[Sequence[str]]) -> list[list[Score]]:
        """For each of one or more messages, the score of each of its users. Together they cost less than one by one."""
        model = self.current_model()
        sites = model.score_all(bundle := bundle_of(extracts))
        try:
            with self._ledger.read() as snapshot:
                each = zip(sites, extracts, bundle, users, strict=True)
                return [decide(snapshot, self.rules, self.correspondents, model, *message) for message in each]
        except lmdb.PanicError:  # until the ledger is reopened, the site's score is better than none
            return [[site] * len(its_users) for site, its_users in zip(sites, users, strict=True)]

    # Changing the ledger

    def learn(
        self,
        labelled: Sequence[tuple[Sample, Label | None]],
        user: str,
        route: Route,
        batch: int = 0,
        owners: Sequence[str] = (),
    ) -> list[Outcome]:
        """Set labels, or withdraw them, durably and all together. `batch` and `owners` are as in `Lesson`.

        Lessons given alone count for the next score. Those of a batch count after a replay: see `rewriting`.
        """
        return self._ledger.teach(labelled, user, route, batch, owners)

    def as_scanned(self, user: str, receipt_id: str | None, given: Sample) -> Sample:
        """The message as this node scanned it, if it bears our id and the receipt is at hand."""
        with suppress(TemporaryError):
            return scanned_sample(user, self.receipts.get(receipt_id) if receipt_id else None) or given
        return given

    def undo(self, stamps: Iterable[bytes]) -> int:
        """Remove lessons and rules, and say how many. Lessons stop counting after a replay: see `rewriting`."""
        return self._ledger.undo(stamps)

    def erase(self, user: str) -> tuple[int, int]:
        """Remove a user's lessons, those that hold their mail, and all else of theirs. Counts lessons and receipts."""
        erase_reports(self.config.data_dir, partial(self.users.is_of, user))
        theirs = Selection(person=user)
        stored = {name for lesson in self.history(theirs) for name in lesson.people}
        stored |= {rule.user for rule in self.rules.history(theirs)}
        names = {user, *(name for name in (*stored, *self.receipts.people()) if self.users.is_of(user, name))}
        undone = self.undo(self.taught_from_mail_of(user))
        return undone + sum(map(self._ledger.erase, names)), sum(map(self.receipts.erase, names))

    # Reading the ledger

    def history(self, selection: Selection, limit: int | None = None, before: bytes | None = None) -> Iterator[Lesson]:
        """The selected lessons, newest first, from just before a stamp if one is given."""
        return islice(select(self._ledger, self.users, selection, before), limit)

    def taught_from_mail_of(self, user: str) -> set[bytes]:
        """The stamps of the operator's and the filter's lessons that hold a user's mail, but do not name that owner."""
        imported = self._with_extracts(filter(lacks_owner, self.history(Selection(OPERATOR))))
        automatic = self._with_extracts(self.history(Selection(route="auto")))
        return holding_mail_of(user, self.users, imported) | sent_by(user, self.users, automatic)

    def _with_extracts(self, lessons: Iterable[Lesson]) -> Iterator[tuple[Lesson, Extract]]:
        return ((lesson, extract) for lesson in lessons if (extract := self.extract_of(lesson.stamp)))

    def labels(self, identity: bytes) -> list[Lesson]:
        """The lessons in force on a message."""
        return self._ledger.labels(identity)

    def is_in_force(self, lesson: Lesson) -> bool:
        """Whether it sets a label, and is its user's last word on the message."""
        with self._ledger.read() as snapshot:
            last = snapshot.last_word(lesson.identity, user_digest(lesson.user))
        return bool(lesson.label) and last == (lesson.stamp, lesson.label)

    def extract_of(self, stamp: bytes) -> Extract | None:
        """The message that a lesson is about. One that withdraws a label keeps none, but the label's lesson does."""
        with self._ledger.read() as snapshot:
            packed = snapshot.packed_extract(stamp) or snapshot.earlier_extract(stamp)
        return unpack_extract(packed) if packed else None

    def records(self) -> Iterator[AnyRecord]:
        return self._ledger.records()

    def lesson_count(self) -> int:
        return self._ledger.lesson_count()

    def counts(self) -> tuple[int, int]:
        """How many messages carry the label spam, and how many ham."""
        head = self._ledger.head()
        return head.spam, head.ham

    def status(self) -> Status:
        return read_status(self._ledger, self.current_model(), is_settled=self.is_settled())

    def replica(self) -> Replica:
        """The ledger as a cluster's link uses it."""
        return Replica(self._ledger, self.receipts, self._replayer.signature)

    # Upkeep

    def is_settled(self) -> bool:
        """Whether every process's next score is exactly what a replay of the ledger gives."""
        return self._upkeep.state() is State.EXACT

    def last_correction(self) -> int:
        """Its position in the ledger."""
        return self._ledger.head().corrected

    def last_rewrite(self) -> int:
        """The position of the last undo, erasure or batch."""
        return self._ledger.head().rewritten

    def has_replayed(self, position: int) -> bool:
        """Whether every process's next score comes from a replay that went at least this far."""
        return self._upkeep.header().replayed >= position

    def maintain(self, *, is_lull: bool = True) -> None:
        """Do the upkeep that is due, unless another process is at it. Corrections wait for a lull."""
        with suppress(BlockingIOError):
            self._upkeep.do_what_is_due(is_lull=is_lull)

    def tidy(self) -> None:
        self._ledger.clear_stale_readers()
        self.receipts.expire()
        if not self.is_read_only:
            self.correspondents.expire()
            self.automatic.expire(time.time_ns())

    def settle(self) -> None:
        """Replay now, even if upkeep would wait, unless the model is already exact."""
        if not self.is_settled():
            self._upkeep.replay()

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """Put around a command's undo, erasure or batch. Any score after it ends has the change.

        The keeper is held off meanwhile, or it would replay each part of a batch.
        """
        with self._upkeep.exclusive():
            yield
            try:
                if running(self.config.data_dir):
                    if not self.has_replayed(self.last_rewrite()):
                        self._upkeep.replay()
                elif all(self.counts()):  # with one class, a replay is wasted: the other's batch calls for another
                    self.maintain()
            except TemporaryError as error:
                raise TemporaryError(
                    f"the ledger has the change, but the model will only once this is mended: {error}"
                ) from None

    def ledger_faults(self) -> list[str]:
        """What is wrong with the lessons or their indexes. Only a backup can mend these."""
        return ledger_faults(self._ledger)

    def mend_checkpoint(self) -> str | None:
        """Replace the checkpoint if it disagrees with the ledger, and say what was wrong."""
        with self._upkeep.exclusive():
            return checkpoint_fault(self._replayer)
