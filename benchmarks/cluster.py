"""What replication costs, and how soon a lesson counts on the other nodes: three daemons and a Redis on loopback.

usage: python -m benchmarks.cluster CORPUS_DIR
"""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bayesd.config import Limits
from bayesd.evaluation.corpus import from_index
from benchmarks.support.measure import Processes, percentile
from tests.support.client import api
from tests.support.daemon import Daemon, wait_for
from tests.support.redis_server import RedisServer

LESSONS = 2000
TIMED = 100
A_SECOND = 20


def main(corpus: Path) -> None:
    mail = [(label, read()) for label, read in from_index(corpus, Limits().message_size)[: LESSONS + TIMED]]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        server = stack.enter_context(RedisServer(Path(scratch) / "redis"))

        def join(name: str) -> Daemon:
            return stack.enter_context(Daemon(Path(scratch) / name, "--cluster", server.url))

        def lessons(node: Daemon) -> int:
            return int(api(node, "status")["lessons"])

        teacher, *others = [join(name) for name in "abc"]
        delays = []
        for label, message in mail[:TIMED]:
            api(teacher, "learn", message, label=label)
            acknowledged, wanted = time.perf_counter(), lessons(teacher)
            while any(lessons(node) < wanted for node in others):
                time.sleep(0.002)
            delays.append(time.perf_counter() - acknowledged)

        watched = Processes(others[0].process.pid), Processes(server.process.pid)

        def cpu() -> list[float]:
            return [each.cpu_seconds() for each in watched]

        before = cpu()
        time.sleep(10)
        at_rest = [(after - start) / 10 for start, after in zip(before, cpu(), strict=True)]
        before, received, started = cpu(), server.client.info()["total_net_input_bytes"], time.perf_counter()
        for label, message in mail[TIMED:]:
            api(teacher, "learn", message, label=label)
            time.sleep(1 / A_SECOND)
        node_cpu, redis_cpu = [(after - start) / LESSONS for start, after in zip(before, cpu(), strict=True)]
        info, rate = server.client.info(), LESSONS / (time.perf_counter() - started)

        started, late = time.perf_counter(), join("d")
        wait_for(lambda: lessons(late) == lessons(teacher) and api(late, "status")["settled"], 120)
        rows = {
            "From the acknowledgement until both other nodes have a lesson": (
                f"{percentile(delays, 0.5) * 1000:.0f} ms median, {max(delays) * 1000:.0f} ms worst of {TIMED}"
            ),
            f"CPU a lesson on another node, at {rate:.0f} a second, with its checkpoints": f"{node_cpu * 1000:.1f} ms",
            "CPU a lesson in Redis, with three nodes": f"{redis_cpu * 1000:.2f} ms",
            "CPU at rest: a node, and Redis": f"{at_rest[0]:.1%} and {at_rest[1]:.1%} of a core",
            "Sent to Redis for a lesson": f"{(info['total_net_input_bytes'] - received) / LESSONS / 1000:.1f} KB",
            f"Redis's memory after {LESSONS:,} lessons": f"{info['used_memory'] / 1e6:.0f} MB",
            "A new node, from its start until it has them all": f"{time.perf_counter() - started:.1f} s",
        }
    print("| Measure | Figure |\n|---|---|", *(f"| {name} | {figure} |" for name, figure in rows.items()), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
