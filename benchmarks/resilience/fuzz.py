"""Fuzz our parsers with atheris, each for a set time, from sample mail alone. It needs the `fuzz` extra."""

import argparse
import io
import re
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import atheris

with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=["bayesd"]):  # it names every module
    from benchmarks.resilience.parsers import TARGETS

_PROGRAM = "benchmarks.resilience.fuzz"


def _fuzz(name: str, seconds: int, folder: Path) -> None:
    """libFuzzer ends the process, so each parser has one of its own."""
    seeds = folder / name
    seeds.mkdir()
    for number, seed in enumerate(TARGETS[name].seeds()):
        (seeds / str(number)).write_bytes(seed)
    options = f"-max_total_time={seconds}", "-max_len=8192", "-timeout=10", "-print_final_stats=1"
    options += ("-rss_limit_mb=6000", "-malloc_limit_mb=256")  # instrumented code grows by some KB an input
    atheris.Setup([name, str(seeds), *options, f"-artifact_prefix={folder / name}-"], TARGETS[name].check)
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {_PROGRAM}", description=__doc__)
    parser.add_argument("--parsers", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seconds", type=int, default=60, help="for each parser; default: 60")
    parser.add_argument("--within", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.within:
        _fuzz(args.parsers[0], args.seconds, args.within)
    folder, failed = tempfile.mkdtemp(prefix="bayesd-fuzz-"), False
    print(f"Inputs, and any that failed, are kept in {folder}.\n\n| Parser | Inputs | Result |\n|---|---|---|")
    for name in args.parsers:
        options = "--parsers", name, "--seconds", str(args.seconds), "--within", folder
        done = subprocess.run([sys.executable, "-m", _PROGRAM, *options], capture_output=True, errors="replace")
        runs = re.search(r"number_of_executed_units: *(\d+)", done.stderr)
        print(f"| {name} | {int(runs[1]) if runs else 0:,} | {'failed' if done.returncode else 'passed'} |", flush=True)
        if done.returncode:
            failed = True
            print(done.stdout[-2000:], done.stderr[-1000:], file=sys.stderr)
    sys.exit(failed)


if __name__ == "__main__":
    main()
