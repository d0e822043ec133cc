"""Learning the ledger's lessons in order, and saving and loading the result as a checkpoint."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import chain, tee

import msgspec
import xxhash

from bayesd.chunks import BUNDLE_SIZE, chunked
from bayesd.config import Scoring
from bayesd.engine.derived import unpack_features
from bayesd.engine.sync.order import learning_order
from bayesd.model.features import Features
from bayesd.model.model import Model
from bayesd.model.sketch import NO_SKETCH
from bayesd.store.checkpoints import Checkpoint, Header
from bayesd.store.ledger import Ledger
from bayesd.store.records import Lesson

Featurize = Callable[[Iterable[bytes], int], Iterable[Features]]
"""Turns packed extracts, of which it is told the number, into features, in order."""


def featurize_on_this_core(packed_extracts: Iterable[bytes], _total: int) -> Iterable[Features]:
    return chain.from_iterable(map(unpack_features, chunked(packed_extracts, BUNDLE_SIZE)))


class Trained(msgspec.Struct):
    """A model, and the account of what it has learned."""

    model: Model
    header: Header
    origin: Header | None = None
    """The header of the checkpoint that it was loaded from."""

    def learn(self, lesson: Lesson, features: Features) -> None:
        assert lesson.label
        if lesson.is_automatic:
            self.model.learn_unreported(features, lesson.label, lesson.owners, lesson.sketch or NO_SKETCH)
        elif lesson.route == "milter":
            self.model.learn_sent(features, lesson.user)
        else:
            self.model.learn(features, lesson.label, lesson.user, lesson.sketch or NO_SKETCH, lesson.stamp)
        self.header.lessons += 1
        if self.header.digest is not None:
            self.header.digest = _extend_digest(self.header.digest, lesson.stamp)

    def withdraw(self, lesson: Lesson, features: Features) -> None:
        assert lesson.label
        self.model.withdraw(features, lesson.label, lesson.user, lesson.sketch or NO_SKETCH)


class Replayer:
    def __init__(self, ledger: Ledger, scoring: Scoring, featurize: Featurize) -> None:
        self._ledger, self._scoring, self._featurize = ledger, scoring, featurize
        self.checkpoint = Checkpoint(ledger.folder / "checkpoint.mdb")
        self.earlier = Checkpoint(ledger.folder / "checkpoint-earlier.mdb")
        """When a lesson that the checkpoint has learned is taken out, the one before often saves a whole replay."""

    @cached_property
    def signature(self) -> str:
        return Model(self._scoring).signature

    def load(self, checkpoint: Checkpoint) -> Trained | None:
        """None if the file is missing, damaged or made for another model."""
        model = Model(self._scoring)
        header = checkpoint.load(model.signature, model.arrays)
        return Trained(model, msgspec.structs.replace(header), header) if header else None

    def save(self, trained: Trained) -> None:
        origin = trained.origin
        if origin and origin.digest and origin == self.checkpoint.header():
            with suppress(OSError):  # it is only a short cut for later replays
                self.earlier.path.unlink(missing_ok=True)
                os.link(self.checkpoint.path, self.earlier.path)
        self.checkpoint.save(trained.header, trained.model.arrays)

    def replay(self) -> Trained:
        """The model that the lessons now in force add up to."""
        return self.learn_in_order(*self.plan(), starts=(self.checkpoint, self.earlier))

    def plan(self) -> tuple[int, list[bytes]]:
        """The ledger's position, and the stamps of the lessons in force there, in the order of learning."""
        with self._ledger.read() as snapshot:
            automatic = (lesson.stamp for lesson in snapshot.automatic_lessons())
            return snapshot.head.position, learning_order(snapshot.in_force(), automatic)

    def learn_in_order(self, position: int, order: list[bytes], starts: Sequence[Checkpoint] = ()) -> Trained:
        """A lesson that is removed meanwhile is passed over. Its removal calls for another replay."""
        trained = self._best_start(order, starts) or Trained(Model(self._scoring), Header(self.signature))
        rest = order[trained.header.lessons :]
        teachings, again = tee(self._ledger.teachings(rest))
        all_features = self._featurize((teaching.packed_extract for teaching in again), len(rest))
        for teaching, features in zip(teachings, all_features, strict=True):
            trained.learn(teaching.lesson, features)
        trained.header.position = trained.header.replayed = position
        return trained

    def _best_start(self, order: list[bytes], starts: Sequence[Checkpoint]) -> Trained | None:
        """A checkpoint serves if the lessons that it has learned are still the first in the order."""
        for checkpoint in starts:
            header = checkpoint.header()
            is_prefix = (
                header and header.digest and header.digest == reduce(_extend_digest, order[: header.lessons], b"")
            )
            if is_prefix and (trained := self.load(checkpoint)) and trained.origin == header:
                return trained
        return None


def _extend_digest(digest: bytes, stamp: bytes) -> bytes:
    return xxhash.xxh3_128_digest(digest + stamp)
