"""What nodes send each other."""

import msgspec

from bayesd.store.receipts import Receipt
from bayesd.store.records import AnyRecord, Sample, stamp_node
from bayesd.store.snapshot import Snapshot


class _Letter(msgspec.Struct, array_like=True, tag=True):
    format: str
    """Letters of another format are passed over: the members' list is where that is reported."""


class Parcel(_Letter):
    """All that is left of one node's records with stamps above `after`, up to and including `through`."""

    after: bytes
    through: bytes
    records: list[AnyRecord]

    @property
    def origin(self) -> bytes:
        return stamp_node(self.through)


class WantRecords(_Letter):
    asker: bytes
    origin: bytes
    after: bytes


class WantReceipt(msgspec.Struct, array_like=True, tag=True):
    reply_to: str
    receipt_id: str


Letter = Parcel | WantRecords | WantReceipt
FoundReceipt = tuple[Receipt, Sample] | None

encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Letter).decode


def decode(data: bytes, own_format: str) -> Letter | None:
    try:
        letter: Letter = _decode(data)
    except msgspec.DecodeError:
        return None
    return letter if isinstance(letter, WantReceipt) or letter.format == own_format else None


def make_parcel(snapshot: Snapshot, own_format: str, origin: bytes, after: bytes, size: int) -> Parcel | None:
    """About `size` bytes of a node's next records, or None if we have no more of them."""
    through = snapshot.head.seen.get(origin, b"")
    if through <= after:
        return None
    records = []
    for record in snapshot.records(origin, after):
        records.append(record)
        size -= len(encode(record))
        if size <= 0:
            through = record.stamp
            break
    return Parcel(own_format, after, through, records)
