"""score() and learn(): every protocol, every command and the evaluation come through here."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from bayesd.config import Config
from bayesd.engine.derived import bundle_of, sketch_of
from bayesd.engine.follower import Follower
from bayesd.engine.replay import Replayer
from bayesd.engine.samples import scanned_sample
from bayesd.engine.users import UserNames
from bayesd.errors import TemporaryError
from bayesd.mail.extract import Extract
from bayesd.model.model import Model
from bayesd.model.personal import personalise
from bayesd.store.ledger import Ledger
from bayesd.store.receipts import Receipts
from bayesd.store.records import Outcome, Route, Sample
from bayesd.verdict import OPERATOR, Label, Score


class Engine:
    """Takes user names as `users.name` gives them."""

    def __init__(self, config: Config, *, create: bool = False, durable: bool = True, watched: bool = False) -> None:
        self.config = config
        self.users = UserNames(config.users)
        self.ledger = Ledger(config.data_dir, create=create, durable=durable, watched=watched)
        self.receipts = Receipts(config.data_dir, config.store)
        self.replayer = Replayer(self.ledger, config)

    @cached_property
    def follower(self) -> Follower:
        """Loaded on first use: many commands need no model."""
        return Follower(self.ledger, self.replayer)

    @property
    def model(self) -> Model:
        """The site's model, with every lesson that any process has acknowledged."""
        return self.follower.current()

    def score(self, extract: Extract, user: str = OPERATOR) -> Score:
        """The operator's score is the site's."""
        return self.scores(extract, (user,))[0]

    def scores(self, extract: Extract, users: Sequence[str]) -> list[Score]:
        return self.score_all([extract], [users])[0]

    def score_all(self, extracts: list[Extract], users: Sequence[Sequence[str]]) -> list[list[Score]]:
        """For each of one or more messages, the score of each of its users. Together they cost less than one by one."""
        sites, memory_of = self.model.score_all(bundle_of(extracts)), self.ledger.memories()

        def personal(site: Score, extract: Extract, user: str) -> Score:
            memory = memory_of(user) if user else None
            return personalise(site, sketch_of(extract), *memory) if memory else site

        return [
            [personal(site, extract, user) for user in its_users]
            for site, extract, its_users in zip(sites, extracts, users, strict=True)
        ]

    def learn(
        self, labelled: Sequence[tuple[Sample, Label | None]], user: str, route: Route, batch: int = 0
    ) -> list[Outcome]:
        """Set labels, or withdraw them, durably and all together. Safe to call from any thread.

        Lessons given alone count for the next score. Those of a batch count after `replayer.settle()`.
        """
        return self.ledger.teach(labelled, user, route, batch)

    def as_scanned(self, user: str, receipt_id: str | None, given: Sample) -> Sample:
        """The message as this node scanned it, if it bears our id and the receipt is at hand."""
        with suppress(TemporaryError):
            return scanned_sample(user, self.receipts.get(receipt_id) if receipt_id else None) or given
        return given

    def close(self) -> None:
        self.ledger.close()
