import re
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from bayesd.config import Config
from bayesd.web.access import SESSION_SECONDS, Access
from tests.support.api import DESCRIPTION
from tests.support.mail import message

NO_TOKEN = {"Authorization": None}
GUARDED = [
    (method.upper(), path)
    for path, methods in DESCRIPTION["paths"].items()
    for method, operation in methods.items()
    if "security" not in operation
]


@pytest.fixture
def session(api):
    cookie = api.request("POST", "/api/login").headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and api.daemon.token not in cookie
    return NO_TOKEN | {"Cookie": cookie.partition(";")[0]}


@pytest.mark.parametrize("credentials", [None, "", "Bearer", "Bearer wrong", "Bearer é", "Basic dXNlcjpwYXNz"])
def test_every_route_needs_the_token(api, credentials):
    before = api.get("/api/status")["lessons"]
    for method, path in [("GET", "/"), *GUARDED]:
        answer = api.request(method, path, message(), {"Authorization": credentials}, label="spam")
        assert answer.status == 401, path
    assert api.get("/api/status")["lessons"] == before


def test_metrics_and_health_are_open_under_any_name_and_hold_nothing_private(api):
    api.deliver(message("Confidential"), to=["secretive@example.com"])
    api.post("/api/learn", message("Confidential"), label="ham", user="secretive@example.com")
    for path in ("/metrics", "/healthz"):
        answer = api.request("GET", path, headers=NO_TOKEN | {"Host": "monitoring.example.net"})
        assert answer.status == 200
        assert not re.search(f"Confidential|secretive|{api.daemon.token}|{api.daemon.data}", str(answer.body))
    assert api.daemon.token not in api.daemon.log


def test_a_session_works_on_any_worker_and_teaches_as_the_dashboard(api, session):
    assert {api.request("GET", "/", headers=session).status for _ in range(30)} == {200}
    assert api.request("POST", "/api/learn", message("From a browser"), session, label="ham").status == 200
    assert api.get("/api/lessons")["items"][0]["route"] == "dashboard"


def test_a_session_cannot_be_lengthened(api, session):
    assert api.request("POST", "/api/login", headers=session).status == 401
    later = session | {"Cookie": session["Cookie"].replace("=", "=9")}
    assert api.request("GET", "/api/status", headers=later).status == 401


def test_logging_out_ends_every_copy_of_that_session_and_no_other(api, session):
    ended = NO_TOKEN | {"Cookie": api.request("POST", "/api/login").headers["Set-Cookie"].partition(";")[0]}
    assert api.request("POST", "/api/logout", headers=ended).status == 200
    assert {api.request("GET", "/api/status", headers=ended).status for _ in range(10)} == {401}
    assert api.request("GET", "/api/status", headers=session).status == 200


def test_a_session_ends_with_time_or_with_the_token(monkeypatch):
    access, response = Access(Config(), "first"), web.Response()
    access.log_in(make_mocked_request("POST", "/"), response)
    ((name, cookie),) = response.cookies.items()
    request = make_mocked_request("GET", "/", {"Cookie": f"{name}={cookie.value}"})
    assert access.knows(request)
    assert not Access(Config(), "second").knows(request)
    end = time.time() + SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: end)
    assert not access.knows(request)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000", "Host": "localhost:8825"}, 403),
        ({"Origin": "http://localhost:8825", "Host": "localhost:8825"}, 200),
        ({"Origin": "https://behind-a-proxy.example.com", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example.net:8825", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost.example.net"}, 403),
        ({"Host": "filter.example.com.:8825"}, 200),
        ({"Host": "[::1]:8825"}, 200),
    ],
    ids=str,
)
def test_other_sites_and_unknown_names_are_refused(api, session, headers, status):
    before = api.get("/api/status")["lessons"]
    assert api.request("POST", "/api/learn", message(str(headers)), session | headers, label="ham").status == status
    assert api.get("/api/status")["lessons"] - before == (status == 200)


def test_only_the_dashboards_own_files_are_served(api):
    assert "default-src 'none'" in api.request("GET", "/").headers["Content-Security-Policy"]
    assert api.request("GET", "/static/main.js", headers=NO_TOKEN).status == 200
    assert api.request("GET", "/static/..%2Fapp.py", headers=NO_TOKEN).status == 404
