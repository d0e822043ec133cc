"""Passing a user's report on to another filter that runs beside us, by that filter's own command."""

import asyncio
import logging
import subprocess

from bayesd.config import OtherFilter
from bayesd.mail.raw import Raw
from bayesd.verdict import Label

log = logging.getLogger(__name__)

_SECONDS = 5  # later reports wait meanwhile, and so does an IMAP client whose Dovecot reports by HTTP


async def teach_other_filter(settings: OtherFilter, label: Label, message: Raw) -> None:
    """A failure is only logged: the report has taught us, and must not be made again."""
    command = settings.learn_spam if label == "spam" else settings.learn_ham
    if not command:
        return
    try:
        done = await asyncio.to_thread(subprocess.run, command, input=message, capture_output=True, timeout=_SECONDS)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        log.warning("other_filter.learn_%s failed: %s", label, error)
        return
    if done.returncode:
        said = (done.stderr + done.stdout)[:300].decode(errors="replace").strip()
        log.warning("other_filter.learn_%s failed with exit code %d: %r", label, done.returncode, said)
