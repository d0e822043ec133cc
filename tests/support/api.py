"""A client of the daemon's HTTP listener, which holds every JSON answer to the OpenAPI description."""

import http.client
import json
import re
import smtplib
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import urlencode

from jsonschema import Draft202012Validator

from tests.support.daemon import wait_for

DESCRIPTION = json.loads(files("bayesd.web").joinpath("static/openapi.json").read_text())


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: Any


class Api:
    def __init__(self, daemon):
        self.daemon = daemon

    def request(self, method, path, body=None, headers=None, **query):
        """A dict goes as JSON. The token is sent unless `headers` has its own Authorization, or None for it."""
        sent = {"Authorization": f"Bearer {self.daemon.token}"}
        if isinstance(body, dict):
            body, sent["Content-Type"] = json.dumps(body), "application/json"
        sent = {name: value for name, value in (sent | (headers or {})).items() if value is not None}
        connection = http.client.HTTPConnection(*self.daemon.address("http"), timeout=60)
        try:
            connection.request(method, f"{path}?{urlencode(query)}" if query else path, body, sent)
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        if response.headers.get_content_type() == "application/json":
            content = json.loads(content)
            _check(method, path, response.status, content)
        return Answer(response.status, response.headers, content)

    def get(self, path, **query):
        return _success(self.request("GET", path, **query))

    def post(self, path, body=None, **query):
        return _success(self.request("POST", path, body, **query))

    def listed(self, path, **query):
        """The items of every page."""
        page = self.get(path, **query)
        return page["items"] + (self.listed(path, **query | {"after": page["next"]}) if page["next"] else [])

    def deliver(self, *messages, to=("inbox@example.com",)):
        """Pass mail through the proxy, and give the receipts in the same order."""
        earlier = len(self.listed("/api/receipts"))
        with smtplib.SMTP(*self.daemon.address("proxy"), local_hostname="client.example.org", timeout=60) as client:
            for message in messages:
                client.sendmail("sender@example.org", list(to), message)
        wait_for(lambda: len(self.listed("/api/receipts")) == earlier + len(messages))
        return self.listed("/api/receipts")[: len(messages)][::-1]


def _success(answer):
    assert answer.status == 200, answer.body
    return answer.body


def _check(method, path, status, content):
    described = DESCRIPTION["components"]["responses"]["Fault"]
    if status == 200:
        path = re.sub("^/api/receipts/.+", "/api/receipts/{id}", path.partition("?")[0])
        path = re.sub("^/api/lessons/.+", "/api/lessons/{stamp}", path)
        described = DESCRIPTION["paths"][path][method.lower()]["responses"]["200"]
    schema = described["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": DESCRIPTION["components"]}).validate(content)
