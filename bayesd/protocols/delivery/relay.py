"""Passes a transaction to the next hop, and its replies back.

A command is tried again on a new connection only while the next hop cannot have the message. After that, a fault is a
4xx and the client decides.
"""

import logging

from bayesd.address import NextHop, format_address
from bayesd.config import Config
from bayesd.protocols.delivery.connection import HopConnection
from bayesd.protocols.delivery.destination import Copy
from bayesd.protocols.delivery.envelope import command_line, needs_smtputf8, xforward_lines
from bayesd.protocols.delivery.pool import HopError, Pool
from bayesd.protocols.smtp.commands import DATA, Command
from bayesd.protocols.smtp.data import wire_writes
from bayesd.protocols.smtp.replies import NEXT_HOP_FAULT, NO_SMTPUTF8, Reply, is_positive

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, hop: NextHop, config: Config) -> None:
        self._pool = Pool(hop, config)
        self.name = f"{hop.protocol}://{format_address(hop.address)}"

    def begin(self, xforward: dict[bytes, bytes]) -> "RelayDelivery":
        return RelayDelivery(self._pool, xforward)

    def stop(self) -> None:
        self._pool.stop()


class RelayDelivery:
    _sender: Command

    def __init__(self, pool: Pool, xforward: dict[bytes, bytes]) -> None:
        self._pool, self._xforward = pool, xforward
        self._connection: HopConnection | None = None
        self._is_open = False  # whether the connection may hold a part of a transaction
        self.fault = ""
        self._accepted: list[Command] = []

    async def ask(self, commands: list[Command]) -> list[Reply]:
        if commands[0].verb == "MAIL":
            self._sender = commands[0]
            return await self._open(commands)
        connection = self._connection
        return self._padded(await self._exchange(connection, [], commands) if connection else [], len(commands))

    async def send(self, copy: Copy) -> list[Reply]:
        """Uses the open transaction if it is for just these recipients and is still alive, or else a new one."""
        if self.fault:  # waiting again for each further copy would outlast the client's patience
            return [NEXT_HOP_FAULT] * len(copy.recipients)
        if self._connection and not self._connection.fault and self._accepted == copy.recipients:
            go_ahead = None if self._connection.in_data else (await self.ask([DATA]))[0]
            return await self._send_data(copy, go_ahead)
        sender, *answers, go_ahead = await self._open([self._sender, *copy.recipients, DATA])
        if not is_positive(sender):
            return [sender] * len(answers)
        results = iter(await self._send_data(copy, go_ahead))
        return [next(results) if is_positive(answer) else answer for answer in answers]

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection and self._is_open:
            connection.quit()
        elif connection and not connection.fault:
            self._pool.keep(connection)

    async def _open(self, commands: list[Command]) -> list[Reply]:
        """The next hop may have dropped a connection that was waiting, which is no fault of this message."""
        if self._connection and self._is_open and not await _reset(self._connection):
            self.close()
        connection = self._connection or self._pool.reuse()
        if connection:
            answers = await self._start(connection, commands)
            if not connection.fault or connection.timed_out:
                return self._padded(answers, len(commands))
        self._connection = None
        try:
            connection = await self._pool.connect()
        except HopError as error:
            self._report(str(error))
            return [NEXT_HOP_FAULT] * len(commands)
        return self._padded(await self._start(connection, commands), len(commands))

    async def _start(self, connection: HopConnection, commands: list[Command]) -> list[Reply]:
        preamble = xforward_lines(self._xforward, connection.extensions) if self._xforward else []
        self._connection, self._is_open, self._accepted = connection, True, []
        return await self._exchange(connection, preamble, commands)

    async def _exchange(self, connection: HopConnection, preamble: list[bytes], commands: list[Command]) -> list[Reply]:
        """The replies to the commands, as far as they came. The preamble's are of no consequence to the client."""
        unfit = (
            []
            if b"SMTPUTF8" in connection.extensions
            else [each for each in commands if needs_smtputf8(each, self._sender)]
        )
        if self._sender in unfit:
            return [NO_SMTPUTF8] * len(commands)
        lines = [command_line(command, connection.extensions) for command in commands if command not in unfit]
        received = iter((await connection.exchange(preamble + lines))[len(preamble) :])
        answers = []
        for command in commands:
            answer = NO_SMTPUTF8 if command in unfit else next(received, None)
            if answer is None or not self._note(connection, command, answer):
                break
            answers.append(answer)
        return answers

    def _note(self, connection: HopConnection, command: Command, answer: Reply) -> bool:
        """Follow the next hop's state, and say whether the reply is one that the command can have."""
        if not is_positive(answer):
            return True
        if not answer.startswith(b"354" if command is DATA else b"2"):
            connection.fail(f"answered {command.verb} with {answer[:200]!r}")
            return False
        if command.verb == "RCPT":
            self._accepted.append(command)
        elif command is DATA:
            connection.in_data = True
            if not self._accepted:  # RFC 2920, 3.1 warns that a server may do this
                connection.quit()
        return True

    async def _send_data(self, copy: Copy, go_ahead: Reply | None) -> list[Reply]:
        """A reply for each recipient whom the next hop accepted."""
        connection, count, lmtp = self._connection, len(self._accepted), self._pool.hop.protocol == "lmtp"
        if not (connection and count and connection.in_data):
            return [go_ahead or NEXT_HOP_FAULT] * count
        due = count if lmtp else 1
        results = await connection.send_data(wire_writes(copy.blocks()), due)
        if any(result.startswith(b"3") for result in results):
            connection.fail("asked for more after the message's end")
            results = []
        self._is_open, self._accepted = False, []
        results = self._padded(results, due)
        return results if lmtp else results * count

    def _padded(self, answers: list[Reply], count: int) -> list[Reply]:
        if len(answers) < count and self._connection:
            self._report(self._connection.fault)
            self._connection = None
        return answers + [NEXT_HOP_FAULT] * (count - len(answers))

    def _report(self, fault: str | None) -> None:
        self.fault = fault or "did not answer"
        log.warning("the next hop %s %s", format_address(self._pool.hop.address), fault)


async def _reset(connection: HopConnection) -> bool:
    return not connection.in_data and any(
        reply.startswith(b"250") for reply in await connection.exchange([b"RSET\r\n"])
    )
