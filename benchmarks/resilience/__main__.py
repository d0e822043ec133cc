"""Put the daemon through one kind of trouble, check that nothing is lost, and print the figures as a table."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from bayesd.config import Limits
from bayesd.daemon.runtime import allow_many_connections
from benchmarks.resilience import crashes, disks, growth, limits, load, odd_mail
from benchmarks.resilience.site import Figures
from benchmarks.support.mail import Corpus

_PROGRAM = "benchmarks.resilience"
_IN_NAMESPACE = "BAYESD_OWN_MOUNTS"


def _crashes(folder: Path, args: argparse.Namespace) -> Figures:
    """kill -9 at random moments, then stops and reloads"""
    yield from crashes.kills(folder / "kills", args.kills, args.seed)
    yield from crashes.stops_and_reloads(folder / "stops", args.stops, args.seed)


def _disks(folder: Path, _: argparse.Namespace) -> Figures:
    """a full disk and a read-only one, in a private mount namespace"""
    return disks.full_and_read_only(folder)


def _damage(folder: Path, _: argparse.Namespace) -> Figures:
    """writes that fail, and damaged files"""
    yield from disks.failing_writes(folder / "writes")
    yield from disks.damaged_files(folder / "files")


def _growth(folder: Path, args: argparse.Namespace) -> Figures:
    """the costs of a long ledger"""
    return growth.Ledgers(folder, Corpus.read(args.corpus, 4000).learned, args.lessons).measure()


def _limits(folder: Path, args: argparse.Namespace) -> Figures:
    """going past the default limits"""
    yield from limits.past_the_limits(folder / "past", args.protocol, Limits())
    yield from limits.idle_and_slow(folder / "slow")


def _odd(folder: Path, args: argparse.Namespace) -> Figures:
    """strangely made messages"""
    return odd_mail.odd_mail(folder, args.protocol, odd_mail.MOST_CPU_SECONDS)


def _load(folder: Path, args: argparse.Namespace) -> Figures:
    """many connections, and twice the sustainable rate"""
    yield from load.many_connections(folder / "many", args.connections)
    yield from load.overload(folder / "overload", Limits().connections, args.seconds)


def _memory(folder: Path, args: argparse.Namespace) -> Figures:
    """memory over a long run"""
    return load.long_run(folder, args.messages)


def _read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m {_PROGRAM}", description=__doc__)
    scenarios = parser.add_subparsers(metavar="SCENARIO", required=True)

    def add(run, **numbers: int) -> argparse.ArgumentParser:
        scenario = scenarios.add_parser(run.__name__.lstrip("_"), help=run.__doc__)
        scenario.set_defaults(run=run)
        for option, default in numbers.items():
            scenario.add_argument(f"--{option}", type=int, default=default, help=f"default: {default:,}")
        return scenario

    add(_crashes, kills=200, stops=20, seed=1)
    add(_disks)
    add(_damage)
    add(_growth, lessons=100_000).add_argument("corpus", type=Path, help="a folder in the TREC layout")
    for run in (_limits, _odd):
        add(run).add_argument("--protocol", choices=("smtp", "lmtp"), default="smtp", help="the proxy's")
    add(_load, connections=1000, seconds=60)
    add(_memory, messages=1_000_000)
    return parser.parse_args()


def main() -> None:
    args = _read_arguments()
    if args.run is _disks and _IN_NAMESPACE not in os.environ:
        command = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", _PROGRAM, *sys.argv[1:]]
        os.execvpe(command[0], command, os.environ | {_IN_NAMESPACE: "1"})
    allow_many_connections()
    with tempfile.TemporaryDirectory(prefix="bayesd-resilience-") as folder:
        print("| What | Measured |\n|---|---|", flush=True)
        for name, figure in args.run(Path(folder), args):
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
