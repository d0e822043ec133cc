"""Finding the scanned message that a user's reply answers.

There is no index by Message-ID, which every message would pay for. Most replies answer recent mail, so a search from
the user's newest receipt back soon ends.
"""

from collections.abc import Collection

from bayesd.store.receipts import Receipts, join_users
from bayesd.store.records import unpack_extract

_MOST_RECEIPTS = 2000  # of one user
_ID_BYTES = 150  # an extract keeps at least so much of a Message-ID
_REPLY_FIELDS = (b"from:", b"reply-to:", b"sender:", b"to:", b"cc:", b"list-post:")


def find_answered(receipts: Receipts, user: str, message_id: bytes, answered_to: Collection[str]) -> str | None:
    """The receipt's id. Mail that was called spam is left out, since people also answer that, or fall for it.

    The reply must go to someone whom the message names. One to a help desk only asks about it.
    """
    addresses = [address.lower().encode(errors="replace") for address in answered_to if address]
    with receipts.connection() as db:
        rows = db.execute(
            "SELECT id, packed FROM receipts JOIN extracts USING (time_ns) "
            "WHERE instr(recipients, ?) AND verdict != 'spam' ORDER BY time_ns DESC LIMIT ?",
            (join_users([user]), _MOST_RECEIPTS),
        )
        for receipt_id, packed in rows:
            reading = unpack_extract(packed)
            if message_id[:_ID_BYTES] not in reading.headers:
                continue
            lines = reading.headers.split(b"\n")
            is_it = any(line.startswith(b"message-id:") and message_id[:_ID_BYTES] in line for line in lines)
            named = b" ".join([reading.authors, *(line.lower() for line in lines if line.startswith(_REPLY_FIELDS))])
            if is_it and any(address in named for address in addresses):
                rows.close()
                return str(receipt_id)
    return None
