"""The dashboard's files, which are the same for everyone and hold nothing private, and logging in to it."""

from pathlib import Path

from aiohttp import web

from bayesd.web.access import Access, has_token
from bayesd.web.replies import PRIVATE, Refusal, reply

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # the browser itself refuses to read any string as HTML
    "trusted-types 'none'",
)
_HEADERS = PRIVATE | {"Content-Security-Policy": "; ".join(_POLICY), "Referrer-Policy": "same-origin"}


class Pages:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._files = {file.name: file.read_bytes() for file in _FOLDER.iterdir() if file.suffix in _TYPES}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self.index),
            web.get("/static/{name}", self.file),
            web.get("/api/openapi.json", self.description),
            web.post("/api/login", self.log_in),
            web.post("/api/logout", self.log_out),
        ]

    async def index(self, request: web.Request) -> web.Response:
        """For a stranger, the page's script shows the login form."""
        response = self._send("index.html")
        if not self._access.knows(request):
            response.set_status(401)
            response.headers["WWW-Authenticate"] = "Bearer"
        return response

    async def file(self, request: web.Request) -> web.Response:
        return self._send(request.match_info["name"])

    async def description(self, request: web.Request) -> web.Response:
        return self._send("openapi.json")

    async def log_in(self, request: web.Request) -> web.Response:
        if not has_token(request):
            raise Refusal(401, "a session cannot renew itself: send the token")
        response = reply({})
        self._access.log_in(request, response)
        return response

    async def log_out(self, request: web.Request) -> web.Response:
        response = reply({})
        self._access.log_out(request, response)
        return response

    def _send(self, name: str) -> web.Response:
        if name not in self._files:
            raise web.HTTPNotFound
        kind = _TYPES[Path(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8", headers=_HEADERS)
