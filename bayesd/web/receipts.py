"""Lists of scanned mail: search, the review queue, and the near-copies of a reported message."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import msgspec
from aiohttp import web

from bayesd.errors import InputError
from bayesd.mail.extract import Extract
from bayesd.model.personal import sketch
from bayesd.service.service import Service
from bayesd.store.receipts import Receipt, parse_id
from bayesd.store.records import unpack_extract
from bayesd.store.search import NEWEST, Page, Search
from bayesd.verdict import OPERATOR, Score, Verdict
from bayesd.web.lessons import describe_lesson
from bayesd.web.parameters import PAGE_SIZE, Parameters, from_query, from_request
from bayesd.web.questions import Question
from bayesd.web.reader import Reader
from bayesd.web.replies import Refusal, reply
from bayesd.web.resent import resent

_MOST_WORDS = 50
_MOST_COUNTED = 1000
_USERS_A_TURN = 20
_AROUND_ADDRESSES = re.compile(r'[\0"“”<>,;]|\b(?:mailto:|from=|to=|from:|to:)', re.IGNORECASE)

Cursor = Annotated[int, msgspec.Meta(ge=0, le=NEWEST)]


class Paging(Parameters, kw_only=True):
    after: Cursor = NEWEST


class Query(Paging, kw_only=True):
    search: Annotated[str, msgspec.Meta(max_length=400)] = ""
    verdict: Verdict | None = None


class Ids(Parameters, kw_only=True):
    ids: Annotated[str, msgspec.Meta(max_length=49 * PAGE_SIZE)]


class CopiesQuestion(Question, kw_only=True):
    after: Cursor = NEWEST


class ReceiptLists:
    def __init__(self, service: Service, reader: Reader) -> None:
        self._service = service
        self._engine = service.engine
        self._search = Search(service.engine.receipts)
        self._reader = reader

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/receipts", self.search),
            web.get("/api/receipts/{id}", self.receipt),
            web.get("/api/review", self.review),
            web.get("/api/scores", self.scores),
            web.post("/api/near-copies", self.near_copies),
        ]

    async def search(self, request: web.Request) -> web.Response:
        query = from_query(request, Query)
        words = _words(query.search)
        # The id may be pasted alone, or with the rest of our header or of a log line.
        if ids := [text for word in words if parse_id(text := word.lower().removeprefix("id="))]:
            stored = await self._service.receipt(ids[0])
            return await self._list(lambda: Page([stored[0]] if stored else [], None))
        if len(words) > _MOST_WORDS:
            raise InputError(f"search for at most {_MOST_WORDS} words")
        return await self._list(
            lambda: self._search.matching(words, query.verdict, query.after, PAGE_SIZE, self._user_of)
        )

    async def receipt(self, request: web.Request) -> web.Response:
        stored = await self._service.receipt(request.match_info["id"])
        if stored is None:
            raise Refusal(404, "no message is known by that id; its receipt may have expired")
        receipt, extracted = stored[0], unpack_extract(stored[1].packed_extract)
        judgements = [
            {
                "user": user or None,
                "delivered_as": receipt.verdict_for(user),
                "then": {**(then := receipt.judgement(user))._asdict(), "by": then.by or None},
                "next": score.describe(),
            }
            for user, score in (await self._score_again(resent(extracted), receipt.users)).items()
        ]
        sender = {"address": extracted.address or None, "authenticated": bool(extracted.authenticated)}
        (described,) = await self._reader(self._describe_all, [receipt])
        return reply(described | sender | {"judgements": judgements})

    async def review(self, request: web.Request) -> web.Response:
        after = from_query(request, Paging).after

        def is_labelled(identity: bytes) -> bool:
            return any(self._engine.labels(identity))

        count = await self._reader(self._search.count_doubtful, is_labelled, _MOST_COUNTED) if after == NEWEST else None
        return await self._list(lambda: self._search.doubtful(is_labelled, after, PAGE_SIZE), count=count)

    async def scores(self, request: web.Request) -> web.Response:
        """Like a receipt's own score, each is the mildest of its recipients'."""
        ids, scores = from_query(request, Ids).ids.split(","), {}
        for receipt, sample in await self._reader(lambda: [*filter(None, map(self._engine.receipts.get, ids))]):
            now = await self._score_again(unpack_extract(sample.packed_extract), receipt.users[:_USERS_A_TURN])
            scores[receipt.id] = min(now.values(), key=lambda score: score.log_odds).describe()
        return reply(scores)

    async def near_copies(self, request: web.Request) -> web.Response:
        question = await from_request(request, CopiesQuestion, self._service)
        outline = sketch(await question.read(self._service))
        boilerplate = self._engine.current_model().boilerplate
        page = await self._reader(self._search.delivered_copies, outline, question.after, PAGE_SIZE, boilerplate)
        others = [receipt.id for receipt in page.receipts if receipt.id != question.id]
        stored = await self._reader(lambda: [*filter(None, map(self._engine.receipts.get, others))])
        copies = []
        described = await self._reader(self._describe_all, [receipt for receipt, _ in stored])
        for (receipt, sample), description in zip(stored, described, strict=True):
            scores = await self._score_again(unpack_extract(sample.packed_extract), receipt.users)
            now = max(scores.values(), key=lambda score: score.log_odds).describe()
            spam_for = [user for user, score in scores.items() if user and score.verdict == "spam"]
            copies.append({**description, "now": now, "spam_for": spam_for})
        return reply({"items": copies, "next": _cursor(page)})

    async def _score_again(self, extracted: Extract, users: list[str]) -> dict[str, Score]:
        """The model belongs to the event loop, so mail gets a turn between one small piece and the next."""
        scores: list[Score] = []
        users = users or [OPERATOR]
        for start in range(0, len(users), _USERS_A_TURN):
            await asyncio.sleep(0)
            scores += self._engine.scores(extracted, users[start : start + _USERS_A_TURN])
        return dict(zip(users, scores, strict=True))

    async def _list(self, find: Callable[[], Page], **more: object) -> web.Response:
        def answer() -> dict[str, object]:
            page = find()
            return {"items": self._describe_all(page.receipts), "next": _cursor(page), **more}

        return reply(await self._reader(answer))

    def _user_of(self, word: str) -> str:
        """Receipts hold users' names, so an alias or a plus address is also sought as the user whom it stands for."""
        with suppress(InputError):
            return self._engine.users.name(word) if re.search(r"\w@\w|[a-z]\+\w", word, re.IGNORECASE) else word
        return word

    def _describe_all(self, receipts: list[Receipt]) -> list[dict[str, object]]:
        return [*map(self._describe, receipts, self._engine.receipts.undelivered(receipts))]

    def _describe(self, receipt: Receipt, undelivered: dict[str, str]) -> dict[str, object]:
        return {
            "id": receipt.id,
            "time": receipt.time_ns / 1e9,
            "verdict": receipt.verdict,
            "probability": receipt.probability,
            "protocol": receipt.protocol,
            "sender": receipt.sender,
            "envelope_sender": receipt.envelope_sender or None,
            "subject": receipt.subject,
            "recipients": receipt.users,
            "junked_for": receipt.junked_for(),
            "undelivered": undelivered,
            "labels": [describe_lesson(lesson) for lesson in self._engine.labels(receipt.identity)],
        }


def _words(search: str) -> list[str]:
    """Without the punctuation that comes with a name or an address when it is copied from a mail client or a log."""
    pieces = _AROUND_ADDRESSES.sub(" ", search).split()
    return [word for piece in pieces if (word := piece.strip("'‘’:.()[]"))] or search.replace("\0", " ").split()


def _cursor(page: Page) -> str | None:
    """As text, since a JavaScript number cannot hold a time in nanoseconds."""
    return None if page.last is None else str(page.last)
