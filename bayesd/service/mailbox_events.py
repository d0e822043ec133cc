"""What a user teaches by handling mail in their mailbox."""

from bayesd.mail.folders import judge_move
from bayesd.service.service import Service, Taught
from bayesd.verdict import Label


async def teach_move(
    service: Service,
    user: str | None,
    source: str | None,
    target: str,
    message: bytes | None,
    receipt_id: str | None = None,
) -> tuple[Label, Taught] | None:
    """None if the move teaches nothing. `source` is None if the client uploaded the message."""
    label = judge_move(source, target, service.config.folders)
    return (label, await service.teach(label, user, "imap", message, receipt_id)) if label else None
