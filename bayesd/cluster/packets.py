"""What nodes send each other."""

import msgspec

from bayesd.engine.replica import Segment
from bayesd.store.receipts import Receipt
from bayesd.store.records import Sample


class Packet(msgspec.Struct, array_like=True, tag=True):
    pass


class Records(Packet):
    format: str
    segment: Segment


class WantRecords(Packet):
    format: str
    asker: bytes
    origin: bytes
    after: bytes


class WantReceipt(Packet):
    reply_to: str
    receipt_id: str


FoundReceipt = tuple[Receipt, Sample] | None

encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Records | WantRecords | WantReceipt).decode


def decode(data: bytes, own_format: str) -> Packet | None:
    """A packet of another format is passed over. The heartbeats are where such a node is noticed and reported."""
    try:
        packet: Records | WantRecords | WantReceipt = _decode(data)
    except msgspec.DecodeError:
        return None
    return packet if isinstance(packet, WantReceipt) or packet.format == own_format else None
