"""Fetching a receipt from the node that scanned the message, so that Redis never holds everybody's mail."""

import asyncio
import os
import time

import msgspec
import redis

from bayesd.cluster.connection import connect, inbox, post, read
from bayesd.cluster.members import read_members
from bayesd.cluster.packets import FoundReceipt, WantReceipt, encode
from bayesd.errors import TemporaryError
from bayesd.store.receipts import may_be_unwritten, parse_id

_PATIENCE_SECONDS = 2


class RemoteReceipts:
    def __init__(self, url: str) -> None:
        self._client = connect(url)

    async def fetch(self, receipt_id: str) -> FoundReceipt:
        try:
            return await asyncio.wait_for(asyncio.to_thread(self._fetch, receipt_id), 2 * _PATIENCE_SECONDS)
        except (redis.RedisError, TimeoutError) as error:
            raise TemporaryError("another node scanned that message, and Redis cannot be reached") from error
        finally:  # a connection that was kept could outlast a failover, and stay on the replica
            self._client.connection_pool.disconnect(inuse_connections=False)

    def _fetch(self, receipt_id: str) -> FoundReceipt:
        made, node = parse_id(receipt_id) or (0, b"")
        members, now = read_members(self._client)
        scanner = next((member for member in members if member.node == node.hex()), None)
        if scanner is None:
            return None
        while scanner.is_alive(now):
            reply_to = f"bayesd:reply:{os.urandom(12).hex()}"
            post(self._client, inbox(node), encode(WantReceipt(reply_to, receipt_id)))
            replies = read(self._client, {reply_to: b"0"}, 1, _PATIENCE_SECONDS)
            if not replies:
                break
            self._client.delete(reply_to)
            found: FoundReceipt = msgspec.msgpack.decode(replies[0][2], type=FoundReceipt)
            if found or not may_be_unwritten(made):
                return found
            time.sleep(0.05)
        raise TemporaryError("the node that scanned that message does not answer")
