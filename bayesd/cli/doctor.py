"""Check the settings, the store, the listeners, the next hop, Postfix, Dovecot, and that feedback reaches the model
that scores. It sends no mail on and teaches nothing. The exit code is 1 if it finds a fault.
"""

import argparse
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from bayesd.cli.output import counted, printable
from bayesd.config import Config
from bayesd.doctor.findings import Finding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_mail_server_arguments(parser)
    parser.add_argument("--json", action="store_true", help="a JSON object a line, with level, text and fix")


def add_mail_server_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--postfix", metavar="DIR", type=Path, help="the folder of Postfix's main.cf (default: Postfix's own, if any)"
    )
    parser.add_argument(
        "--dovecot", metavar="DIR", type=Path, help="the folder of dovecot.conf (default: Dovecot's own, if any)"
    )


def run(args: argparse.Namespace, config: Config) -> int:
    from bayesd.doctor.examine import examine

    return show(examine(config, args.postfix, args.dovecot), args.json)


def show(findings: Iterable[Finding], as_json: bool) -> int:
    """Gives the exit code."""
    levels = Counter[str]()
    for finding in findings:
        levels[finding.level] += 1
        if as_json:
            print(msgspec.json.encode(finding._asdict()).decode())
            continue
        print(f"{finding.level:<8} {printable(finding.text)}", flush=True)
        if finding.fix:
            print(f"{'':<8} fix: {printable(finding.fix)}")
    if not as_json:
        print(f"\n{counted(levels['fault'], 'fault')}, {counted(levels['warning'], 'warning')}.")
    return 1 if levels["fault"] else 0
