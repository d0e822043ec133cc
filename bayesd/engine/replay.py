"""Making the model exactly what the ledger adds up to, and sharing it as a checkpoint."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import chain

import msgspec
import numpy as np
import zstandard

from bayesd.chunks import BUNDLE_SIZE, chunked
from bayesd.config import Config
from bayesd.engine.derived import bundle_of
from bayesd.engine.order import learning_order
from bayesd.errors import StoreError, TemporaryError
from bayesd.model.features import Bundle, Features
from bayesd.model.model import Model, table_bits_of
from bayesd.store.checkpoints import Checkpoint, Header, as_bytes
from bayesd.store.commit import CHANGES_KEPT
from bayesd.store.files import draft_of, locked
from bayesd.store.ledger import Ledger
from bayesd.store.records import unpack_extract, zstd
from bayesd.store.snapshot import Snapshot

log = logging.getLogger(__name__)

LONG_TAIL = 200
"""Past this many commits since the checkpoint, a new one is due: every starting process has to learn them."""
NOTICE_SECONDS = 0.1
"""For running workers to load a checkpoint's draft while they score. Once it is in force, mail waits for the load."""
_CHUNK = 64
_PRIME = 2**128 - 159

FeatureSource = Callable[[Iterable[bytes], int], Iterable[Features]]
"""Turns packed extracts, of which it is told the number, into features, in order."""

_Start = tuple[Model, Header, list[bytes], Checkpoint | None]
"""A model, what it has had, the stamps of the lessons that it has yet to learn, and where it came from."""


def unpack_features(packed_extracts: list[bytes]) -> Bundle:
    try:
        return bundle_of(list(map(unpack_extract, packed_extracts)))
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise StoreError("a lesson in the ledger is damaged; restore the store from a backup") from None


def _features_on_this_core(packed_extracts: Iterable[bytes], _total: int) -> Iterable[Features]:
    return chain.from_iterable(map(unpack_features, chunked(packed_extracts, BUNDLE_SIZE)))


class Replayer:
    def __init__(self, ledger: Ledger, config: Config) -> None:
        self._ledger, self._scoring = ledger, config.scoring
        self.checkpoint = Checkpoint(ledger.folder / "checkpoint.mdb")
        self.draft = Checkpoint(draft_of(self.checkpoint.path))
        # When a late lesson or a correction spoils the checkpoint, the one before it often saves a whole replay.
        self._earlier = Checkpoint(ledger.folder / "checkpoint-earlier.mdb")
        self._holding = False
        self.feature_source: FeatureSource = _features_on_this_core

    def new_model(self) -> Model:
        return Model(self._scoring)

    @cached_property
    def signature(self) -> str:
        return self.new_model().signature

    def is_settled(self) -> bool:
        """Whether the checkpoint and the lessons after it give exactly the ledger's model."""
        return self._checkpoint_position() >= self._ledger.head().disturbed

    def is_due(self, least_seconds: float = 0) -> bool:
        """Whether to write a checkpoint. One that would only shorten the tail may wait for the last to be so old."""
        head, position = self._ledger.head(), self._checkpoint_position()
        is_recent = time.time_ns() - self.checkpoint.written_ns() < least_seconds * 1e9
        return position < head.disturbed or head.position - position > (CHANGES_KEPT // 2 if is_recent else LONG_TAIL)

    def _checkpoint_position(self) -> int:
        header = self.checkpoint.header()
        return header.position if header and header.signature == self.signature else 0

    @contextmanager
    def exclusive(self, *, wait: bool = True) -> Iterator[None]:
        """Keep other processes from replaying. Without `wait`, raises BlockingIOError if one is."""
        with ExitStack() as stack:
            if not self._holding:
                try:
                    stack.enter_context(locked(self._ledger.folder / "checkpoint.lock", wait=wait))
                except BlockingIOError:
                    raise
                except OSError as error:
                    raise TemporaryError(f"cannot lock the store in {self._ledger.folder}: {error}") from error
                self._holding = True
                stack.callback(setattr, self, "_holding", False)
            yield

    def settle(self, *, has_workers: bool = False) -> None:
        """Bring the checkpoint up to date. Running workers take it up before their next score."""
        with self.exclusive():
            with self._ledger.read() as snapshot:
                replayed = self.replay(snapshot)
            self.save(*replayed, NOTICE_SECONDS if has_workers and not self.is_settled() else 0)

    def replay(self, snapshot: Snapshot) -> tuple[Model, Header, Checkpoint | None]:
        """The exact model, its header, and the checkpoint that it was built on."""
        model, origin, rest, start = self._after_checkpoint(snapshot) or self._best_start(snapshot)
        self.teach(model, snapshot, rest)
        lessons, digest = origin.lessons + len(rest), _digest(origin.digest, rest)
        return model, Header(model.signature, snapshot.head.position, lessons, digest), start

    def start_afresh(self, model: Model, header: Header) -> None:
        """After a fault, which the earlier checkpoint may share."""
        self._earlier.path.unlink(missing_ok=True)
        self.save(model, header, None)

    def save(self, model: Model, header: Header, start: Checkpoint | None, notice_seconds: float = 0) -> None:
        if start is self.checkpoint:
            if self.checkpoint.header() == header:
                return
            with suppress(OSError):  # only a short cut for later replays
                self._earlier.path.unlink(missing_ok=True)
                os.link(self.checkpoint.path, self._earlier.path)
        self.checkpoint.save(header, model.arrays, notice_seconds)

    def _after_checkpoint(self, snapshot: Snapshot) -> _Start | None:
        """If lessons have only been appended since the checkpoint, the rest of the ledger need not be read."""
        head, header = snapshot.head, self.checkpoint.header()
        if header and max(head.disturbed, head.position - CHANGES_KEPT) <= header.position <= head.position:
            added = [stamp for change in snapshot.changes(after=header.position) for stamp in change.added]
            return self._load(self.checkpoint, header, added)
        return None

    def _best_start(self, snapshot: Snapshot) -> _Start:
        """A checkpoint serves if the lessons that it has had are still the first in the order."""
        order, fold = learning_order(snapshot.in_force()), snapshot.head.fold
        for checkpoint in (self.checkpoint, self._earlier):
            header = checkpoint.header()
            is_prefix = header and header.digest == _digest(fold, order[: header.lessons])
            if header and is_prefix and (start := self._load(checkpoint, header, order[header.lessons :])):
                return start
        return self.base(snapshot), Header(self.signature, 0, 0, fold), order, None

    def _load(self, checkpoint: Checkpoint, header: Header, rest: list[bytes]) -> _Start | None:
        model = self.model_in(checkpoint, header)
        return (model, header, rest, checkpoint) if model else None

    def model_in(self, checkpoint: Checkpoint, header: Header) -> Model | None:
        """None if the file is damaged, or no longer has this header. Safe to call from any thread."""
        model = self.new_model()
        return model if checkpoint.load(model.signature, model.arrays) == header else None

    def base(self, snapshot: Snapshot) -> Model:
        """The model before any lesson that is still in the ledger."""
        model, fold = self.new_model(), snapshot.fold()
        if fold and (bits := table_bits_of(fold.signature)):
            folded = (
                model
                if fold.signature == model.signature
                else Model(msgspec.structs.replace(self._scoring, table_bits=bits))
            )
            for name, array in folded.arrays.items():
                as_bytes(array)[:] = np.frombuffer(zstd.decompress(fold.packed_arrays[name]), np.uint8)
            if folded is not model:
                model.adopt(folded)
        elif fold:
            log.warning("the folded lessons were made by another tokenizer; learning from the ledger's lessons alone")
        return model

    def teach(self, model: Model, snapshot: Snapshot, stamps: Sequence[bytes]) -> None:
        packed_extracts = (snapshot.packed_extract(stamp) or b"" for stamp in stamps)
        for stamp, features in zip(stamps, self.feature_source(packed_extracts, len(stamps)), strict=True):
            lesson = snapshot.lesson(stamp)
            assert lesson and lesson.label
            model.learn(features, lesson.label, lesson.user)


def _digest(earlier: bytes, stamps: list[bytes]) -> bytes:
    """A remainder rather than a hash, so that it can be carried on from the digest of the earlier stamps alone."""
    remainder = int.from_bytes(earlier)
    for start in range(0, len(stamps), _CHUNK):
        remainder = int.from_bytes(remainder.to_bytes(16) + b"".join(stamps[start : start + _CHUNK])) % _PRIME
    return remainder.to_bytes(16)
