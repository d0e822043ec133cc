"""What each spamd request is answered with."""

from bayesd.errors import InputError, TemporaryError
from bayesd.mail.mime import BLANK_LINE
from bayesd.mail.stamp import header_fields, stamp
from bayesd.protocols.spamd_codec import PONG, Refusal, Request, Status
from bayesd.service.scanner import Scan
from bayesd.service.service import Service
from bayesd.verdict import Label

ANONYMOUS = "nobody"
"""Who teaches when a client names no user. The protocol proves nothing, so it never has the operator's word."""

_LABELS: dict[str, Label] = {"spam": "spam", "ham": "ham"}


async def answer(request: Request, service: Service) -> bytes:
    """Raises Refusal."""
    if request.verb == "PING":
        return PONG
    if request.verb == "SKIP":
        return b""
    try:
        return await (_tell if request.verb == "TELL" else _check)(request, service)
    except InputError as error:
        raise Refusal(Status.EX_DATAERR, _one_line(error)) from None
    except TemporaryError as error:
        raise Refusal(Status.EX_TEMPFAIL, _one_line(error)) from None


async def _check(request: Request, service: Service) -> bytes:
    user = request.headers.get("user")
    scan = await service.scanner.scan(request.message, [user] if user else [], "spamd")
    scan.log("", request.verb)
    acted_on = service.acted_on(scan.score)  # clients reject and file by this line
    verdict = f"Spam: {acted_on.verdict == 'spam'} ; {acted_on.points:.1f} / 5.0\r\n"
    return request.reply(verdict, _body(request, scan, service))


def _body(request: Request, scan: Scan, service: Service) -> bytes | None:
    settings = service.config.headers
    match request.verb:
        case "CHECK":
            return None
        case "SYMBOLS":
            return f"BAYESD_{scan.score.verdict.upper()}".encode()
        case "REPORT_IFSPAM" if scan.score.verdict != "spam":
            return b""
        case "REPORT" | "REPORT_IFSPAM":  # our headers, so that Exim can add them as they are
            return "".join(
                f"{name}: {value}\n" for name, value in header_fields(scan.score, scan.id, settings)
            ).encode()
    stamped = stamp(request.message, scan.score, scan.id, settings)
    if request.verb == "HEADERS" and (empty := BLANK_LINE.search(stamped)):
        return stamped[: empty.end()]
    return stamped


async def _tell(request: Request, service: Service) -> bytes:
    if not service.config.spamd.allow_tell:
        raise Refusal(Status.EX_NOPERM, "TELL is off: set spamd.allow_tell")
    sets, removes = ("local" in request.headers.get(name, "").lower() for name in ("set", "remove"))
    if sets == removes:
        raise Refusal(Status.EX_PROTOCOL, "TELL needs either Set: local or Remove: local")
    label = _LABELS.get(request.headers.get("message-class", "").lower()) if sets else None
    if sets and not label:
        raise Refusal(Status.EX_PROTOCOL, "Message-class must be spam or ham")
    taught = await service.teach(label, request.headers.get("user") or ANONYMOUS, "spamd", request.message)
    return request.reply("" if taught.outcome == "unchanged" else f"Did{'Set' if sets else 'Remove'}: local\r\n")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
