"""What rules and known correspondents cost a scan: a site with many, against one with none, in CPU time.

usage: python -m benchmarks.rules CORPUS_DIR [--rules 100000] [--sent 100000]
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from bayesd.engine.engine import Engine
from bayesd.mail.extract import extract
from benchmarks.personal import trained_site, user

_USERS = 1000
_ROUNDS = 21


def fill(engine: Engine, messages: list[bytes], rules: int, sent: int) -> None:
    """A tenth of the mail has a sender that somebody else's rule names, and a tenth of the users have a level."""
    named = [
        address for raw in messages[::10] if (address := extract(raw).address).isascii() and address.count("@") == 1
    ]
    senders = [*named, *(f"sender{number}@domain{number % 5000}.test" for number in range(rules - len(named)))]
    drafts = [engine.rules.draft("block", each, user(number % _USERS)) for number, each in enumerate(senders)]
    engine.rules.set(
        [*drafts, *(engine.rules.draft("strict", None, user(each)) for each in range(0, _USERS, 10))], "cli"
    )
    for number in range(sent):
        engine.correspondents.note(
            [user(number % _USERS)], [f"friend{number}@abroad.test"], b"<%d@example.com>" % number
        )


async def measure(messages: list[bytes], rules: int, sent: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sites = [trained_site(Path(scratch, name)) for name in ("none", "many")]
        fill(sites[1].engine, messages, rules, sent)
        ratios = []
        for round_number in range(_ROUNDS):
            seconds = [0.0, 0.0]
            for number, raw in enumerate(messages):
                for index in (0, 1) if (number + round_number) % 2 else (1, 0):
                    started = time.thread_time()
                    await sites[index].scanner.scan(raw, [user(number % _USERS)], "lmtp")
                    seconds[index] += time.thread_time() - started
            ratios.append(seconds[1] / seconds[0])
        for site in sites:
            await site.close()
    print(f"{rules:,} rules and {sent:,} sent messages add {median(ratios) - 1:.1%} to a scan.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--rules", type=int, default=100_000)
    parser.add_argument("--sent", type=int, default=100_000)
    args = parser.parse_args()
    files = sorted((args.corpus / "data").iterdir())[:300]
    asyncio.run(measure([file.read_bytes() for file in files], args.rules, args.sent))
