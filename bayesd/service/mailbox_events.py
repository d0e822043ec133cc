"""What a user teaches by handling mail.

A move into or out of Junk is a report. To answer, flag or file a message only implies that it is ham, so those lessons
have the route `implied`, which never replaces a label.
"""

import asyncio
from collections.abc import Collection
from typing import NamedTuple

from bayesd.mail.folders import is_filing, judge_folder, judge_move
from bayesd.mail.raw import Raw
from bayesd.service.journal import FLUSH_SECONDS
from bayesd.service.other_filter import teach_other_filter
from bayesd.service.service import Service, Taught
from bayesd.store.answered import find_answered
from bayesd.verdict import Label


class Handled(NamedTuple):
    """A user, and their message: whole, by our id, or both."""

    user: str | None
    message: Raw | None
    receipt_id: str | None = None


Heard = tuple[Label, Taught] | None
"""None if the event teaches nothing."""


async def teach_move(service: Service, handled: Handled, source: str | None, target: str, is_read: bool) -> Heard:
    """`source` is None if the client uploaded the message. Unread mail is filed by a client's rules, not by choice."""
    if label := judge_move(source, target, service.config.folders):
        taught = await service.teach(label, handled.user, "imap", handled.message, handled.receipt_id)
        if handled.message:
            await teach_other_filter(service.config.other_filter, label, handled.message)
        return label, taught
    is_filed = is_read and source is not None and is_filing(source, target, service.config.folders)
    return await _imply_ham(service, handled) if is_filed else None


async def teach_flag(service: Service, handled: Handled, folder: str) -> Heard:
    """The message has been marked as answered or flagged. In Junk or Trash that proves nothing."""
    return await _imply_ham(service, handled) if judge_folder(folder, service.config.folders) == "ham" else None


async def teach_reply(service: Service, login: str, message_id: bytes, recipients: Collection[str]) -> Heard:
    """The user has sent these recipients a reply to the message with this Message-ID."""
    await asyncio.sleep(2 * FLUSH_SECONDS)  # by when any worker has written the receipts that it holds
    receipts, user = service.engine.receipts, service.engine.users.name(login)
    found = await asyncio.to_thread(find_answered, receipts, user, message_id, recipients)
    return await _imply_ham(service, Handled(login, None, found)) if found else None


async def _imply_ham(service: Service, handled: Handled) -> Heard:
    if handled.user is None:  # the operator's word is never implied
        return None
    return "ham", await service.teach("ham", handled.user, "implied", handled.message, handled.receipt_id)
