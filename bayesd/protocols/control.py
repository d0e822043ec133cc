"""The daemon's side of the private socket. Any fault closes the connection, and the command then scores by itself."""

import asyncio
import socket
from contextlib import suppress

import msgspec

from bayesd.errors import BayesdError
from bayesd.protocols.control_codec import Answer, Question
from bayesd.protocols.listener import Acceptor, Connection, Listener
from bayesd.service.service import Service


async def serve(sock: socket.socket, service: Service) -> Listener:
    return await Acceptor(service).start(sock, _Control)


class _Control(Connection):
    def opened(self) -> None:
        self._received = bytearray()
        self.begin()

    def data_received(self, data: bytes) -> None:
        if self.reserve(len(data)):
            self._received += data
            self.wait_for_client()
        else:
            self.transport.abort()

    def eof_received(self) -> bool:
        self.hold()
        self._task = asyncio.create_task(self._reply())
        return True

    async def _reply(self) -> None:
        try:
            with suppress(BayesdError, msgspec.DecodeError):
                answer = await self._answer(msgspec.msgpack.decode(self._received, type=Question))
                if not self.transport.is_closing():
                    self.transport.write(msgspec.msgpack.encode(answer))
        finally:
            self.close()

    async def _answer(self, question: Question) -> Answer:
        service, user = self.service, question.user
        if question.is_delivery:
            scan = await service.scanner.scan(question.message, [] if user is None else [user], "filter")
            scan.log("", "filtered")
            return Answer(scan.score, scan.id)
        return Answer(await service.scanner.score(question.message, service.engine.users.name(user)))
