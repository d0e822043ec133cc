"""The commands that the dashboard shows, written so that they act on this very daemon."""

import os
import pwd
import re
import shlex
import shutil
import sys
from pathlib import Path

from bayesd.config import Config
from bayesd.store.presence import running

_COMMAND = re.compile(r"`bayesd ([^`]+)`")


def for_this_daemon(text: str, config: Config) -> str:
    """Complete each `bayesd …` in one of our own sentences."""
    return _COMMAND.sub(lambda found: f"`{command(found[1], config)}`", text)


def command(words: str, config: Config) -> str:
    presence = running(config.data_dir)
    settings = ["--config", presence.config_file] if presence and presence.config_file else []
    return f"{shlex.join(_program())} {words} {shlex.join([*settings, '--data', str(config.data_dir)])}"


def account() -> str:
    """Whose rights the commands need."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return f"#{os.geteuid()}"


def _program() -> list[str]:
    """By its whole path, unless it is where every shell looks: a virtual environment may not be on the operator's."""
    script = Path(sys.executable).with_name("bayesd")
    if not script.exists():
        return [sys.executable, "-m", "bayesd"]
    usual = shutil.which("bayesd", path="/usr/local/bin:/usr/bin")
    return ["bayesd" if usual and script.samefile(usual) else str(script)]
