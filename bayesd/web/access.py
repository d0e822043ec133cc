"""Who may use the API and the dashboard. Nothing is kept in a worker, so all honour any login or logout."""

import hmac
import ipaddress
import time
from functools import lru_cache

from aiohttp import web

from bayesd.config import Config
from bayesd.errors import TemporaryError
from bayesd.store.records import Route
from bayesd.web.replies import Refusal

SESSION_SECONDS = 7 * 86400
_TEACHING_PATHS = frozenset({"/api/learn", "/api/forget", "/api/move", "/api/flag"})


class Access:
    def __init__(self, config: Config, token: str, teach_token: str = "") -> None:
        self._token, self._teach_token = token.encode(), teach_token.encode()
        names = ("localhost", config.hostname, config.http.listen, *config.http.hosts)
        self._names = {_host_name(name) for name in names}
        self._ended = config.data_dir / "ended-sessions"
        self._is_ours = lru_cache(64)(self._names_us)
        # Browsers share cookies between ports, so two daemons on one host need two names.
        self._cookie = f"bayesd-{self._sign('cookie')[:8]}"

    def check_host(self, request: web.Request) -> None:
        """Against DNS rebinding: a page whose name has been pointed at us still sends that name."""
        host = request.headers.get("Host", "localhost")
        if not self._is_ours(host):
            raise Refusal(
                403, f"{_host_name(host)[:100]!r} is not a name of this server; add it to http.hosts if it is"
            )

    def check_origin(self, request: web.Request) -> None:
        """Against cross-site requests. SameSite alone would let in pages on other ports and sibling domains."""
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
        if site is not None:
            is_foreign = site not in ("same-origin", "none")
        else:  # browsers send Sec-Fetch-Site only over HTTPS and to localhost
            is_foreign = origin is not None and origin.partition("://")[2] != request.host
        if is_foreign:
            raise Refusal(403, "requests from other web sites are refused")

    def check_caller(self, request: web.Request) -> None:
        if self.may_only_teach(request):
            if request.path not in _TEACHING_PATHS:
                raise Refusal(403, "this token can only teach, in a user's name")
        elif not self.knows(request):
            raise Refusal(401, "send `Authorization: Bearer TOKEN`, with the file `token` of the data folder as TOKEN")

    def may_only_teach(self, request: web.Request) -> bool:
        return bool(self._teach_token) and _same(_bearer(request) or "", self._teach_token)

    def knows(self, request: web.Request) -> bool:
        """Whether the caller is the operator."""
        if (token := _bearer(request)) is not None:
            return _same(token, self._token)
        session, _, signature = request.cookies.get(self._cookie, "").partition(".")
        return (
            _same(signature, self._sign(f"session {session}").encode())
            and int(session) > _microseconds()
            and not (self._ended / session).exists()
        )

    def log_in(self, request: web.Request, response: web.Response) -> None:
        """The cookie holds the signed time of its end, not the token, and a new token ends every session."""
        ends = _microseconds() + SESSION_SECONDS * 10**6
        response.set_cookie(
            self._cookie,
            f"{ends}.{self._sign(f'session {ends}')}",
            max_age=SESSION_SECONDS,
            httponly=True,
            samesite="Strict",
            secure=request.headers.get("Origin", "").startswith("https:"),
        )

    def log_out(self, request: web.Request, response: web.Response) -> None:
        """An empty file marks the session as ended, for every copy of its cookie, until it would have ended anyway."""
        if not has_token(request):
            try:
                self._ended.mkdir(0o700, exist_ok=True)
                (self._ended / request.cookies[self._cookie].partition(".")[0]).touch(0o600)
                for mark in self._ended.iterdir():
                    if mark.name < str(_microseconds()):
                        mark.unlink(missing_ok=True)
            except OSError as error:
                raise TemporaryError(f"the session cannot be ended: {self._ended}: {error.strerror}") from None
        response.del_cookie(self._cookie)

    def _sign(self, text: str) -> str:
        return hmac.digest(self._token, text.encode(errors="replace"), "sha256").hex()

    def _names_us(self, host: str) -> bool:
        name = _host_name(host)
        try:
            ipaddress.ip_address(name)  # an address cannot be rebound
        except ValueError:
            return name in self._names
        return True


def has_token(request: web.Request) -> bool:
    """Whether a caller that was let in is a program with the token, not a browser with a session."""
    return _bearer(request) is not None


def _microseconds() -> int:
    """Fine enough for the end of a session to tell it from every other."""
    return int(time.time() * 1e6)


def _bearer(request: web.Request) -> str | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _same(given: str, expected: bytes) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected)


def _host_name(host: str) -> str:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower().removesuffix(".")


def route_of(request: web.Request) -> Route:
    return "api" if has_token(request) else "dashboard"
