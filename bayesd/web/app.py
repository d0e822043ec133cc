"""The HTTP listener: its routes, and the one gate that every request passes."""

import logging
import socket

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bayesd.errors import BayesdError, InputError
from bayesd.health.facts import FactFinder
from bayesd.protocols.listener import Acceptor, Listener
from bayesd.service.service import Service
from bayesd.store.files import TEACH_TOKEN, read_token
from bayesd.web.access import Access
from bayesd.web.api import Api
from bayesd.web.connection import HttpConnection
from bayesd.web.health import Health
from bayesd.web.lessons import LessonHistory
from bayesd.web.mailboxes import Mailboxes
from bayesd.web.monitoring import Monitoring
from bayesd.web.overview import Overview
from bayesd.web.pages import Pages
from bayesd.web.reader import Reader
from bayesd.web.receipts import ReceiptLists
from bayesd.web.replies import Refusal, fault
from bayesd.web.rules import RuleRoutes

log = logging.getLogger(__name__)

_OPEN_PATHS = frozenset({"/metrics", "/healthz"})
_MOST_HEADERS = 64


async def serve(sock: socket.socket, service: Service) -> Listener:
    silent = logging.getLogger(f"{__name__}.aiohttp")
    silent.disabled = True  # it would log a traceback for every client that sends bad HTTP; the gate logs our faults
    runner = web.AppRunner(
        make_app(service),
        access_log=None,
        logger=silent,
        auto_decompress=False,
        max_headers=_MOST_HEADERS,
        tcp_keepalive=False,
    )
    await runner.setup()
    server = runner.server
    assert server is not None
    return await Acceptor(service).start(sock, lambda acceptor: HttpConnection(acceptor, server))


def make_app(service: Service) -> web.Application:
    folder = service.config.data_dir
    teach_token = read_token(folder, TEACH_TOKEN) if (folder / TEACH_TOKEN).exists() else ""
    access = Access(service.config, read_token(folder), teach_token)
    app = web.Application(middlewares=[_gate(access)])
    reader, finder = Reader(), FactFinder(service.engine)
    health = Health(service.engine, reader, finder)
    parts = (
        Api(service, access),
        Monitoring(service, health),
        Overview(service, reader, finder, health),
        ReceiptLists(service, reader),
        LessonHistory(service, reader, finder),
        Mailboxes(service),
        RuleRoutes(service, reader),
        Pages(access),
    )
    for part in parts:
        app.add_routes(part.routes())
    return app


def _gate(access: Access) -> Middleware:
    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = HttpConnection.of(request)
        connection.start_answer()
        try:
            if request.path not in _OPEN_PATHS:
                access.check_host(request)
            if request.path.startswith("/api/"):
                access.check_origin(request)
                access.check_caller(request)
            response = await handler(request)
        except Exception as error:
            response = _answer_fault(request, error)
        connection.finish_answer(request, response)
        return response

    return gate


def _answer_fault(request: web.Request, error: Exception) -> web.Response:
    match error:
        case Refusal():
            return fault(error.status, str(error))
        case InputError():
            return fault(400, str(error))
        case BayesdError():  # the text may name a file, which is not for the open paths
            return fault(503, "the store cannot be read" if request.path in _OPEN_PATHS else str(error))
        case web.HTTPMethodNotAllowed():
            allowed = ", ".join(sorted(error.allowed_methods))
            response = fault(405, f"this path takes {allowed}")
            response.headers["Allow"] = allowed
            return response
        case web.HTTPException():
            return fault(error.status, error.reason.lower())
        case web.RequestPayloadError() | ConnectionError():
            return fault(400, "the body was cut short or badly encoded")
    log.error("%s %.200r failed", request.method, request.path, exc_info=error)
    return fault(500, "an internal fault; the daemon's log has the details")
