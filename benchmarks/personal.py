"""What personal lessons cost a scan: a site whose users have taught much, against one whose users have taught nothing.

usage: python benchmarks/personal.py [--users 10000] [--lessons 100] [--mail PATH]

Lessons are given in batches and never settled, so both sites score with the same site model, whose size and speed do
not depend on how many lessons it has had. They carry real sketches but empty extracts, which scoring never reads.
"""

import argparse
import asyncio
import random
import re
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from bayesd.cli.output import progress
from bayesd.cli.sample_mail import sample_mail
from bayesd.config import Config, Limits
from bayesd.engine.engine import Engine
from bayesd.engine.samples import read_sample
from bayesd.mail.extract import Extract, extract
from bayesd.mail.mailboxes import items
from bayesd.service.service import Service
from bayesd.store.records import Sample, pack_extract
from bayesd.verdict import OPERATOR

LABELS = ("spam", "ham")
MESSAGES = 2000
MOST_COST = 1.5
MOST_GROWTH_MB = 20
ROUNDS = 50
ROUND_SIZE = 400


def user(number: int) -> str:
    return f"user{number}@example.com"


def trained_site(folder: Path) -> Service:
    engine = Engine(Config(data=str(folder)), create=True, durable=False)
    labelled = [(read_sample(raw), label) for label in LABELS for raw in sample_mail(label, 300, 0)]
    engine.learn(labelled, OPERATOR, "cli", batch=1)
    engine.settle()
    engine.score(Extract())
    engine.learn([(read_sample(b"Subject: unsettled"), "ham")], OPERATOR, "cli", batch=2)  # like the lessons to come
    return Service(engine)


def fill(engine: Engine, messages: list[bytes], users: int, lessons: int) -> None:
    chance, empty, samples = random.Random(0), pack_extract(Extract()), [*map(read_sample, messages)]
    for number in progress(range(users), users, "Teaching"):
        labelled = [
            (Sample(chance.randbytes(len(sample.identity)), sample.sketch, empty), label)
            for sample, label in zip(chance.choices(samples, k=lessons), cycle(LABELS))
        ]
        engine.learn(labelled, user(number), "cli", batch=2)
        engine.score(Extract())  # a model that fell far behind would replay the ledger


async def scan(site: Service, raw: bytes, recipient: str) -> None:
    await site.scanner.scan(raw, [recipient], "smtp")


async def score(site: Service, raw: bytes, recipient: str) -> None:
    site.engine.score(extract(raw), recipient)


async def compare(name: str, work, sites: tuple[Service, Service], messages: list[bytes], users: int) -> float:
    """Print the CPU time a message on each site, and return the ratio. Short turns even out the machine's moods."""
    chance, times = random.Random(1), ([], [])
    for _ in range(ROUNDS):
        mail = [(chance.choice(messages), user(chance.randrange(users))) for _ in range(ROUND_SIZE)]
        for site, taken in zip(sites, times, strict=True):
            started = time.thread_time()
            for raw, recipient in mail:
                await work(site, raw, recipient)
            taken.append(1e6 * (time.thread_time() - started) / ROUND_SIZE)
            await asyncio.sleep(0.1)  # for the receipts to be written
    without, with_lessons = map(median, times)
    print(f"{name}: {without:.0f} us without lessons, {with_lessons:.0f} us with, {with_lessons / without:.2f}x")
    return with_lessons / without


def private_mb() -> float:
    """The process's own memory, without the store's pages, which the kernel shares and may drop."""
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


async def measure(messages: list[bytes], users: int, lessons: int) -> bool:
    taught, scanned = messages[::2], messages[1::2]
    with tempfile.TemporaryDirectory() as folder:
        sites = trained_site(Path(folder, "plain")), trained_site(Path(folder, "taught"))
        before = private_mb()
        fill(sites[1].engine, taught, users, lessons)
        await compare("reading and scoring alone", score, sites, scanned, users)
        growth = private_mb() - before
        ratio = await compare("a scan, with its receipt", scan, sites, scanned, users)
        for site in sites:
            await site.close()
    print(f"private memory grew by {growth:.1f} MB")
    return ratio <= MOST_COST and growth <= MOST_GROWTH_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--lessons", type=int, default=100)
    parser.add_argument("--mail", metavar="PATH", help="a mailbox or folder to use instead of the short sample mail")
    args = parser.parse_args()
    if args.mail:
        messages = [item.read() for item in islice(items(args.mail, Limits().message_size), MESSAGES)]
    else:
        messages = [raw for label in LABELS for raw in sample_mail(label, MESSAGES // 2, 1)]
    if not asyncio.run(measure(messages, args.users, args.lessons)):
        sys.exit(f"missed the target: at most {MOST_COST}x for a scan, and {MOST_GROWTH_MB} MB")


if __name__ == "__main__":
    main()
