"""The dashboard's questions to the receipts database. They may read all of it, so they belong in a thread.

A full-text index would cost every message more than all searches together, so searches read the receipts from
the newest back. Each call stops after `SECONDS_A_CALL` and says where to go on, however many receipts there are.
"""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from bayesd.model.boilerplate import Boilerplate
from bayesd.model.personal import SKETCH_SIZE, near_copies
from bayesd.store.receipts import Receipt, Receipts
from bayesd.verdict import Verdict

SECONDS_A_CALL = 0.1
NEWEST = 2**63 - 1
_ROWS_A_SPAN = 5000

# These two must read as they do in the index `doubtful`, or SQLite will not use it.
_DOUBT = "min(probability, 1 - probability)"
_IS_DOUBTFUL = "(verdict = 'unsure' OR probability BETWEEN 0.01 AND 0.99)"
_SPAN = "time_ns >= :low AND time_ns < :high"
_SEARCHED = ("subject", "sender", "envelope_sender", "recipients")
_HAS_VERDICT = """(verdict = :verdict OR (protocol = 'lmtp' AND instr(judgements, ':["' || :verdict || '"')))"""


class Page(NamedTuple):
    receipts: list[Receipt]
    last: int | None
    """The time of the last receipt that was looked at, from which to go on. None when there are no more."""


class Search:
    def __init__(self, receipts: Receipts) -> None:
        self._receipts = receipts

    def matching(
        self, words: Sequence[str], verdict: Verdict | None, after: int, limit: int, user_of: Callable[[str], str] = str
    ) -> Page:
        """Receipts that have each word, or the user whom it stands for, in a sender, subject or recipient.

        The newest come first.
        """
        conditions = [_SPAN, _HAS_VERDICT] if verdict else [_SPAN]
        values: dict[str, object] = {"verdict": verdict}
        for word in sorted(words, key=len, reverse=True):  # the longest is the likeliest to rule a row out
            tests = []
            for pattern in _patterns(word) | _patterns(user_of(word)):
                name = f"word{len(values)}"
                values[name] = pattern
                tests += [f"{column} LIKE :{name} ESCAPE '\\'" for column in _SEARCHED]
            conditions.append(f"({' OR '.join(tests)})")
        where = " AND ".join(conditions)
        return self._walk(lambda span: self._select(where, values | span), after, limit)

    def delivered_copies(self, sketch: bytes, after: int, limit: int, boilerplate: Boilerplate | None = None) -> Page:
        """Near-copies of a message that were not called spam, newest first."""
        delivered = f"{_SPAN} AND verdict != 'spam' AND length(sketch) = {SKETCH_SIZE}"

        def look(span: dict[str, object]) -> list[Receipt]:
            # As one value: row by row, Python would be slow, and would hold its lock against mail.
            # In hex, since SQLite 3.34 cuts joined text at a zero byte.
            joined = self._value(f"SELECT group_concat(hex(sketch), '') FROM receipts WHERE {delivered}", span)
            if not isinstance(joined, str):
                return []
            sketches = np.frombuffer(bytes.fromhex(joined), np.uint8).reshape(-1, SKETCH_SIZE)
            copies = [row.tobytes().hex().upper() for row in sketches[near_copies(sketch, sketches, boilerplate)]]
            where = f"{delivered} AND hex(sketch) IN (SELECT value FROM json_each(:copies))"
            return self._select(where, span | {"copies": json.dumps(copies)}) if copies else []

        return self._walk(look, after, limit)

    def doubtful(self, is_labelled: Callable[[bytes], bool], after: int, limit: int) -> Page:
        """Messages that nobody has labelled, once each, the most uncertain first and then the newest."""
        deadline = time.monotonic() + SECONDS_A_CALL
        found: dict[bytes, Receipt] = {}
        while batch := self._next_doubtful(after, 4 * limit):
            for receipt in batch:
                after = receipt.time_ns
                if receipt.identity not in found and not is_labelled(receipt.identity):
                    found[receipt.identity] = receipt
                if len(found) == limit or time.monotonic() > deadline:
                    return Page([*found.values()], after)
        return Page([*found.values()], None)

    def count_doubtful(self, is_labelled: Callable[[bytes], bool], most: int) -> int:
        """How many messages `doubtful` lists, up to `most`."""
        query = f"SELECT identity FROM receipts INDEXED BY doubtful WHERE {_IS_DOUBTFUL} ORDER BY {_DOUBT} DESC"
        found: set[bytes] = set()
        with self._receipts.connection() as db, closing(db.execute(query)) as rows:
            for (identity,) in rows:
                if len(found) == most:
                    break
                if not is_labelled(identity):
                    found.add(identity)
        return len(found)

    def traffic(self, series: Sequence[str], first_minute: int, minutes: int, steps: int) -> dict[str, list[int]]:
        """Each series' sums over `steps` periods of `minutes` each."""
        starts = [first_minute + step * minutes for step in range(steps)]
        query = """
            SELECT json_group_array((
                SELECT coalesce(sum(count), 0) FROM traffic
                WHERE series = :name AND minute >= start.value AND minute < start.value + :minutes))
            FROM json_each(:starts) AS start"""
        values = {"starts": json.dumps(starts), "minutes": minutes}
        return {name: json.loads(str(self._value(query, values | {"name": name}))) for name in series}

    def last_minute(self, series: Sequence[str]) -> int | None:
        """When one of these series was last added to."""
        minutes = [self._value("SELECT max(minute) FROM traffic WHERE series = :name", {"name": n}) for n in series]
        return max((minute for minute in minutes if isinstance(minute, int)), default=None)

    def _walk(self, look: Callable[[dict[str, object]], list[Receipt]], high: int, limit: int) -> Page:
        deadline = time.monotonic() + SECONDS_A_CALL
        found: list[Receipt] = []
        while True:
            low = self._value(
                "SELECT time_ns FROM receipts WHERE time_ns < :high ORDER BY time_ns DESC LIMIT 1 OFFSET :rows",
                {"high": high, "rows": _ROWS_A_SPAN - 1},
            )
            found += look({"low": low or 0, "high": high, "limit": limit + 1 - len(found)})
            if len(found) > limit:
                return Page(found[:limit], found[limit - 1].time_ns)
            if not isinstance(low, int):
                return Page(found, None)
            if time.monotonic() > deadline:
                return Page(found, low)
            high = low

    def _next_doubtful(self, after: int, limit: int) -> list[Receipt]:
        """Ties come in a query of their own, which the index can seek: an empty model gives all mail one score."""
        doubt = self._value(f"SELECT {_DOUBT} FROM receipts WHERE time_ns = :after", {"after": after})
        values = {"doubt": 1 if after == NEWEST else doubt, "after": after, "limit": limit}
        ties = self._select(f"{_IS_DOUBTFUL} AND {_DOUBT} = :doubt AND time_ns < :after", values)
        return ties or self._select(f"{_IS_DOUBTFUL} AND {_DOUBT} < :doubt", values, first_by=f"{_DOUBT} DESC,")

    def _select(self, where: str, values: Mapping[str, object], first_by: str = "") -> list[Receipt]:
        query = f"SELECT * FROM receipts WHERE {where} ORDER BY {first_by} time_ns DESC LIMIT :limit"
        with self._receipts.connection() as db:
            return [Receipt(*row) for row in db.execute(query, dict(values))]

    def _value(self, query: str, values: Mapping[str, object]) -> object:
        with self._receipts.connection() as db:
            rows = db.execute(query, dict(values)).fetchall()
        return rows[0][0] if rows else None


def _patterns(word: str) -> set[str]:
    """LIKE ignores the case of ASCII letters alone, so other words are sought as they are commonly written."""
    spellings = {each.encode().lower().decode() for each in (word, word.lower(), word.capitalize(), word.upper())}
    return {"%" + re.sub(r"[%_\\]", r"\\\g<0>", spelling) + "%" for spelling in spellings}
