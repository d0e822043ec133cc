"""score() and learn(): every protocol, every command and the evaluation come through here."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from bayesd.config import Config
from bayesd.engine.follower import Follower
from bayesd.engine.replay import Replayer
from bayesd.engine.samples import choose_sample
from bayesd.engine.users import UserNames
from bayesd.errors import TemporaryError
from bayesd.mail.extract import Extract
from bayesd.model.features import featurize
from bayesd.model.model import Model
from bayesd.model.personal import personalise, sketch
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

    def score(self, extracts: Sequence[Extract], users: Sequence[str] = (OPERATOR,)) -> list[list[Score]]:
        """For each extract, its score for each of the users. The operator's is the site's."""
        model = self.model
        memories = [self.ledger.memory(user) if user else None for user in users]
        scores = []
        for extract, features in zip(extracts, featurize(extracts), strict=True):
            site = model.score(features)
            outline = sketch(extract) if any(memories) else b""
            scores.append([personalise(site, outline, *memory) if memory else site for memory in memories])
        return scores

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
            return choose_sample(user, self.receipts.get(receipt_id) if receipt_id else None, given)
        return given

    def close(self) -> None:
        self.ledger.close()
