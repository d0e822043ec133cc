"""The ways in which a request names a message: whole, by its receipt's id, or by a lesson's stamp."""

from typing import Annotated

import msgspec

from bayesd.errors import InputError
from bayesd.mail.extract import Extract, extract
from bayesd.mail.pasted import from_pasted
from bayesd.service.service import Service
from bayesd.store.records import STAMP_SIZE, unpack_extract
from bayesd.web.parameters import Parameters

_MOST_PASTED = 4 * 2**20

Text = Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]
Stamp = Annotated[str, msgspec.Meta(pattern=rf"^[0-9a-f]{{{2 * STAMP_SIZE}}}\Z")]


class About(Parameters, kw_only=True):
    message: bytes | None = None
    id: Text | None = None
    user: Text | None = None
    pasted: bool = False

    def __post_init__(self) -> None:
        if not self.message or self.message.isspace():
            self.message = None
        elif self.pasted:
            if len(self.message) > _MOST_PASTED:
                raise ValueError("that is too much to paste: send the message's file")
            self.message = from_pasted(self.message[:])
        if not self.names_message():
            raise ValueError("the message is empty: send it as the body, or give its `id`")

    def names_message(self) -> bool:
        return bool(self.message or self.id)


class Question(About, kw_only=True):
    lesson: Stamp | None = None

    def names_message(self) -> bool:
        return bool(self.message or self.id or self.lesson)

    async def read(self, service: Service) -> Extract:
        if self.message:
            return await service.reader.read(
                lambda raw: extract(raw, service.config.senders.authserv_ids), self.message
            )
        if self.id:
            stored = await service.receipt(self.id)
            found = unpack_extract(stored[1].packed_extract) if stored else None
        else:
            found = service.engine.extract_of(bytes.fromhex(self.lesson or ""))
        if not found:
            raise InputError("no such message is kept; it may have expired, so send the whole message")
        return found
