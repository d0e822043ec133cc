"""What personal lessons cost a scan: a site whose users have taught much, against one whose users have taught nothing.

usage: python benchmarks/personal.py [--users 10000] [--lessons 100]

Lessons are given in batches and never settled, so both sites score with the same site model, whose size and speed do
not depend on how many lessons it has had. They carry real sketches but empty extracts, which scoring never reads.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from pathlib import Path

from bayesd.cli.output import progress
from bayesd.cli.sample_mail import sample_mail
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.engine.samples import read_sample
from bayesd.mail.extract import Extract, extract
from bayesd.store.records import Sample, pack_extract
from bayesd.verdict import OPERATOR, Label

LABELS: tuple[Label, ...] = ("spam", "ham")
MOST_COST = 1.5
MOST_GROWTH_MB = 20
ROUNDS = 9


def user(number: int) -> str:
    return f"user{number}@example.com"


def trained_site(folder: Path) -> Engine:
    engine = Engine(Config(data=str(folder)), create=True, durable=False)
    engine.learn(
        [(read_sample(raw), label) for label in LABELS for raw in sample_mail(label, 300, 0)], OPERATOR, "cli", 1
    )
    engine.replayer.settle()
    engine.score([Extract()])
    return engine


def fill(engine: Engine, users: int, lessons: int) -> None:
    chance, empty = random.Random(0), pack_extract(Extract())
    samples = [(read_sample(raw), label) for label in LABELS for raw in sample_mail(label, 1000, 1)]
    for number in progress(range(users), users, "Teaching"):
        labelled = [
            (Sample(chance.randbytes(len(sample.identity)), sample.sketch, empty), label)
            for sample, label in chance.choices(samples, k=lessons)
        ]
        engine.learn(labelled, user(number), "cli", batch=2)
        engine.score([Extract()])  # a model that fell far behind would replay the ledger


def microseconds(engine: Engine, messages: list[bytes], users: int, seed: int) -> float:
    """CPU time to read a message and score it for one recipient."""
    recipients = [user(number) for number in random.Random(seed).choices(range(users), k=len(messages))]
    started = time.process_time()
    for raw, recipient in zip(messages, recipients, strict=True):
        engine.score([extract(raw)], [recipient])
    return 1e6 * (time.process_time() - started) / len(messages)


def private_mb() -> float:
    """The process's own memory, without the store's pages, which the kernel shares and may drop."""
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--lessons", type=int, default=100)
    args = parser.parse_args()
    messages = [raw for label in LABELS for raw in sample_mail(label, 1500, 2)]
    with tempfile.TemporaryDirectory() as folder:
        plain, taught = trained_site(Path(folder, "plain")), trained_site(Path(folder, "taught"))
        before = private_mb()
        fill(taught, args.users, args.lessons)
        rounds = [
            [microseconds(site, messages, args.users, seed) for site in (plain, taught)] for seed in range(ROUNDS)
        ]
        growth = private_mb() - before
    without, with_lessons = map(min, zip(*rounds, strict=True))
    print(f"{args.users:,} users with no lessons:  {without:.0f} us a message")
    print(
        f"with {args.lessons} lessons each: {with_lessons:.0f} us, {with_lessons / without:.2f}x (at most {MOST_COST}x)"
    )
    print(f"private memory grew by {growth:.1f} MB (at most {MOST_GROWTH_MB} MB)")
    return int(with_lessons > MOST_COST * without or growth > MOST_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
