"""The API's answers. Each is JSON, and a fault is {"error": one line that names the cause}."""

import msgspec
from aiohttp import web

from bayesd.errors import InputError

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_HINTS = {
    401: ("WWW-Authenticate", 'Bearer realm="bayesd"'),
    503: ("Retry-After", "5"),
}  # RFC 9110 sections 11.6.1, 10.2.3


class Refusal(InputError):
    """A fault of the request that has a more exact status than 400."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


def reply(answer: object, status: int = 200) -> web.Response:
    response = web.Response(
        body=msgspec.json.encode(answer) + b"\n", status=status, content_type="application/json", headers=PRIVATE
    )
    if status in _HINTS:
        response.headers.add(*_HINTS[status])
    return response


def fault(status: int, text: str) -> web.Response:
    return reply({"error": text}, status)
