"""Whose mailbox lies at a path."""

import glob
import os
import re
from pathlib import Path

from bayesd.errors import InputError

_PLACEHOLDER = re.compile(r"(\{\w*\}|\*)")
_ADDRESS = re.compile(r"[^@\s]+@(?:[\w-]+\.)+[^\W\d_]{2,}")
_MAILDIR = re.compile(r"\.?maildir|mail|cur|new", re.IGNORECASE)


def accounts_matching(pattern: str) -> list[tuple[str, str]]:
    """The name and path of each account that a pattern such as /var/vmail/{domain}/{user}/Maildir matches."""
    pieces = _PLACEHOLDER.split(str(Path(pattern).expanduser()))
    if "{user}" not in pieces[1::2] or not set(pieces[1::2]) <= {"{user}", "{domain}", "*"}:
        raise InputError("a pattern holds {user}, and may hold {domain} and *: /var/vmail/{domain}/{user}/Maildir")
    expression = ""
    for text, placeholder in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        name = placeholder.strip("{*}")
        wild = f"(?P={name})" if f"(?P<{name}>" in expression else f"(?P<{name}>[^/]+)" if name else "[^/]*"
        expression += re.escape(text) + (wild if placeholder else "")
    accounts: dict[str, tuple[str, str]] = {}
    paths = glob.glob("*".join(map(glob.escape, pieces[::2])))  # noqa: PTH207 - Path.glob would match dot files
    # A link is an alias, so the account's own folder comes first and keeps its name.
    for path in sorted(paths, key=lambda path: (os.path.realpath(path) != str(Path(path).absolute()), path)):
        if (found := re.fullmatch(expression, path)) and os.path.isdir(path) and "lost+found" not in found.groups():  # noqa: PTH112
            user, domain = found["user"], found.groupdict().get("domain")
            accounts.setdefault(
                os.path.realpath(path), (f"{user}@{domain}" if domain and "@" not in user else user, path)
            )
    if not accounts:
        raise InputError(f"no folder that this user may read matches {pattern}")
    return sorted(accounts.values())


def owner_of(path: str) -> str | None:
    """By the usual layouts: …/ADDRESS/…, …/DOMAIN/USER/Maildir, …/DOMAIN/USER as a Maildir, and /home/USER/Maildir."""
    levels = Path(os.path.normpath(Path(path).absolute())).parts
    for depth in range(len(levels) - 1, 1, -1):
        name, parent = levels[depth], levels[depth - 1]
        if _ADDRESS.fullmatch(name):
            return name
        if _MAILDIR.fullmatch(name) or name.startswith("."):
            continue
        if any(Path(*levels[: depth + 1], below).is_dir() for below in ("cur", "Maildir", ".maildir", "mail")):
            if _ADDRESS.fullmatch(f"{name}@{parent}") and levels[depth - 2] != "home":
                return f"{name}@{parent}"
            if parent == "home":
                return name
    return None
