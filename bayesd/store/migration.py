"""Reading stores and backups of format 1.

Format 1 replaced its oldest lessons with a fold: the weights that they had added up to. Weights mean nothing to another
tokenizer, so a fold becomes an expiry of the same lessons, and the model is learned again from all that are left.
"""

import logging
from pathlib import Path

import lmdb
import msgspec
import zstandard

from bayesd.model.personal import sketch
from bayesd.model.sketch import NO_SKETCH
from bayesd.store.commit import Commit
from bayesd.store.environment import FORMAT, Tables, remove_checkpoints
from bayesd.store.records import Erasure, Expiry, Lesson, Record, Undo, unpack_extract

log = logging.getLogger(__name__)


class Fold(Record, frozen=True):
    """Its further fields are not read."""

    through: dict[bytes, bytes]

    def as_expiry(self) -> Expiry:
        return Expiry(self.stamp, [*self.through.values()])


def with_new_sketch(lesson: Lesson, packed_extract: bytes) -> Lesson:
    """A sketch matches only those that the same release made."""
    if not lesson.label or (lesson.user and not lesson.is_personal):
        return lesson
    try:
        return msgspec.structs.replace(lesson, sketch=sketch(unpack_extract(packed_extract)))
    except (zstandard.ZstdError, msgspec.DecodeError):  # the store must open, so that `bayesd check` can name this
        return msgspec.structs.replace(lesson, sketch=NO_SKETCH)


def migrate(txn: lmdb.Transaction, tables: Tables, node: bytes, folder: Path) -> None:
    """Build the head and the indexes again, from the lessons and notices. The extracts stay where they are."""
    remove_checkpoints(folder)
    old_head = txn.pop(b"head", db=tables.meta)
    for table in (tables.labels, tables.marks, tables.memories, tables.changes):
        txn.drop(table, delete=False)
    commit = Commit(txn, tables, node)
    for lesson in commit.lessons():
        lesson = with_new_sketch(lesson, commit.packed_extract(lesson.stamp) or b"")
        txn.put(lesson.stamp, msgspec.msgpack.encode(lesson), db=tables.lessons)
        commit.index(lesson)
    for stamp, stored in list(commit.scan(tables.notices)):
        if isinstance(notice := msgspec.msgpack.decode(stored, type=Undo | Erasure | Fold), Fold):
            txn.delete(stamp, db=tables.notices)
            commit.enter(notice.as_expiry())
    if old_head:
        _position, _disturbed, _spam, _ham, seen, *_ = msgspec.msgpack.decode(old_head)
        for stamp in seen.values():
            commit.advance(stamp)
    commit.finish()
    txn.put(b"format", b"%d" % FORMAT, db=tables.meta)
    log.info("migrated the store in %s to format %d; an earlier release cannot open it now", folder, FORMAT)
    if commit.head.expired:
        log.warning(
            "this release cannot use what was folded into the model, and learns from the %d spam and %d ham that are "
            "left; if those are few, raise store.max_lessons and run `bayesd learn mailboxes`",
            commit.head.spam,
            commit.head.ham,
        )
