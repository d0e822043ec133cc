"""How fast the dashboard's requests are answered on a large store, and what they do to mail meanwhile.

usage: python -m benchmarks.dashboard [--receipts 500000] [--store DIR]

One worker scans 100 messages a second while each request is repeated without a pause. The store has receipts of sample
mail, a tenth of them doubtful; a month of traffic in every minute; and lessons on the head of the review queue.
Exits with 1 if a request's median is over 200 ms.
"""

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, get_args

import aiohttp

from bayesd.cli.output import progress
from bayesd.engine.samples import read_sample
from bayesd.store.receipts import Receipt, join_users, new_id
from bayesd.store.records import Sample, unpack_extract
from bayesd.verdict import Verdict
from benchmarks.support import load, scripts
from tests.support.daemon import Daemon
from tests.support.mail import message, open_engine, samples, train

TARGET_MS = 200
RATE = 100
LESSONS = 5000
SECONDS_EACH = 3
SERIES = [*get_args(Verdict), *(f"score:{n}" for n in range(10))]


def fill(data: Path, count: int) -> None:
    train(data)
    engine, chance, now = open_engine(data), random.Random(1), time.time_ns()
    kinds = [(label, read_sample(raw)) for label in ("spam", "ham") for raw in samples(label, 1000, seed=1)]
    readings = {sample.identity: unpack_extract(sample.packed_extract) for _, sample in kinds}
    entries, lessons = [], []
    for number in progress(range(count), count, "Filling"):
        label, sample = chance.choice(kinds)
        reading, identity = readings[sample.identity], chance.randbytes(len(sample.identity))
        verdict, probability = ("unsure", 0.5) if number % 10 == 0 else (label, float(label == "spam"))
        made = now - (count - number) * (13 * 86400 * 10**9 // count)
        users = join_users([f"user{chance.randrange(5000)}@example.com"])
        texts = (reading.sender.decode(), reading.subject.decode(), users)
        receipt_id = new_id(made, engine.node)
        receipt = Receipt(made, receipt_id, verdict, probability, "smtp", *texts, identity, sample.sketch)
        entries.append((receipt, sample.packed_extract))
        if verdict == "unsure" and number >= count - 10 * LESSONS:
            lessons.append((Sample(identity, sample.sketch, sample.packed_extract), label))
        if len(entries) == 100 or number == count - 1:  # small batches interleave the tables, as real mail does
            engine.receipts.add(entries, {})
            entries = []
    minutes = range(now // (60 * 10**9) - 31 * 1440, now // (60 * 10**9))
    with engine.receipts.connection() as db:
        db.executemany(
            "INSERT INTO traffic VALUES (?, ?, 9)", ((minute, name) for minute in minutes for name in SERIES)
        )
    engine.learn(lessons, "teacher@example.com", "cli", batch=2)
    engine.settle()
    engine.close()


def requests(receipt_id: str) -> dict[str, tuple[str, dict[str, str], bytes | None]]:
    """By name: the path, the query, and the body if it is a POST."""
    long_text = " ".join(unpack_extract(read_sample(raw).packed_extract).text.decode() for raw in samples("ham", 20))
    return {
        "Health": ("health", {}, None),
        "Charts, a day": ("traffic", {"period": "day"}, None),
        "Charts, a month": ("traffic", {"period": "month"}, None),
        "Review queue": ("review", {}, None),
        "Newest messages": ("receipts", {}, None),
        "Search by id": ("receipts", {"search": receipt_id}, None),
        "Search by recipient": ("receipts", {"search": "user42@example.com"}, None),
        "Search, no match": ("receipts", {"search": "eventual"}, None),
        "Search, three words, no match": ("receipts", {"search": "example your eventual"}, None),
        "Search, accented, no match": ("receipts", {"search": "erklärung"}, None),
        "Evidence, longest text": ("explain", {}, message(body=long_text)),
        "Near-copies, many": ("near-copies", {}, samples("ham", 1, seed=1)[0]),
        "Near-copies, none": ("near-copies", {}, message("Like no other")),
        "Lessons": ("lessons", {}, None),
        "Tally of accounts": ("accounts", {}, None),
        "Lessons, no match": ("lessons", {"user": "nobody@example.com"}, None),
    }


async def repeat(
    http: aiohttp.ClientSession, path: str, query: dict[str, str], body: bytes | None
) -> list[list[float]]:
    """For each round, the seconds of each call that it took to fill a page or reach the end."""
    rounds, end = [], time.monotonic() + SECONDS_EACH
    while time.monotonic() < end:
        calls, found, after = [], 0, {}
        while True:
            started = time.perf_counter()
            async with http.request(
                "POST" if body else "GET", f"/api/{path}", params=query | after, data=body
            ) as reply:
                page = await reply.json()
            calls.append(time.perf_counter() - started)
            found += len(page.get("items", ()))
            if not page.get("next") or found >= 20:
                break
            after = {"after": page["next"]}
        rounds.append(calls)
    return rounds


async def measure(folder: Path) -> bool:
    async with AsyncExitStack() as stack:
        daemon = stack.enter_context(Daemon(folder, "--relay", await stack.enter_async_context(load.sink())))
        script = scripts.smtp(daemon.address("proxy"))
        mail = [script.message(raw) for raw in samples("spam", 200, seed=2)]

        async def mail_times(work: Awaitable[Any]) -> str:
            times = statistics.quantiles(await load.paced(script, mail, RATE, work), n=100, method="inclusive")
            return f"{times[49] * 1000:.1f} | {times[98] * 1000:.1f}"

        await mail_times(asyncio.sleep(1))
        print("| Request | Median | Slowest | Whole page | Mail, median | Mail, p99 |\n|---|--:|--:|--:|--:|--:|")
        print(f"| None | | | | {await mail_times(asyncio.sleep(SECONDS_EACH))} |")
        headers, met = {"Authorization": f"Bearer {daemon.token}"}, True
        async with aiohttp.ClientSession(daemon.url(""), headers=headers, raise_for_status=True) as http:
            newest = (await (await http.get("/api/receipts")).json())["items"][0]["id"]
            for name, request in requests(newest).items():
                work = asyncio.ensure_future(repeat(http, *request))
                meanwhile, rounds = await mail_times(work), work.result()
                first = statistics.median(calls[0] for calls in rounds) * 1000
                slowest, whole = max(map(max, rounds)) * 1000, statistics.median(map(sum, rounds)) * 1000
                print(f"| {name} | {first:.0f} | {slowest:.0f} | {whole:.0f} | {meanwhile} |", flush=True)
                met &= first <= TARGET_MS
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--receipts", type=int, default=500_000)
    parser.add_argument("--store", type=Path, help="keep the filled store here, and use it again")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.store or Path(scratch)
        if not (folder / "data").exists():
            fill(folder / "data", args.receipts)
        return 0 if asyncio.run(measure(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
