"""The daemon's side of the private socket. Any fault closes the connection, and the command then scores by itself."""

import socket
from contextlib import suppress

import msgspec

from bayesd.errors import BayesdError
from bayesd.protocols.control_codec import Answer, Question, decode_question
from bayesd.protocols.listener import Acceptor, Connection, Listener
from bayesd.service.service import Service


async def serve(sock: socket.socket, service: Service) -> Listener:
    return await Acceptor(service).start(sock, _Control)


class _Control(Connection):
    def opened(self) -> None:
        self._first_line = bytearray()
        self.begin()

    def received(self, data: bytes) -> None:
        if not self._first_line.endswith(b"\n"):
            line, line_end, data = data.partition(b"\n")
            self._first_line += line + line_end
        self.buffer.write(data)
        self.wait_for_client()

    def held(self) -> int:
        return len(self._first_line)

    def eof_received(self) -> bool:
        self.stop_clock()
        self.start_task(self._reply())
        return True

    async def _reply(self) -> None:
        try:
            with suppress(BayesdError, ValueError):
                if not self.buffer.overflow:
                    answer = await self._answer(decode_question(self._first_line, self.buffer.take()))
                    self.write(msgspec.msgpack.encode(answer))
        finally:
            self.close()

    async def _answer(self, question: Question) -> Answer:
        service, user = self.service, question.user
        if question.is_delivery:
            scan = await service.scanner.scan(question.message, [] if user is None else [user], "filter")
            scan.log("", "filtered")
            return Answer(scan.score, scan.id)
        return Answer(await service.scanner.score(question.message, service.engine.users.name(user)))
