"""A request's parameters, from its query and its body, checked against a Struct."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from bayesd.errors import InputError
from bayesd.mail.foreign import check_is_message
from bayesd.mail.raw import BLOCK, MessageFile, Raw
from bayesd.service.service import Service
from bayesd.web.connection import HttpConnection
from bayesd.web.replies import Refusal

PAGE_SIZE = 50
_LONGEST_CHARACTER = len(rb"\ud83d\ude00")


class Parameters(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Unknown names are refused: with `user` misspelt, a report would count as the operator's word."""


P = TypeVar("P", bound=Parameters)


def from_query(request: web.Request, shape: type[P]) -> P:
    return _convert(_query(request), shape)


async def from_request(request: web.Request, shape: type[P], service: Service) -> P:
    """A JSON body holds parameters, as the query does. A body of any other type is the parameter `message`."""
    kind = request.headers.get("Content-Type", "").lower()
    if kind.startswith("multipart/form-data") or request.headers.get("Content-Encoding", "identity") != "identity":
        raise Refusal(415, "send the message itself as the body, not compressed or in a form: curl --data-binary @FILE")
    fields = _query(request)
    connection = HttpConnection.of(request)
    body = await connection.read_body(request)
    if kind.startswith("application/json"):
        given, long_message = await service.reader.read(_json_fields, body)
        if long_message:
            given["message"] = await connection.replace_body(_json_text(long_message, body))
        _merge(fields, given)
        return _convert(fields, shape)
    if body.startswith(b"{"):
        raise InputError("the body looks like JSON: send it with Content-Type: application/json")
    if body and not body.isspace():
        _check_body(body, kind)
        _merge(fields, {"message": body})
    return _convert(fields, shape)


def _check_body(body: Raw, kind: str) -> None:
    """curl calls any body a form, so only the lack of line ends shows that it really is one, or a file's name."""
    try:
        check_is_message(body[:BLOCK])
    except InputError as error:
        raise Refusal(415, str(error)) from None
    if kind.startswith("application/x-www-form-urlencoded") and b"\n" not in body:
        raise Refusal(415, "the body has no line ends: put parameters in the query, and use curl --data-binary @FILE")


def _query(request: web.Request) -> dict[str, Any]:
    fields = dict(request.query)
    if len(fields) < len(request.query):
        raise InputError("a parameter is given twice")
    return fields


def _json_fields(body: Raw) -> tuple[dict[str, Any], memoryview | None]:
    """The parameters. A long `message` comes apart, still as JSON, to be decoded a block at a time."""
    text = memoryview(body)[len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0 :]
    try:
        # Values stay undecoded until their size is known, so that a huge nest of lists costs no memory.
        given = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        long_message = memoryview(given.pop("message")) if len(given.get("message", b"")) > BLOCK else None
        if sum(map(len, given.values())) > 4 * BLOCK or (long_message and long_message[0] != ord('"')):
            raise ValueError("only the text of `message` may be so long")
        fields = {name: msgspec.json.decode(value, type=str | list[str] | None) for name, value in given.items()}
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not a JSON object of parameters: {error}") from None
    return fields, long_message


def _json_text(string: memoryview, body: Raw) -> Iterator[bytes]:
    """The text of a JSON string in a body. A block that ends within a character fails to decode, and is cut shorter."""
    string = string[1:-1]
    while string:
        for cut in range(BLOCK, BLOCK - _LONGEST_CHARACTER, -1):
            with suppress(ValueError):
                text = msgspec.json.decode(b'"%b"' % bytes(string[:cut]), type=str)
                break
        else:
            raise InputError("`message` is not UTF-8 text; send the message itself as the body")
        string = string[cut:]
        if isinstance(body, MessageFile):
            body.release_pages()
        yield text.encode()


def _merge(fields: dict[str, Any], more: dict[str, Any]) -> None:
    for name, value in more.items():
        if fields.setdefault(name, value) != value:
            raise InputError(f"`{name}` is in both the query and the body")


def _convert(fields: dict[str, Any], shape: type[P]) -> P:
    if isinstance(message := fields.get("message"), str):
        fields["message"] = message.encode()
    elif isinstance(message, list):
        raise InputError("`message` must be text")
    elif isinstance(message, MessageFile):  # msgspec would copy it into memory, so it checks a stand-in
        parameters = _convert(fields | {"message": b"-"}, shape)
        msgspec.structs.force_setattr(parameters, "message", message)
        return parameters
    try:
        return msgspec.convert(fields, shape, strict=False)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        problem = re.sub(r"^Object (?:contains )?(.*) field", r"\1 parameter", problem)
        problem = problem.replace("Invalid enum value", "cannot be").replace(
            "Expected `str` of length >= 1", "is empty"
        )
        raise InputError((f"`{name} {problem}" if name else problem)[:200]) from None
