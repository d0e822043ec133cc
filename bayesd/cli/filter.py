"""Copy one message from standard input to standard output with our headers added, for procmail, maildrop and Sieve.
If it cannot be scored it is passed on with no verdict, not even a forged one. Any other fault gives exit code 75,
so that delivery is tried again.
"""

import argparse
import os
import sys

from bayesd.cli.ask import ask_daemon
from bayesd.cli.output import warn
from bayesd.config import Config
from bayesd.errors import InputError, TemporaryError
from bayesd.mail.our_headers import blocks_with_fields, header_fields
from bayesd.mail.raw import Raw, read_all
from bayesd.protocols.control_codec import Question


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="ADDRESS", help="the recipient, for their own verdict (default: the site's)")


def run(args: argparse.Namespace, config: Config) -> int:
    message = read_all(sys.stdin.buffer, most_in_memory=config.limits.message_size)
    try:
        fields = _verdict_fields(message, config, args.user)
    except Exception as error:
        if config.actions.on_fault == "defer":
            raise TemporaryError(f"the message could not be scored: {error}") from None
        warn(f"the message is passed on unscored: {error}")
        fields = []
    sys.stdout.buffer.writelines(blocks_with_fields(message, fields, config.headers))
    return os.EX_OK


def _verdict_fields(message: Raw, config: Config, user: str | None) -> list[tuple[str, str]]:
    if not message:
        raise InputError("it is empty")
    if len(message) > config.limits.message_size:
        raise InputError(f"it is larger than {config.limits.message_mb} MB (limits.message_mb)")
    answer = ask_daemon(config, Question(message, user, is_delivery=True))
    if answer is None:
        from bayesd.cli.scan import scan

        answer = scan(message[:], config, user)
    return header_fields(answer.score, answer.receipt_id, config.headers)
