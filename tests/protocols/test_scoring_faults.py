"""Milter and spamd when the engine fails."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from bayesd.protocols import milter, spamd
from bayesd.service.service import Service
from tests.support.mail import message, open_engine
from tests.support.milter import MilterClient
from tests.support.spamd import exchange, request


@asynccontextmanager
async def failing(protocol, data, method, **settings):
    def fail(*_):
        raise OSError("the disk is failing")

    engine = open_engine(data, **settings)
    setattr(engine, method, fail)
    service, sock = Service(engine), socket.create_server(("127.0.0.1", 0))
    listener = await protocol.serve(sock, service)
    try:
        yield sock.getsockname()
    finally:
        await listener.stop()
        await service.close()
        engine.close()


def last_answer(address):
    with MilterClient(address) as client:
        client.send(message(), login="sales")
        return b"".join(command + data for command, data in client.send(message()))


@pytest.mark.parametrize(("on_fault", "expected"), [("deliver", b"X-Bayesd\0 unscored;"), ("defer", b"y451 4.3.0 ")])
async def test_milter_never_rejects_for_a_fault(tmp_path, on_fault, expected):
    async with failing(milter, tmp_path, "score_all", actions__on_fault=on_fault) as address:
        assert expected in await asyncio.to_thread(last_answer, address)


async def test_outgoing_mail_goes_although_its_lesson_fails(tmp_path):
    async with failing(milter, tmp_path, "learn", milter__learn_outgoing=True) as address:
        assert (await asyncio.to_thread(last_answer, address)).endswith(b"\0a")


@pytest.mark.parametrize(
    ("on_fault", "expected"), [("deliver", b"Spam: False ; 0.0 / 5.0"), ("defer", b" 75 EX_TEMPFAIL")]
)
async def test_spamd_never_says_spam_for_a_fault(tmp_path, on_fault, expected):
    async with failing(spamd, tmp_path, "score_all", actions__on_fault=on_fault) as address:
        assert expected in await asyncio.to_thread(exchange, address, request("CHECK", message()))
