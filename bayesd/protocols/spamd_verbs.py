"""What each spamd request is answered with."""

import asyncio
from collections.abc import Iterable
from functools import partial
from itertools import chain

from bayesd.errors import InputError, TemporaryError
from bayesd.mail.our_headers import blocks_with_fields, header_fields
from bayesd.mail.raw import Raw
from bayesd.protocols.peers import stranger
from bayesd.protocols.spamd_codec import PONG, Refusal, Request, Status
from bayesd.service.service import Service
from bayesd.verdict import Label

ANONYMOUS = "nobody"
"""Who teaches when a client names no user. The protocol proves nothing, so it never has the operator's word."""

_LABELS: dict[str, Label] = {"spam": "spam", "ham": "ham"}


async def answer(request: Request, message: Raw, service: Service, client: asyncio.BaseTransport) -> Iterable[bytes]:
    """The reply, in blocks. Raises Refusal."""
    if request.verb == "PING":
        return [PONG]
    if request.verb == "SKIP":
        return []
    try:
        if request.verb == "TELL":
            return [await _tell(request, message, service, client)]
        return await _check(request, message, service)
    except InputError as error:
        raise Refusal(Status.EX_DATAERR, _one_line(error)) from None
    except TemporaryError as error:
        raise Refusal(Status.EX_TEMPFAIL, _one_line(error)) from None


async def _check(request: Request, message: Raw, service: Service) -> Iterable[bytes]:
    user, settings = request.headers.get("user"), service.config.headers
    scan = await service.scanner.scan(message, [user] if user else [], "spamd")
    scan.log("", request.verb)
    acted_on = service.acted_on(scan.score)  # clients reject and file by this line
    verdict = f"Spam: {acted_on.verdict == 'spam'} ; {acted_on.points:.1f} / 5.0\r\n"
    if request.verb == "CHECK":
        return [request.reply(verdict)]
    fields = header_fields(scan.score, scan.id, settings)
    if request.verb in ("PROCESS", "HEADERS"):
        filtered = partial(blocks_with_fields, message, fields, settings, with_body=request.verb == "PROCESS")
        return chain([request.reply(verdict, await _size_of(filtered()))], filtered())
    if request.verb == "SYMBOLS":
        body = f"BAYESD_{scan.score.verdict.upper()}"
    elif request.verb == "REPORT_IFSPAM" and scan.score.verdict != "spam":
        body = ""
    else:  # our headers, so that Exim can add them as they are
        body = "".join(f"{name}: {value}\n" for name, value in fields)
    return [request.reply(verdict, len(body)) + body.encode()]


async def _size_of(blocks: Iterable[bytes]) -> int:
    size = 0
    for block in blocks:
        size += len(block)
        await asyncio.sleep(0)  # other clients' turn
    return size


async def _tell(request: Request, message: Raw, service: Service, client: asyncio.BaseTransport) -> bytes:
    if not service.config.spamd.allow_tell:
        raise Refusal(Status.EX_NOPERM, "TELL is off: set spamd.allow_tell")
    sets, removes = ("local" in request.headers.get(name, "").lower() for name in ("set", "remove"))
    if sets == removes:
        raise Refusal(Status.EX_PROTOCOL, "TELL needs either Set: local or Remove: local")
    label = _LABELS.get(request.headers.get("message-class", "").lower()) if sets else None
    if sets and not label:
        raise Refusal(Status.EX_PROTOCOL, "Message-class must be spam or ham")
    user, name = request.headers.get("user") or ANONYMOUS, service.engine.users.name
    if (account := await stranger(client, service.config.server)) and name(account) != name(user):
        raise Refusal(Status.EX_NOPERM, f"{account} is not in server.accounts, and may teach only in its own name")
    taught = await service.teach(label, user, "spamd", message)
    return request.reply("" if taught.outcome == "unchanged" else f"Did{'Set' if sets else 'Remove'}: local\r\n")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
